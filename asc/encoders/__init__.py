"""Frozen pretrained networks, and the front end that pools their outputs into one embedding for each clip."""

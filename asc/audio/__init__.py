"""Decoding, resampling, channels and the window rule. Nothing here imports torch."""

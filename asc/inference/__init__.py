"""The model file and what uses it."""

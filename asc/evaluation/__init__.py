"""Metrics, intervals, stacking and comparisons, computed from arrays."""

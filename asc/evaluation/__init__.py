"""Metrics, intervals, stacking and comparisons, computed from arrays."""

from typing import Literal

Fold = int | Literal["all"]
"""A fold's number from 0, or "all" for the whole training split."""

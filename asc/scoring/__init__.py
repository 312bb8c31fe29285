"""Combiners, metrics and the report."""

"""Placeholder."""

Formula = None
show = None

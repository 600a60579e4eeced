"""Placeholder."""

Dual = None
dualize = None

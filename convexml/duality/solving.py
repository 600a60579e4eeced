"""Placeholder."""

solve = None

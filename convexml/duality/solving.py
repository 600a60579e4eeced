"""Placeholder."""
solve = None

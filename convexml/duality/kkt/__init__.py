"""Placeholder."""

check_kkt = None

"""Placeholder."""

FeatureScaler = None
Landmarks = None

"""Placeholder."""
Gaussian = None
Laplacian = None
Linear = None
Polynomial = None

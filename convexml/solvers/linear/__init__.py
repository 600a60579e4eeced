"""The routes for linear classifiers beyond classroom size."""

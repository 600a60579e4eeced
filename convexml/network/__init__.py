"""Placeholder."""

NeuralNetwork = None
check_gradient = None

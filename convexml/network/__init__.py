"""The sigmoid network: the one model here that is not convex."""

from convexml.network.classifier import NeuralNetwork
from convexml.network.gradient_check import GradientCheck, check_gradient

__all__ = ["GradientCheck", "NeuralNetwork", "check_gradient"]

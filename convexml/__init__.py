"""Machine-learning models as convex programs, with readable duals and certified optima."""

from importlib import import_module
from types import ModuleType

from convexml import diagnostics, kernels, programs
from convexml.audit import certify, constraint_costs, cross_check
from convexml.certificate import Certificate, Residuals
from convexml.duality import Dual, Formula, check_kkt, dualize, show, solve
from convexml.errors import (
    ConvexMLError,
    DivergenceError,
    InfeasibleError,
    NotSeparableError,
    SeparationError,
    UnboundedError,
)
from convexml.estimators import (
    SVM,
    HardMarginSVM,
    Lasso,
    LeastSquares,
    LogisticRegression,
    Ridge,
    classifier,
    regressor,
)
from convexml.estimators.paths import path
from convexml.kernels import Gaussian, Laplacian, Linear, Polynomial
from convexml.network import NeuralNetwork, check_gradient
from convexml.preprocessing import FeatureScaler, Landmarks

__all__ = [
    "SVM",
    "Certificate",
    "ConvexMLError",
    "DivergenceError",
    "Dual",
    "FeatureScaler",
    "Formula",
    "Gaussian",
    "HardMarginSVM",
    "InfeasibleError",
    "Landmarks",
    "Laplacian",
    "Lasso",
    "LeastSquares",
    "Linear",
    "LogisticRegression",
    "NeuralNetwork",
    "NotSeparableError",
    "Polynomial",
    "Residuals",
    "Ridge",
    "SeparationError",
    "UnboundedError",
    "certify",
    "check_gradient",
    "check_kkt",
    "classifier",
    "constraint_costs",
    "cross_check",
    "diagnostics",
    "dualize",
    "kernels",
    "path",
    "programs",
    "regressor",
    "show",
    "solve",
]


def __getattr__(name: str) -> ModuleType:
    """Import `plots` on first use, so that matplotlib stays optional."""
    if name == "plots":
        return import_module("convexml.plots")
    raise AttributeError(f"module 'convexml' has no attribute {name!r}")

"""The models, each a function that writes a cvxpy program.

X has m rows and n columns; y is the target, or ±1 in a classifier; s holds the weights of the rows,
or is None. The caller makes w and b, so it may pass any affine expression for them, and may pass a
factor L of a Gram matrix K = LLᵀ for X. The intercept b is never penalized.
"""

from convexml.programs.logistic import logistic_regression
from convexml.programs.regression import lasso, least_squares, ridge
from convexml.programs.svm import (
    exponential_svm,
    hard_margin,
    logistic_svm,
    soft_margin,
    zero_one_svm,
)
from convexml.programs.svm_duals import gram_norm, hard_margin_dual, linear_norm, soft_margin_dual

__all__ = [
    "exponential_svm",
    "gram_norm",
    "hard_margin",
    "hard_margin_dual",
    "lasso",
    "least_squares",
    "linear_norm",
    "logistic_regression",
    "logistic_svm",
    "ridge",
    "soft_margin",
    "soft_margin_dual",
    "zero_one_svm",
]

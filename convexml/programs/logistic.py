"""Regularized log-loss."""

from cvxpy import Minimize, Problem, logistic, multiply, sum_squares

from convexml.programs.sums import Term, total


def logistic_regression(
    X: Term, y: Term, w: Term, b: Term, lam: Term, s: Term | None = None
) -> Problem:
    """minimize Σ sᵢ log(1 + exp(−yᵢ(xᵢ·w + b))) + (λ/2)‖w‖²"""
    margins = multiply(y, X @ w + b)
    return Problem(Minimize(total(logistic(-margins), s) + lam / 2 * sum_squares(w)))

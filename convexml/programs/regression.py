"""Least squares, alone and with a penalty."""

from cvxpy import Minimize, Problem, norm1, sum_squares

from convexml.programs.sums import Term, total_square


def least_squares(X: Term, y: Term, w: Term, b: Term, s: Term | None = None) -> Problem:
    """minimize ½ Σ sᵢ(xᵢ·w + b − yᵢ)²"""
    return Problem(Minimize(total_square(X @ w + b - y, s) / 2))


def ridge(X: Term, y: Term, w: Term, b: Term, lam: Term, s: Term | None = None) -> Problem:
    """minimize ½ Σ sᵢ(xᵢ·w + b − yᵢ)² + (λ/2)‖w‖²"""
    return Problem(Minimize(total_square(X @ w + b - y, s) / 2 + lam / 2 * sum_squares(w)))


def lasso(X: Term, y: Term, w: Term, b: Term, lam: Term, s: Term | None = None) -> Problem:
    """minimize ½ Σ sᵢ(xᵢ·w + b − yᵢ)² + λ‖w‖₁"""
    return Problem(Minimize(total_square(X @ w + b - y, s) / 2 + lam * norm1(w)))

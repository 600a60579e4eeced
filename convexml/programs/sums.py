"""Sums over the rows, which mention the weights only when there are some."""

import cvxpy as cp

type Term = cp.Expression


def total(losses: Term, s: Term | None) -> Term:
    """Return Σ sᵢ lossᵢ."""
    return cp.sum(losses) if s is None else s @ losses


def total_square(errors: Term, s: Term | None) -> Term:
    """Return Σ sᵢ errorᵢ²."""
    return cp.sum_squares(errors) if s is None else s @ cp.square(errors)

"""Support vector machines in dual form.

The data enter only through `norm`, the map β → ‖Σ βᵢφ(xᵢ)‖². That is the kernel trick. The
multiplier of y·α = 0 is the intercept, and the constraint goes when there is none.
"""

from collections.abc import Callable

import cvxpy as cp
from cvxpy import Maximize, Problem, Variable, multiply

from convexml.programs.sums import Term

SquaredNorm = Callable[[Term], Term]


def linear_norm(X: Term) -> SquaredNorm:
    """β → ‖Xᵀβ‖²"""
    return lambda beta: cp.sum_squares(X.T @ beta)


def gram_norm(K: Term) -> SquaredNorm:
    """β → βᵀKβ, for a K known to be positive semidefinite"""
    return lambda beta: cp.quad_form(beta, K, assume_PSD=True)


def hard_margin_dual(norm: SquaredNorm, y: Term, intercept: bool) -> Problem:
    """maximize Σα − ½‖Σ αᵢyᵢφ(xᵢ)‖² subject to y·α = 0 and α ≥ 0"""
    alpha = Variable(y.size, name="alpha")
    balance = [(y @ alpha == 0).set_label("b")] if intercept else []
    return Problem(
        Maximize(cp.sum(alpha) - norm(multiply(y, alpha)) / 2),
        [*balance, (alpha >= 0).set_label("surplus")],
    )


def soft_margin_dual(
    norm: SquaredNorm, y: Term, intercept: bool, C: Term, s: Term | None = None
) -> Problem:
    """maximize Σα − ½‖Σ αᵢyᵢφ(xᵢ)‖² subject to y·α = 0 and 0 ≤ α ≤ Cs"""
    hard = hard_margin_dual(norm, y, intercept)
    cap = hard.var_dict["alpha"] <= (C if s is None else C * s)
    return Problem(hard.objective, [*hard.constraints, cap.set_label("xi")])

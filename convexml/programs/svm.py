"""Support vector machines in primal form. A constraint's label names its multiplier."""

import numpy as np
from cvxpy import Constant, Minimize, Problem, Variable, exp, logistic, multiply, sum_squares

from convexml.programs.big_m import big_m
from convexml.programs.sums import Term, total


def hard_margin(X: Term, y: Term, w: Term, b: Term) -> Problem:
    """minimize ½‖w‖² subject to yᵢ(xᵢ·w + b) ≥ 1"""
    margins = multiply(y, X @ w + b)
    return Problem(Minimize(sum_squares(w) / 2), [(margins >= 1).set_label("alpha")])


def soft_margin(X: Term, y: Term, w: Term, b: Term, C: Term, s: Term | None = None) -> Problem:
    """minimize ½‖w‖² + C Σ sᵢξᵢ subject to yᵢ(xᵢ·w + b) ≥ 1 − ξᵢ and ξ ≥ 0"""
    xi = Variable(y.size, name="xi")
    margins = multiply(y, X @ w + b)
    return Problem(
        Minimize(sum_squares(w) / 2 + C * total(xi, s)),
        [(margins >= 1 - xi).set_label("alpha"), (xi >= 0).set_label("mu")],
    )


def exponential_svm(X: Term, y: Term, w: Term, b: Term, C: Term, s: Term | None = None) -> Problem:
    """minimize ½‖w‖² + C Σ sᵢ exp(−yᵢ(xᵢ·w + b))"""
    margins = multiply(y, X @ w + b)
    return Problem(Minimize(sum_squares(w) / 2 + C * total(exp(-margins), s)))


def logistic_svm(X: Term, y: Term, w: Term, b: Term, C: Term, s: Term | None = None) -> Problem:
    """minimize ½‖w‖² + C Σ sᵢ log(1 + exp(−yᵢ(xᵢ·w + b)))"""
    margins = multiply(y, X @ w + b)
    return Problem(Minimize(sum_squares(w) / 2 + C * total(logistic(-margins), s)))


def zero_one_svm(
    X: Term, y: Term, w: Term, b: Term, C: Term, s: Term | None = None, ceiling: float = np.inf
) -> Problem:
    """minimize ½‖w‖² + C Σ sᵢzᵢ subject to yᵢ(xᵢ·w + b) ≥ 1 − Mᵢzᵢ and z ∈ {0, 1}

    zᵢ = 1 frees row i from its margin. `big_m` derives an M that cuts off no optimal value.
    """
    z = Variable(y.size, name="z", boolean=True)
    costs = C.value * (np.ones(y.size) if s is None else s.value)
    M = Constant(big_m(X.value, y.value, costs, not b.is_constant(), ceiling), name="M")
    margins = multiply(y, X @ w + b)
    return Problem(
        Minimize(sum_squares(w) / 2 + C * total(z, s)),
        [(margins >= 1 - multiply(M, z)).set_label("alpha")],
    )

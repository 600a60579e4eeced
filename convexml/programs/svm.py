"""Support vector machines in primal form. A constraint's label names its multiplier."""

from cvxpy import Minimize, Problem, Variable, exp, logistic, multiply, sum_squares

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

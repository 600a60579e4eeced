"""The normal equation (X̃ᵀSX̃ + λ·diag(0, 1, …, 1)) θ = X̃ᵀSy, solved stably.

One factor of the left side is used again and again on the gradient, which is iterative refinement
(Björck's corrected semi-normal equations). Rounding in the gradient limits the result to about
cond(X)²·ε, so where that matters the gradient and θ are kept in doubled precision.
"""

import numpy as np

from convexml.arrays import EPS, Array, dense, tiles
from convexml.risk import Risk, Solution, doubled
from convexml.solvers.bases import in_few_features
from convexml.solvers.options import Options

_STEPS = 40  # enough for a factor that gains less than a digit a step
_FEW_ENTRIES = (
    20_000  # up to here doubled precision costs about a millisecond, so it is always used
)
_ACCEPTED_ERROR = 1e-11  # the relative error of θ that is left alone on larger data


def solve(risk: Risk, options: Options, start: Solution | None) -> Solution:
    """Return the least-norm minimizer of a squared loss with an L2 penalty or none."""
    return in_few_features(risk, None, lambda risk, _: refined(risk, None, options.max_iter))


def refined(risk: Risk, start: Solution | None, max_steps: int | None = None) -> Solution:
    """Refine `start`, or 0, until θ is as accurate as the data allow."""
    factor = risk.features.curvature.factor(risk.penalty.lam)
    rounding = EPS * factor.condition**2
    precise = risk.features.X.size <= _FEW_ENTRIES or rounding > _ACCEPTED_ERROR
    theta = np.zeros(risk.design.width + 1) if start is None else np.append(start.w, start.b)
    low, previous, steps = np.zeros_like(theta), np.inf, 0
    while steps < (max_steps or _STEPS):
        steps += 1
        force = _doubled_force(risk, theta, low) if theta.any() else _force_at_zero(risk)
        step = np.append(*factor.solve(force[:-1], force[-1]))
        decrement = abs(force @ step)
        if not decrement < previous:
            break
        theta, low = doubled.add(theta, low + step)
        previous = decrement
        if not precise or (abs(step) <= EPS * abs(theta)).all():
            break
    return Solution(theta[:-1], float(theta[-1]), iterations=steps, low=low)


def _force_at_zero(risk: Risk) -> Array:
    return np.append(*risk.pull(risk.c * risk.y, None))


def _doubled_force(risk: Risk, theta: Array, low: Array) -> Array:
    """Return minus the gradient at θ + low, rounded only at the end."""
    X, penalty = risk.features.X, np.append(np.full(theta.size - 1, -risk.penalty.lam), 0)
    force, force_low = doubled.multiply(penalty, theta)
    force_low += penalty * low
    for rows in tiles(X):
        y, c = risk.y[rows], risk.c[rows]
        tile = np.column_stack([dense(X[rows]), np.full(y.size, float(risk.design.intercept)), y])
        residual, residual_low = doubled.dot(tile, np.append(-theta, 1), np.append(-low, 0))
        u, u_low = doubled.multiply(c, residual)
        pull, pull_low = doubled.dot(tile[:, :-1].T, u, u_low + c * residual_low)
        force, lost = doubled.add(force, pull)
        force_low += lost + pull_low
    return np.asarray(force + force_low)

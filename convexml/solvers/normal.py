"""The normal equation (X̃ᵀSX̃ + λ·diag(0, 1, …, 1)) θ = X̃ᵀSy, solved stably.

One pass over the rows gives both sides, and one factor of the left side gives θ. Forming the
equation squares the condition number, so where that costs digits the same factor is used again and
again on the gradient (Björck's corrected semi-normal equations), with the gradient and θ kept in
doubled precision.
"""

import numpy as np

from convexml.arrays import EPS
from convexml.risk import Risk, Solution, doubled
from convexml.risk.curvature import Factor
from convexml.risk.moments import Moments
from convexml.risk.precise import force_and_loss
from convexml.solvers.bases import in_few_features
from convexml.solvers.options import Options

_STEPS = 40  # enough for a factor that gains less than a digit a step
_FEW_ENTRIES = 10_000  # up to here doubled precision costs under a millisecond: it is always used
_ACCEPTED_ERROR = 1e-14  # the relative error of least squares that is left alone on larger data
_ACCEPTED_IF_PENALIZED = 1e-12  # so that a path seldom reads the rows again
_MARGIN = 16  # on the estimate of a factor's error


def solve(risk: Risk, options: Options, start: Solution | None) -> Solution:
    """Return the least-norm minimizer of a squared loss with an L2 penalty or none."""
    return in_few_features(risk, None, lambda risk, _: _solved(risk, options.max_iter or _STEPS))


def _solved(risk: Risk, max_steps: int) -> Solution:
    moments = risk.features.curvature.moments(risk.y)
    factor = risk.features.curvature.factor(risk.penalty.lam)
    w = factor.solve(moments.scatter[-1, :-1], 0.0)[0]
    first = Solution(w, moments.intercept_for(w), iterations=1)
    accepted = _ACCEPTED_IF_PENALIZED if risk.penalty.lam else _ACCEPTED_ERROR
    if risk.features.X.size > _FEW_ENTRIES and _is_within(accepted, moments, factor, first):
        return first
    return refined(risk, first, max_steps)


def _is_within(accepted: float, moments: Moments, factor: Factor, point: Solution) -> bool:
    """Estimate whether rounding the moments has left every entry of θ this accurate.

    A coefficient near 0 is held to the change in it that would double the loss.
    """
    w, spreads, reach = point.w, moments.spreads, factor.reach
    size = np.sqrt(spreads[:-2] ** 2 @ w**2 + spreads[-2] ** 2)
    error = EPS * size * max((reach[:-1] * spreads[:-2]).max(), 1)  # of the scores
    residual = np.sqrt(abs(moments.scatter[-1, -1] - moments.scatter[-1, :-1] @ w))
    errors = error * reach
    errors[-1] += EPS * (abs(factor.mean) @ abs(w))
    return bool(
        (errors <= accepted * np.maximum(abs(np.append(w, point.b)), residual * reach)).all()
    )


def refined(risk: Risk, start: Solution, max_steps: int = _STEPS) -> Solution:
    """Refine `start` until θ is as accurate as the data allow."""
    factor = risk.features.curvature.factor(risk.penalty.lam)
    theta, previous, steps = np.append(start.w, start.b), np.inf, start.iterations
    low, is_small = np.zeros_like(theta), risk.features.X.size <= _FEW_ENTRIES
    while steps < max_steps:
        steps += 1
        force = force_and_loss(risk, theta, low)[0]
        step = np.append(*factor.solve(force[:-1], force[-1]))
        decrement = abs(force @ step)
        if not decrement < previous:
            break
        theta, low = doubled.add(theta, low + step)
        previous = decrement
        # The factor's error foretells the next step, which saves large data a pass.
        coming = abs(step) if is_small else _MARGIN * factor.error * decrement**0.5 * factor.reach
        if (coming <= EPS * abs(theta)).all():
            break
    return Solution(theta[:-1], float(theta[-1]), iterations=steps, low=low)

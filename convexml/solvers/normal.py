"""The normal equation (X̃ᵀSX̃ + λ·diag(0, 1, …, 1)) θ = X̃ᵀSy, solved stably.

One pass over the rows gives both sides, and one factor of the left side gives θ. Forming the
equation squares the condition number, so where that costs digits the same factor is used again and
again on the gradient (Björck's corrected semi-normal equations), with the gradient and θ kept in
doubled precision.
"""

from collections.abc import Iterator

import numpy as np

from convexml.arrays import EPS, Array, dense
from convexml.risk import Risk, Solution, doubled
from convexml.risk.curvature import Factor
from convexml.risk.moments import COMPILED_ENTRIES, Moments
from convexml.solvers.bases import in_few_features
from convexml.solvers.options import Options
from convexml.threads import in_order, parts

_STEPS = 40  # enough for a factor that gains less than a digit a step
_FEW_ENTRIES = 10_000  # up to here doubled precision costs under a millisecond: it is always used
_ACCEPTED_ERROR = 1e-14  # the relative error of least squares that is left alone on larger data
_ACCEPTED_IF_PENALIZED = 1e-12  # so that a path seldom reads the rows again
_MARGIN = 16  # on the estimate of a factor's error
_DOUBLED_COST = 64  # of an entry of X, in multiply-adds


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
    w, spreads = point.w, moments.spreads
    reach = np.sqrt(np.einsum("ij,ij->i", factor.whitener, factor.whitener))
    size = np.sqrt(spreads[:-2] ** 2 @ w**2 + spreads[-2] ** 2)
    error = EPS * size * max((reach * spreads[:-2]).max(), 1)  # of the scores
    residual = np.sqrt(abs(moments.scatter[-1, -1] - moments.scatter[-1, :-1] @ w))
    reach_b = np.sqrt(np.sum((factor.mean @ factor.whitener) ** 2) + 1 / factor.total)
    error_b = error * reach_b + EPS * (abs(factor.mean) @ abs(w))
    return bool(
        (error * reach <= accepted * np.maximum(abs(w), residual * reach)).all()
        and error_b <= accepted * max(abs(point.b), residual * reach_b)
    )


def refined(risk: Risk, start: Solution, max_steps: int = _STEPS) -> Solution:
    """Refine `start` until θ is as accurate as the data allow."""
    factor = risk.features.curvature.factor(risk.penalty.lam)
    theta, previous, steps = np.append(start.w, start.b), np.inf, start.iterations
    low, is_small = np.zeros_like(theta), risk.features.X.size <= _FEW_ENTRIES
    reach = np.sqrt(np.einsum("ij,ij->i", factor.whitener, factor.whitener))
    reach = np.append(reach, abs(factor.mean) @ reach + factor.total**-0.5)
    while steps < max_steps:
        steps += 1
        force = _doubled_force(risk, theta, low)
        step = np.append(*factor.solve(force[:-1], force[-1]))
        decrement = abs(force @ step)
        if not decrement < previous:
            break
        theta, low = doubled.add(theta, low + step)
        previous = decrement
        # The factor's error foretells the next step, which saves large data a pass.
        coming = abs(step) if is_small else _MARGIN * factor.error * np.sqrt(decrement) * reach
        if (coming <= EPS * abs(theta)).all():
            break
    return Solution(theta[:-1], float(theta[-1]), iterations=steps, low=low)


def _doubled_force(risk: Risk, theta: Array, low: Array) -> Array:
    """Return minus the gradient at θ + low, rounded only at the end."""
    penalty = np.append(np.full(theta.size - 1, -risk.penalty.lam), 0)
    force, force_low = doubled.accumulate((0, 0), penalty, (theta, low))
    for pull, pull_low in _doubled_pulls(risk, theta, low):
        force, lost = doubled.add(force, pull)
        force_low += lost + pull_low
    return np.asarray(force + force_low)


def _doubled_pulls(risk: Risk, theta: Array, low: Array) -> Iterator[doubled.Pair]:
    """Yield X̃ᵀS(y − X̃θ) for one part of the rows after another."""
    X, m = risk.features.X, risk.y.size
    if m * X.shape[1] >= COMPILED_ENTRIES:
        from convexml.risk.passes import doubled_force

        pieces = parts(m, cost=_DOUBLED_COST * (X.size / m + 1))
        yield from in_order(lambda rows: doubled_force(X, risk.y, risk.c, theta, low, rows), pieces)
        return
    rows = np.column_stack([dense(X), np.ones(m), risk.y])
    residual = doubled.dot(rows, np.append(-theta, 1), np.append(-low, 0))
    yield doubled.dot(rows[:, :-1].T, *doubled.accumulate((0, 0), risk.c, residual))

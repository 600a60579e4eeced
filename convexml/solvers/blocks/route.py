"""The block route for the hinge and the hard margin.

1. Ascend in float32, until little is left to decide about which rows are support vectors.
2. Compute the gradient of the rows near the margin afresh in float64, and finish on those. The
   finish is exact where the free rows are few enough to factor; otherwise it is SMO, to `tol`.
3. Compute every row's score in float64, for all classes at once. If the gap is closed, that was the
   certificate's own pass. If not, finish again, now on all rows.
"""

from collections.abc import Iterator

import numpy as np

from convexml.arrays import EPS, Array
from convexml.progress import progress
from convexml.risk import Kernelized, Risk, Solution
from convexml.risk.bounds import repaired
from convexml.solvers.blocks.ascent import Ascent, whole_block
from convexml.solvers.blocks.columns import Columns
from convexml.solvers.blocks.dual import Dual, Survey, duality_gap, survey
from convexml.solvers.margins import settled
from convexml.solvers.options import Options

_ROUGH = 2e-3  # the violation at which the finish has only a few rows left to move
_NEAR = 15  # violations: the finish seldom brings a row to the margin from further than this
_EXACT_GAP = 1e-10  # a larger gap after an exact finish means that it overlooked a row
_ROUNDS = 12


def solve(risk: Risk, options: Options, start: Solution | None) -> Solution:
    """Solve one problem."""
    return solve_all([risk], options, [start])[0]


def solve_all(risks: list[Risk], options: Options, starts: list[Solution | None]) -> list[Solution]:
    """Solve problems that differ only in y. They share the cache and every full pass."""
    design = risks[0].design
    assert isinstance(design, Kernelized)
    columns = Columns(design.gram)
    with progress("blocks", options.verbose) as report:

        def show(gap: float) -> None:
            report(sum(ascent.steps for ascent in ascents), gap)

        ascents = [
            Ascent(columns, options.max_iter, show if options.verbose else None) for _ in risks
        ]
        duals = [_start(risk, start) for risk, start in zip(risks, starts, strict=True)]
        plans = [_plan(*each, options.tol) for each in zip(risks, duals, ascents, strict=True)]
        while plans := [plan for plan in plans if next(plan, False)]:
            design.prepare(np.array([dual.beta for dual in duals]))
    return [
        settled(risk, Solution(dual.beta, 0.0, u=dual.beta.copy(), iterations=ascent.steps))
        for risk, dual, ascent in zip(risks, duals, ascents, strict=True)
    ]


def _plan(risk: Risk, dual: Dual, ascent: Ascent, tol: float) -> Iterator[bool]:
    """Take `dual` to the optimum, pausing before each full pass so that classes can share it."""
    intercept = risk.design.intercept
    ascent.climb(dual, _ROUGH)
    state = survey(dual, intercept)
    chosen = np.flatnonzero(state.excess >= -_NEAR * max(state.violation, _ROUGH / 2))
    if chosen.size and state.violation < 1 and not ascent.is_spent:
        dual.beta[chosen] = _finished_near(risk, dual, chosen, state, ascent, tol)
    previous = np.inf
    for _ in range(_ROUNDS):
        dual.beta[:] = repaired(risk, dual.beta, None).u + 0.0  # never −0
        yield True
        dual.g[:] = risk.y - risk.design.scores(dual.beta)
        state = survey(dual, intercept)
        gap = _relative_gap(dual, state.b, dual.beta)
        if ascent.report:
            ascent.report(gap)
        is_closed = gap <= (min(tol, _EXACT_GAP) if ascent.exact else tol)
        has_stalled = not state.violation < previous / 2
        if is_closed or (has_stalled and ascent.exact) or ascent.is_spent:
            return
        previous = state.violation if ascent.exact or not has_stalled else np.inf
        _finish(dual, ascent, dual.beta, tol, exact=ascent.exact or has_stalled)


def _finished_near(
    risk: Risk, dual: Dual, chosen: Array, state: Survey, ascent: Ascent, tol: float
) -> Array:
    """Return the β of the chosen rows after a finish on those alone."""
    near, outside, columns = dual.part(chosen), dual.beta.copy(), ascent.columns
    at_once = ascent.can_factor(state.free) and chosen.size <= whole_block(state.free)
    if at_once:  # the block then supplies its own part of the gradient
        outside[chosen] = 0
    support = np.flatnonzero(outside)
    near.g[:] = risk.y[chosen] - columns.on(chosen, np.float64)(support, outside[support])
    if not at_once:
        _finish(near, ascent, dual.beta, tol, exact=False)
        return near.beta
    K = columns.block(chosen, np.float64)
    near.g[:] -= np.einsum("ij,j->i", K, near.beta)
    ascent.restart(exact=True)
    return ascent.optimum(near, K, state.b)


def _finish(dual: Dual, ascent: Ascent, beta: Array, tol: float, *, exact: bool) -> None:
    """Ascend from a fresh gradient, to rounding level if that is cheap and otherwise to `tol`."""
    state = survey(dual, ascent.intercept)
    ascent.restart(exact=exact or ascent.can_factor(state.free) or ascent.is_crawling(state.free))
    target = float(16 * EPS * (1 + ascent.columns.scale * np.linalg.norm(beta)))
    if not ascent.exact:  # the gap is about proportional to the violation
        gap = max(_relative_gap(dual, state.b, beta), EPS)
        target = max(target, state.violation * tol / (3 * gap))
    ascent.climb(dual, target)


def _relative_gap(dual: Dual, b: float, beta: Array) -> float:
    """Near the optimum ‖w‖² ≤ Σα, so the objective is at least Σα/2."""
    return float(2 * duality_gap(dual, b) / np.abs(beta).sum())


def _start(risk: Risk, start: Solution | None) -> Dual:
    """Begin at 0, or at the multipliers of a similar problem, scaled to this one's bounds."""
    y, m = risk.y, risk.y.size
    beta, g = np.zeros(m), y.copy()
    if start is not None and start.u is not None and np.isfinite(start.u).all():
        shares = y * start.u / risk.upper
        at_bound = shares >= shares.max() * (1 - 8 * EPS)
        # Several equal largest shares were at their bound, and most will be so again.
        t = shares.max() if shares.max() > 1 or (at_bound.sum() > 1 and shares.any()) else 1.0
        alpha = np.where(at_bound & (t == shares.max()), risk.upper, y * start.u / t)
        beta = repaired(risk, y * alpha, None).u
        g = y - risk.design.scores(beta)
    bound = y * risk.upper
    return Dual(np.arange(m), beta, g, np.minimum(bound, 0), np.maximum(bound, 0))

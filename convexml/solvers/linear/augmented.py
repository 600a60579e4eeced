"""The linear SVM by an augmented Lagrangian, on fewer and fewer rows.

A stage rounds off the hinge's kink. With the shortfall r = 1 − y∘f and the last multipliers α₀, row
i pulls with αᵢ = clip(α₀ᵢ + σᵢrᵢ, 0, cᵢ), and Newton's method finds the w and b at which these
pulls balance. Only unclipped rows enter the Hessian. In the dual this is a proximal step, so the
stages converge for any σ, and ever faster as σ grows (Rockafellar, 1976).

Rows far from the margin sit out each stage at their bound. If few are left at the end, OSQP solves
for those, which makes the support vectors exact.
"""

from dataclasses import replace

import numpy as np

from convexml.arrays import Array
from convexml.progress import progress
from convexml.risk import HARD, Risk, Solution
from convexml.solvers.existence import require_margin
from convexml.solvers.linear.equation import is_direct
from convexml.solvers.linear.iterate import Iterate
from convexml.solvers.linear.narrowed import Narrowed
from convexml.solvers.linear.rows import Rows, all_rows
from convexml.solvers.linear.span import in_row_span
from convexml.solvers.linear.stage import balance
from convexml.solvers.options import Options

_STAGES = 60  # most problems take 5 to 15
_STAGE_STEPS = 50  # a stage that needs more is followed by another with the same σ
_ROUNDING_GAP = 1e-13
_FIRST_STIFFNESS = 10  # σ‖x‖² at the start: low enough that Newton's first steps are whole
_ENDGAME = 10  # times `tol`: from this gap on, each stage is solved exactly
_SUSPECT, _HOPELESS = 20, 1e6  # Σαr/‖w‖², from which a hard margin is doubted, and strongly so
_SAMPLED_ROWS = 256


def solve(risk: Risk, options: Options, start: Solution | None) -> Solution:
    """Minimize a hinge loss, with a soft or a hard margin."""
    return in_row_span(risk, start, lambda risk, start: _stages(risk, options, start))


def _stages(risk: Risk, options: Options, start: Solution | None) -> Solution:
    rows, m = all_rows(risk.features), risk.y.size
    weights = np.ones(m) if risk.loss is HARD else risk.design.s
    # At this σ the rounded part of the hinge is as wide as the margin.
    natural = np.inf if risk.loss is HARD else risk.C / 2
    few = rows.take(np.arange(0, m, 1 + m // _SAMPLED_ROWS))
    spread = weights.mean() * few.row_squares(np.ones(rows.shape[1])).mean()
    sigma = min(natural, _FIRST_STIFFNESS / (spread or 1))
    if start is None or start.u is None:
        point = Iterate(risk, np.zeros(rows.shape[1] + 1), sigma * weights, np.ones(m))
    else:
        point = Iterate.of(risk, start)
        sigma /= np.sqrt(np.clip(point.gap, options.tol, 1))  # a gap goes as that width squared
    left, steps = options.max_iter or np.inf, 0
    best, idle, is_searched = np.inf, 0, False
    with progress("augmented", options.verbose) as report:
        for _ in range(_STAGES):
            is_exact = point.gap < _ENDGAME * options.tol
            point, taken, is_balanced = _stage(rows, point, sigma * weights, is_exact, left - steps)
            steps += taken
            report(steps, point.gap)
            idle, best = (0, point.gap) if point.gap < best / 2 else (idle + 1, best)
            is_cheap = is_direct(rows, point.unsettled)
            wanted = _ROUNDING_GAP if is_cheap and not idle else options.tol / 2
            if (is_exact and is_balanced and point.gap < wanted) or not steps < left:
                break
            # Where the loss dwarfs the penalty, σ can leap and the point will hardly move.
            w = point.theta[:-1]
            dominance = point.alpha @ point.shortfall / (w @ w)
            if risk.loss is HARD and dominance > _SUSPECT and not is_searched:
                is_searched = bool(dominance > _HOPELESS)
                require_margin(risk, point.solution(steps), quick=not is_searched)
            if is_balanced:
                leap = min(natural / sigma, dominance / 10, 1000)
                sigma *= max(leap, 5 if taken <= 2 else 3)
    if options.max_iter is None:
        point = Narrowed.to(point.nearest(0), rows, point).finished() or point
    return point.solution(steps)


def _stage(
    rows: Rows, start: Iterate, sigma: Array, is_exact: bool, limit: float
) -> tuple[Iterate, int, bool]:
    """Balance the rows near the margin, and again with more if others have crossed it.

    Return the new point, the Newton steps taken, and whether they were enough.
    """
    point, index, steps, padding = start, start.nearest(1), 0, 1
    while True:
        part = Narrowed.to(index, rows, replace(point, alpha=start.alpha))
        allowed = min(_STAGE_STEPS, limit - steps)
        end, taken = balance(part, sigma[part.index], is_exact=is_exact, limit=allowed)
        steps += taken
        has_crossed = ~end.is_settled
        has_crossed[part.index] = False
        crossed = np.flatnonzero(has_crossed)
        if crossed.size == 0 or end.gap < start.gap / 2 or steps >= limit:
            return end, steps, taken < allowed
        # The rows that crossed first would have held back the others.
        before, padding = point.shortfall[crossed], 2 * padding + 1
        first = crossed[np.argsort(abs(before / (before - end.shortfall[crossed])))[: index.size]]
        index = np.unique(np.concatenate([index, first, start.nearest(padding)]))
        if end.gap < 10 * start.gap:
            point = end

"""The linear SVM by an augmented Lagrangian, on fewer and fewer rows.

A stage rounds off the hinge's kink. With the shortfall r = 1 − y∘f and the last multipliers α₀, row
i pulls with αᵢ = clip(α₀ᵢ + σᵢrᵢ, 0, cᵢ), and Newton's method finds the w and b at which these
pulls balance. Only unclipped rows enter the Hessian. In the dual this is a proximal step, so the
stages converge for any σ, and ever faster as σ grows (Rockafellar, 1976).

Once few rows are near the margin, the remaining stages run on those alone, and one pass checks that
no other has crossed it. If the stages stop short of rounding level, OSQP finishes.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from convexml.progress import progress
from convexml.risk import HARD, Risk, Solution
from convexml.solvers.existence import require_margin
from convexml.solvers.linear.equation import is_direct
from convexml.solvers.linear.exact import finished
from convexml.solvers.linear.iterate import Iterate, Part
from convexml.solvers.linear.span import in_row_span
from convexml.solvers.linear.stage import stage
from convexml.solvers.options import Options

_STAGES = 80  # most problems take 5 to 15
_ROUNDING_GAP = 1e-13
_FIRST_STIFFNESS = 10  # σ‖x‖² at the start: low enough that Newton's first steps are whole
_ENDGAME = 10  # times `tol`: from this gap on, each stage is solved exactly
_SUSPECT, _HOPELESS = 20, 1e6  # Σαr/‖w‖², from which a hard margin is doubted, and strongly so
_NEAR_GAP = 0.02  # from here on few rows will cross the margin, and a hard one is known to exist
_PADDING = 3  # settled rows that are kept for each unsettled one
_THINNING = 3  # the least factor by which the rows must fall to repay a copy
_SAMPLED_ROWS = 256


def solve(risk: Risk, options: Options, start: Solution | None) -> Solution:
    """Minimize a hinge loss, with a soft or a hard margin."""
    return in_row_span(risk, start, lambda risk, start: _solved(risk, options, start))


def _solved(risk: Risk, options: Options, start: Solution | None) -> Solution:
    part, (m, n) = Part.whole(risk), risk.features.X.shape
    # At this σ the rounded part of the hinge is as wide as the margin.
    natural = np.inf if risk.loss is HARD else risk.C / 2
    few = part.rows.take(np.arange(0, m, 1 + m // _SAMPLED_ROWS))
    spread = part.weights.mean() * few.row_squares(np.ones(n)).mean()
    sigma = min(natural, _FIRST_STIFFNESS / (spread or 1))
    if start is None or start.u is None:
        point = Iterate(part, np.zeros(n + 1), sigma * part.weights, np.ones(m))
    else:
        point = part.resumed(start)
        sigma /= np.sqrt(np.clip(point.gap, options.tol, 1))  # a gap goes as that width squared
    with progress("augmented", options.verbose) as report:
        run = _Run(risk, options.tol, options.max_iter or np.inf, report, natural)
        point = run.converged(point, sigma)
    if options.max_iter is None and not abs(point.gap) < _ROUNDING_GAP:
        point = finished(point)
    return point.solution(risk, run.steps)


@dataclass
class _Run:
    """The stages of one fit, and the work that they have done."""

    risk: Risk
    tol: float
    max_steps: float
    report: Callable[[int, float], None]
    natural: float
    steps: int = 0
    stages: int = 0
    is_searched: bool = False

    def converged(self, point: Iterate, sigma: float) -> Iterate:
        """Take stages until the gap on this point's rows is closed."""
        best, padding = np.inf, _PADDING
        while self.stages < _STAGES and self.steps < self.max_steps:
            is_exact, left = point.gap < _ENDGAME * self.tol, self.max_steps - self.steps
            point, taken, is_balanced = stage(point, sigma, is_exact=is_exact, limit=left)
            self.steps, self.stages = self.steps + taken, self.stages + 1
            self.report(self.steps, point.gap)
            is_falling = point.gap < best / 2
            best = point.gap if is_falling else best
            is_cheap = is_falling and is_direct(point.part.rows, point.unsettled)
            wanted = _ROUNDING_GAP if is_cheap else self.tol / 2
            if is_exact and is_balanced and point.gap < wanted:
                break
            self._require_margin(point)
            if not is_balanced:
                continue
            # Where the loss dwarfs the penalty, σ can leap and the point will hardly move.
            leap = min(self.natural / sigma, point.dominance / 10, 1000)
            sigma *= max(leap, 30 if taken == 1 and is_exact else 5 if taken <= 2 else 3)
            if point.gap < _NEAR_GAP and _THINNING * point.count(padding) < point.alpha.size:
                index, self.is_searched = point.nearest(padding), True
                if index.size < point.alpha.size:
                    near = self.converged(point.narrowed(index), sigma)
                    end = point.widened(index, near.theta, near.alpha)
                    if end.gap <= 2 * abs(near.gap) + _ROUNDING_GAP:
                        return end
                padding *= _PADDING
        return point

    def _require_margin(self, point: Iterate) -> None:
        if self.risk.loss is HARD and point.dominance > _SUSPECT and not self.is_searched:
            self.is_searched = point.dominance > _HOPELESS
            require_margin(self.risk, point.solution(self.risk, 0), quick=not self.is_searched)

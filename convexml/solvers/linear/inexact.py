"""Newton's method for a large smooth problem, with steps that never form the whole Hessian.

Steps come from conjugate gradients until those have cost as much as a sampled Hessian would, and
from that Hessian afterwards. So tall data go to the Hessian at once, wide data never do, and data
in between pay for one Hessian too many at most. Very tall data start from a sample's optimum.
"""

from dataclasses import replace

import numpy as np

from convexml.arrays import Array
from convexml.risk import Features, Risk, Solution
from convexml.solvers import newton
from convexml.solvers.bases import determined
from convexml.solvers.linear.conjugate import Preconditioner, conjugate_gradients
from convexml.solvers.linear.rows import all_rows
from convexml.solvers.linear.sampled import QuasiNewton, draw, hessian_price, lots
from convexml.solvers.linear.span import in_row_span
from convexml.solvers.options import Options

_SAFETY = 4  # the gap aimed at is this much below `tol`, since the last step is not checked
_DECREMENT = 1e-3  # of `tol`: the most that the last step may gain, which pins the coefficients
_FAST = 0.02  # a rate of convergence at which two more digits of w cost a step or two
_ERRORS = 0.003, 0.3  # of a step by conjugate gradients, near the optimum and far from it
_LEAST_CREDIT = 3  # products; fewer make no step
_MOST_PRODUCTS = 2000  # in one step
_UNMOVED = 0.1  # of the objective: after a step that gains less, the preconditioner is kept
_THINNING = 8  # a first fit is made on one row in this many,
_ROWS_A_COLUMN, _LEAST_ROWS = 40, 1200  # if that leaves these


def solve(risk: Risk, options: Options, start: Solution | None) -> Solution:
    """Minimize a smooth margin loss."""

    def minimize(risk: Risk, start: Solution | None) -> Solution:
        step = InexactStep(risk, gap=options.tol / _SAFETY, decrement=_DECREMENT * options.tol)
        solution = newton.minimize(risk, step, options, start or _rough(risk, options))
        is_unique = step.quasi_newton.is_regular
        return solution if is_unique else determined(risk, solution)

    return in_row_span(risk, start, minimize)


def _rough(risk: Risk, options: Options) -> Solution | None:
    """Fit a sample in which both classes are equally many, to within its sampling error."""
    m, n = risk.features.X.shape
    if m < _THINNING * max(_LEAST_ROWS, _ROWS_A_COLUMN * n) or options.max_iter:
        return None
    is_positive = risk.y > 0
    rarity = abs(is_positive - np.count_nonzero(is_positive) / m)
    rows, chances = draw(rarity, m / _THINNING, lots(m, seed=1))
    few = Features(risk.features.X[rows], risk.design.s[rows] / chances, risk.design.intercept)
    thin = replace(risk, design=few, y=risk.y[rows])
    step = InexactStep(thin, gap=np.inf, decrement=0.1 * n / rows.size)
    return newton.minimize(thin, step, replace(options, verbose=False), _rough(thin, options))


class InexactStep:
    """The `Step` of this route.

    It ends the method when two measures, relative to the objective, are about to be met: the `gap`
    ‖gradient‖²/2λ of the plain dual bound, and Newton's `decrement`.
    """

    def __init__(self, risk: Risk, *, gap: float, decrement: float) -> None:
        self.risk, self.gap, self.decrement = risk, gap, decrement
        self.rows = all_rows(risk.features)
        self.credit = hessian_price(self.rows)
        self.quasi_newton = QuasiNewton(risk, self.rows, patience=1 + self.credit)
        self.value = self.gain = self.excess = np.inf
        self._M: Preconditioner | None = None

    def __call__(self, point: Solution, f: Array, u: Array) -> tuple[Solution, float | None]:
        risk, lam = self.risk, self.risk.penalty.lam
        force = self.rows.pull(u)
        force[:-1] -= lam * point.w
        if not self.gain < self.value / 10:
            self.value = risk.objective(point.w, f)
        excess = force @ force / (2 * lam * self.value * self.gap) if lam else 0.0
        if self.credit <= _LEAST_CREDIT:
            d = self.quasi_newton.direction(np.append(point.w, point.b), f, force)
        elif lam and excess <= 1:  # the decrement would cost a wide problem as much again
            d = self._by_products(f, force, needed=_ERRORS[1])
            return Solution(point.w + d[:-1], point.b + d[-1]), None
        else:
            d = self._by_products(f, force, needed=0.5 / np.sqrt(excess) if lam else 0.0)
        gain = np.float64(force @ d)  # which may be divided by 0
        excess = max(excess, gain / (self.decrement * self.value))
        rate = max(excess / self.excess, gain / self.gain) if self.gain < np.inf else 1
        self.gain, self.excess = gain, excess
        is_last = excess * min(rate, 1) <= 1
        if rate < _FAST and self.gap < np.inf:
            is_last &= gain * rate <= _FAST**2 * self.decrement * self.value
        return Solution(point.w + d[:-1], point.b + d[-1]), None if is_last else _ERRORS[1]

    def _by_products(self, f: Array, force: Array, needed: float) -> Array:
        """Solve as well as the quadratic model deserves, and no better than the gap needs."""
        error = max(np.clip(np.sqrt(abs(self.gain) / self.value), *_ERRORS), min(needed, 0.5))
        h, lam = self.risk.row_curvatures(f), self.risk.penalty.lam
        limit = min(self.credit, _MOST_PRODUCTS)
        if self._M is None or not self.gain < _UNMOVED * self.value:
            self._M = Preconditioner.of(self.rows, h, lam, evened=h.size < force.size)
        d, products = conjugate_gradients(
            self.rows, h, lam, force, self._M, error=error, limit=limit
        )
        self.credit -= products + 2  # the gradient and the preconditioner cost one each
        return d

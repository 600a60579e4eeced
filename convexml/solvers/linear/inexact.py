"""Newton's method for a large smooth problem, with steps that never form the whole Hessian.

Steps come from conjugate gradients until those have cost as much as a sampled Hessian would, and
from that Hessian afterwards. So tall data go to the Hessian at once, wide data never do, and data
in between pay at most twice the cheaper price. Very tall data start from a sample's optimum.
"""

from dataclasses import replace

import numpy as np
import scipy.sparse as sp

from convexml.arrays import Array, Matrix
from convexml.risk import SQUARED, Features, Risk, Solution
from convexml.risk.curvature import is_factorable
from convexml.solvers import newton
from convexml.solvers.bases import determined
from convexml.solvers.linear.conjugate import ConjugateGradients
from convexml.solvers.linear.sampled import QuasiNewton, draw, lots, sample_size
from convexml.solvers.options import Options

_FORCING = 0.3
_PR = 1
_MARGIN = 0.25
_PA = 1
_PRODUCTS = 2000
_THINNING = 8
_TALL = 10000


def solve(risk: Risk, options: Options, start: Solution | None) -> Solution:
    """Minimize a smooth problem."""
    step = InexactStep(risk, options.tol)
    return determined(risk, newton.minimize(risk, step, options, start or _rough(risk, options)))


def _rough(risk: Risk, options: Options) -> Solution | None:
    m, n = risk.features.X.shape
    if m < max(_TALL, 40 * _THINNING * n) or risk.loss is SQUARED:
        return None
    share = np.mean(risk.y > 0)
    rows, odds = draw(np.where(risk.y > 0, 1 - share, share), m / _THINNING, lots(m))
    few = Features(risk.features.X[rows], risk.design.s[rows] / odds, risk.design.intercept)
    thin = replace(risk, design=few, y=risk.y[rows])
    step = InexactStep(thin, np.inf, 0.1 * n / rows.size)
    return newton.minimize(thin, step, replace(options, verbose=False), _rough(thin, options))


class InexactStep:
    """The `Step` of this route. It ends the method once the plain dual bound is within `tol`."""

    def __init__(self, risk: Risk, tol: float, decrement: float | None = None) -> None:
        self.risk, self.tol, self.decrement = risk, tol, decrement or tol * 1e-3
        self.credit = _PR * _hessian_price(risk.features.X)
        self.quasi_newton = QuasiNewton(risk, _PA * (1 + self.credit))
        self.value = self.gain = self.excess = np.inf

    def __call__(self, point: Solution, f: Array, u: Array) -> tuple[Solution, float | None]:
        risk, lam = self.risk, self.risk.penalty.lam
        r, r_b = risk.pull(u, None)
        force = np.append(r - lam * point.w, r_b)
        if not self.gain < self.value / 10:
            self.value = max(risk.objective(point.w, f), risk.floor)
        gap = force @ force / (2 * lam * self.value) if lam else 0.0
        excess = gap / (_MARGIN * self.tol)
        if self.credit > 3:
            if excess <= 1 and lam:
                return point, None
            equation = ConjugateGradients(
                risk.features.X, risk.row_curvatures(f), lam, risk.design.intercept
            )
            wanted = (
                min(_FORCING, (self.gain / self.value) ** 0.5) if self.gain < np.inf else _FORCING
            )
            wanted = max(wanted, 0.5 * excess**-0.5 if lam else 0.01)
            d, error = equation.solve(force, wanted, min(self.credit, _PRODUCTS))
            self.credit -= equation.products + 2
        else:
            d, error = self.quasi_newton.direction(np.append(point.w, point.b), f, force), 0.5
        gain = float(force @ d)
        excess = max(excess, gain / (self.decrement * self.value))
        rate = max(excess / self.excess, gain / self.gain) if self.gain < np.inf else 1
        self.gain, self.excess = gain, excess
        is_last = excess * min(rate, 1) <= 1
        return Solution(point.w + d[:-1], point.b + d[-1]), None if is_last else error


def _hessian_price(X: Matrix) -> float:
    """Return what a sampled Hessian and its factor cost, in products of conjugate gradients."""
    n = X.shape[1]
    if not is_factorable((n, n)):
        return 1e9
    entries = 2.5 * X.nnz + X.shape[0] + n if sp.issparse(X) else X.size
    return float((sample_size(X.shape) + 2 * n) * n * n / (80 * entries))

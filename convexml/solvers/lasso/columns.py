"""The lasso on many sparse columns: coordinate descent that keeps the residual, not a Gram matrix.

Moving wⱼ costs only the non-zeros of column j. The intercept stays at its best, because the mean
residual is carried beside the residual itself. Every few sweeps, Anderson's extrapolation combines
their ends into a point that is kept if it is better (Bertrand and Massias, 2021).
"""

import numpy as np
import scipy.sparse as sp

from convexml.arrays import Array, Matrix
from convexml.compiled import compiled
from convexml.risk import L1
from convexml.risk.penalties import soft_threshold

_MEMORY = 6  # sweeps between extrapolations
_MAX_SWEEPS = 3000
_DAMPING = 1e-12  # of the trace: the last steps are nearly parallel

_shrunk = compiled()(soft_threshold)


def minimize(
    X: Matrix, h: Array, intercept: bool, penalty: L1, w: Array, u: Array, accuracy: float
) -> tuple[Array, int]:
    """Improve w, whose multipliers are u, until no force is off by more than `accuracy`.

    Return it with the number of sweeps.
    """
    X, roots = sp.csc_array(X), np.sqrt(h)
    columns = X.data * roots[X.indices], X.indices, X.indptr
    ones = roots / np.linalg.norm(roots) * intercept
    overlaps, squares = np.zeros((2, w.size))
    _describe(*columns, ones, overlaps, squares)
    points, residuals = np.empty((_MEMORY + 1, w.size)), np.empty((_MEMORY + 1, u.size))
    points[-1], residuals[-1] = w, u / roots

    def objective(w: Array, e: Array) -> float:
        return float(e @ e - (ones @ e) ** 2) / 2 + penalty.value(w)

    for sweeps in range(_MEMORY, _MAX_SWEEPS, _MEMORY):  # noqa: B007
        points[0], residuals[0] = points[-1], residuals[-1]
        level = ones @ residuals[0]
        worst = _sweep(*columns, overlaps, squares, penalty.lam, level, points, residuals)
        if not worst > accuracy:
            break
        steps = np.diff(points, axis=0)
        products = steps @ steps.T
        products += _DAMPING * products.trace() * np.eye(_MEMORY)
        shares = np.linalg.solve(products, np.ones(_MEMORY))
        w, e = (shares / shares.sum() @ each[1:] for each in (points, residuals))
        if objective(w, e) < objective(points[-1], residuals[-1]):
            points[-1], residuals[-1] = w, e
    return points[-1], sweeps


@compiled(fastmath={"reassoc"})
def _describe(
    values: Array, rows: Array, starts: Array, ones: Array, overlaps: Array, squares: Array
) -> None:
    """Find each column's part along the unit vector `ones`, and the square of the rest."""
    for j in range(overlaps.size):
        for k in range(starts[j], starts[j + 1]):
            overlaps[j] += values[k] * ones[rows[k]]
            squares[j] += values[k] ** 2
        squares[j] -= overlaps[j] ** 2


@compiled()
def _sweep(
    values: Array,
    rows: Array,
    starts: Array,
    overlaps: Array,
    squares: Array,
    lam: float,
    level: float,
    points: Array,
    residuals: Array,
) -> float:
    """Sweep from each point to the next, and return the largest error of a force in the last."""
    for t in range(1, len(points)):
        w, e, worst = points[t], residuals[t], 0.0
        for i in range(e.size):
            e[i] = residuals[t - 1, i]
        for j in range(w.size):
            entries = range(np.uintp(starts[j]), np.uintp(starts[j + 1]))
            w[j], force = points[t - 1, j], -overlaps[j] * level
            for k in entries:
                force += values[k] * e[np.uintp(rows[k])]
            best = _shrunk(squares[j] * w[j] + force, lam) / squares[j]
            if best != w[j] and squares[j] > 0:
                change, w[j] = best - w[j], best
                for k in entries:
                    e[np.uintp(rows[k])] -= change * values[k]
                level -= change * overlaps[j]
                worst = max(worst, abs(change) * squares[j])
    return worst

"""The linear SVM on wide sparse data, by coordinate ascent on the dual (Hsieh et al., 2008).

With w = Σ αᵢyᵢxᵢ kept up to date, the best αᵢ alone costs two readings of row i. The constraint
Σ αᵢyᵢ = 0 would forbid such a move, so it is relaxed by the method of multipliers: the intercept is
b + ρΣαᵢyᵢ during a sweep, and b takes that value after it. Each move overshoots, and repeats
a part of its row's last one as a heavy ball would. Rows that are settled at a bound are skipped.
"""

import numpy as np

from convexml.arrays import EPS, Array
from convexml.compiled import compiled, prefetch
from convexml.progress import progress
from convexml.risk import Risk, Solution, quick_gap
from convexml.solvers.linear.iterate import Part
from convexml.solvers.linear.rows import SparseRows
from convexml.solvers.options import Options

_RHO = 0.01  # of a row's mean squared length, so that it hardly shortens the moves
# Together these two halve the sweeps of a hard problem. At twice the momentum, α oscillates.
_OVERSHOOT, _MOMENTUM = 1.3, 0.3
_ROUND = 8  # sweeps between two looks at all the rows
_SWEEPS = 1200  # a problem that needs more is better left to Newton's method
_AHEAD = 6  # rows: in a random order, the processor cannot foresee which comes next
_PADDING = 0.02  # settled rows in a sweep, as a share of the others


def solve(risk: Risk, options: Options, start: Solution | None) -> Solution:
    """Minimize a hinge loss, until the gap is within `tol` or the sweeps are spent."""
    part = Part.whole(risk)
    rows, (m, n), y = part.rows, part.rows.shape, risk.y
    assert isinstance(rows, SparseRows)
    squares = rows.row_squares(np.ones(n))
    rho = _RHO * (squares.mean() or 1) * rows.intercept
    strides = _OVERSHOOT / np.maximum(squares + rho, EPS * (squares.mean() or 1))
    alpha, moves = part.resumed(start).alpha if start else np.zeros(m), np.zeros(m)
    theta = rows.pull(y * alpha)
    imbalance, theta[-1] = theta[-1], start.b if start else 0
    order, random, limit = np.arange(m), np.random.default_rng(0), options.max_iter or _SWEEPS
    with progress("coordinates", options.verbose) as report:
        for sweeps in range(1, limit + 1):
            _shuffle(order, random.random(order.size, np.float32))
            imbalance = _sweep(
                *rows.csr, order, y, risk.upper, strides, rho, imbalance, theta, alpha, moves
            )
            if sweeps % _ROUND == 0:
                point = part.at(theta, alpha)
                report(sweeps, point.gap)
                # The point's own gap overlooks the imbalance; the certificate's does not.
                if (
                    point.gap <= options.tol
                    and quick_gap(risk, point.solution(risk, 0)) <= options.tol
                ):
                    break
                order = point.nearest(_PADDING)
    return part.at(theta, alpha).solution(risk, sweeps)


@compiled()
def _shuffle(order: Array, uniform: Array) -> None:
    """Shuffle as Fisher and Yates do, several times faster than NumPy's exact draws."""
    for i in range(order.size):
        j = int(uniform[i] * (i + 1))
        order[i], order[j] = order[j], order[i]


@compiled()
def _sweep(
    values: Array,
    columns: Array,
    starts: Array,
    stops: Array,
    order: Array,
    y: Array,
    upper: Array,
    strides: Array,
    rho: float,
    imbalance: float,
    theta: Array,
    alpha: Array,
    moves: Array,
) -> float:
    """Update each α in turn, with θ and the last `moves`. Return the new imbalance Σαy."""
    for place in range(order.size):
        ahead = np.intp(starts[order[min(place + _AHEAD, order.size - 1)]])
        for array, size in (
            (values.ctypes.data, values.itemsize),
            (columns.ctypes.data, columns.itemsize),
        ):
            for line in range(3):
                prefetch(np.intp(array) + ahead * size + 64 * line)
        i, score = np.uintp(order[place]), 0.0
        for k in range(starts[i], stops[i]):
            score += values[k] * theta[columns[k]]
        shortfall = 1 - y[i] * (score + theta[-1] + rho * imbalance)
        best = min(max(alpha[i] + strides[i] * shortfall + _MOMENTUM * moves[i], 0.0), upper[i])
        moves[i] = best - alpha[i]
        if best != alpha[i]:
            change, alpha[i] = y[i] * (best - alpha[i]), best
            imbalance += change
            for k in range(starts[i], stops[i]):
                theta[columns[k]] += change * values[k]
    theta[-1] += rho * imbalance
    return imbalance

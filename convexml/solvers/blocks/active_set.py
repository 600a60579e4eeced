"""The exact optimum of one block, by an active-set method in float64 (Scheinberg, 2006).

    maximize  g·d − ½dᵀKd   subject to  Σd = 0,  lower ≤ β + d ≤ upper

The variables of a *basis* F take the Newton step K_FF d = g_F − b, with b chosen so that Σd = 0. If
a bound cuts the step short, that variable leaves F. Otherwise the worst violator joins. Either way
the Cholesky factor RᵀR = K_FF is updated in O(|F|²), and with it z = R⁻ᵀg_F and u = R⁻ᵀ1.

Conditioning does not slow this down, as it does SMO. A dependent row joins with a pivot at rounding
level, so its step runs along the null direction until a bound restores the rank.
"""

import numpy as np
from scipy.linalg import lapack

from convexml.arrays import EPS, Array
from convexml.compiled import compiled

_DEPENDENT = 1e-11  # a free row with a smaller relative pivot waits outside the first basis
_PIVOTS_PER_ROW = 10
_WORK_PER_CALL = 2**28  # entries read between two chances to see Ctrl-C


def active_set(K: Array, gradient: Array, beta: Array, lower: Array, upper: Array) -> int:
    """Change `beta` to the optimum, and return the number of pivots. K is overwritten."""
    size = beta.size
    ridge = _make_semidefinite(K)
    diagonal = K.diagonal()
    tolerance = 4 * EPS * (1 + np.sqrt(ridge * (diagonal @ beta**2)))
    ceiling = 1 / (EPS * ridge)  # a β this large leaves no digit in the scores: no margin exists

    free = np.flatnonzero((beta > lower) & (beta < upper))
    R, basis, rank = np.empty((size, size)), np.empty(size, np.intp), 0
    if free.size:
        lengths = np.sqrt(diagonal)
        unit = _gather(K, free, lengths)
        _, order, rank, _ = lapack.dpstrf(unit.T, tol=_DEPENDENT, lower=True, overwrite_a=True)
        basis[:rank] = free[order[:rank] - 1]
        np.multiply(unit[:rank, :rank], lengths[basis[:rank]], out=R[:rank, :rank])

    pivots, done, g, barred = 0, False, gradient.copy(), np.zeros(size, np.bool_)
    while not done and pivots < _PIVOTS_PER_ROW * size:
        rank, taken, done = _pivot(
            K, R, basis, rank, g, beta, lower, upper, barred, tolerance, ceiling
        )
        pivots += taken
    return pivots


@compiled()
def _make_semidefinite(K: Array) -> float:
    """Move the origin of feature space to one row and add a constant; return that constant.

    Neither changes dᵀKd where Σd = 0. The result is semidefinite even if K lacks its own constant,
    and definite unless the rows are affinely dependent.
    """
    size, anchor = len(K), 0
    for i in range(size):
        anchor = i if K[i, i] < K[anchor, anchor] else anchor
    shift, ridge, count = K[anchor] - K[anchor, anchor] / 2, 0.0, 0
    for i in range(size):
        distance = K[i, i] - 2 * shift[i]
        if distance > 0:
            ridge, count = ridge + np.log(distance), count + 1
    ridge = np.exp(ridge / count) if count else max(EPS * abs(K[anchor, anchor]), 1e-100)
    for i in range(size):
        row, own = K[i], ridge - shift[i]
        for j in range(size):
            row[j] = row[j] - shift[j] + own
        row[i] = max(row[i], ridge)
    return ridge


@compiled()
def _gather(K: Array, rows: Array, lengths: Array) -> Array:
    """Return the upper triangle of K on these rows, scaled to a unit diagonal."""
    unit, inverse = np.zeros((rows.size, rows.size)), np.empty(rows.size)
    for i in range(rows.size):
        inverse[i] = 1 / lengths[rows[i]]
    for i in range(rows.size):
        row = K[rows[i]]
        for j in range(np.uintp(i), np.uintp(rows.size)):
            unit[i, j] = row[np.uintp(rows[j])] * inverse[i] * inverse[j]
    return unit


@compiled(fastmath={"reassoc", "contract"})
def _dot(a: Array, b: Array) -> float:
    total = 0.0
    for k in range(a.size):
        total += a[k] * b[k]
    return total


@compiled(fastmath={"contract"})
def _subtract(target: Array, factor: float, source: Array) -> None:
    for k in range(target.size):
        target[k] -= factor * source[k]


@compiled()
def _forward(R: Array, rank: int, sides: Array) -> None:
    """Replace each row v of `sides` with R⁻ᵀv."""
    for i in range(rank):
        for v in range(len(sides)):
            sides[v, i] /= R[i, i]
            _subtract(sides[v, i + 1 : rank], sides[v, i], R[i, i + 1 : rank])


@compiled(fastmath={"contract"})
def _remove(R: Array, rank: int, gone: int, sides: Array) -> None:
    """Delete a column of R, and rotate R and the `sides` back to triangular form."""
    for i in range(gone):
        row = R[i, gone:rank]
        for k in range(row.size - 1):
            row[k] = row[k + 1]
    spike = R[gone].copy()
    for i in range(gone + 1, rank):
        below, extra, above = R[i, i:rank], spike[i:rank], R[i - 1, i - 1 : rank - 1]
        length = np.hypot(below[0], extra[0])
        cos, sin = below[0] / length, extra[0] / length
        for k in range(below.size):
            above[k], extra[k] = cos * below[k] + sin * extra[k], cos * extra[k] - sin * below[k]
        for v in range(len(sides)):
            a, b = sides[v, i], sides[v, i - 1]
            sides[v, i - 1], sides[v, i] = cos * a + sin * b, cos * b - sin * a


@compiled()
def _pivot(
    K: Array,
    R: Array,
    basis: Array,
    rank: int,
    g: Array,
    beta: Array,
    lower: Array,
    upper: Array,
    barred: Array,
    tolerance: float,
    ceiling: float,
) -> tuple[int, int, bool]:
    """Pivot for a while. Return the new rank, the pivots made and whether the block is optimal."""
    size = beta.size
    sides, d, seen = np.empty((3, size)), np.empty(size), beta.copy()
    z, u, column = sides[0], sides[1], sides[2]
    pivots, work, joining = 0, 0, -1
    while True:
        for i in range(rank):
            z[i], u[i], column[i] = g[basis[i]], 1.0, K[joining, basis[i]]
        _forward(R, rank, sides)
        if joining >= 0:
            own, known = K[joining, joining], column[:rank]
            pivot = np.sqrt(max(own - _dot(known, known), EPS * own))
            for i in range(rank):
                R[i, rank] = column[i]
            z[rank] = (g[joining] - _dot(known, z)) / pivot
            u[rank] = (1 - _dot(known, u)) / pivot
            R[rank, rank], basis[rank], rank = pivot, joining, rank + 1

        while rank > 1 and work < _WORK_PER_CALL:
            work += rank * rank
            _subtract(z[:rank], _dot(u[:rank], z) / _dot(u[:rank], u), u)
            for i in range(rank - 1, -1, -1):
                d[i] = (z[i] - _dot(R[i, i + 1 : rank], d[i + 1 :])) / R[i, i]
            largest, total = 0, 0.0
            for i in range(rank):
                largest, total = i if abs(d[i]) > abs(d[largest]) else largest, total + d[i]
            d[largest] -= total
            length, blocking = 1.0, -1
            for i in range(rank):
                room = (upper if d[i] > 0 else lower)[basis[i]] - beta[basis[i]]
                if abs(room) < length * abs(d[i]):
                    length, blocking = room / d[i], i
            for i in range(rank):
                k = basis[i]
                beta[k] = min(max(beta[k] + length * d[i], lower[k]), upper[k])
                z[i] *= 1 - length
            if blocking < 0:
                break
            k = basis[blocking]
            beta[k] = upper[k] if d[blocking] > 0 else lower[k]
            # In exact arithmetic a violator moves inward, so this one's violation is rounding.
            barred[k] |= k == joining and beta[k] == seen[k]
            _remove(R, rank, blocking, sides[:2])
            for i in range(blocking, rank - 1):
                basis[i] = basis[i + 1]
            rank, pivots = rank - 1, pivots + 1

        for k in range(size):
            if beta[k] != seen[k]:
                _subtract(g, beta[k] - seen[k], K[k])
                seen[k], work = beta[k], work + size
        if not np.abs(beta).max() < ceiling:
            return rank, pivots, True
        if work >= _WORK_PER_CALL or pivots > _PIVOTS_PER_ROW * size:
            return rank, pivots + 1, False
        outside, b = ~barred, 0.0
        for i in range(rank):
            outside[basis[i]], b = False, b + g[basis[i]] / rank
        joining, worst = -1, tolerance if rank else -1.0
        for k in range(size):
            g[k] -= b
            movable = beta[k] < upper[k] if g[k] > 0 else beta[k] > lower[k]
            if outside[k] and (movable or rank == 0) and abs(g[k]) > worst:
                joining, worst = k, abs(g[k])
        if joining < 0:
            return rank, pivots, True
        pivots += 1

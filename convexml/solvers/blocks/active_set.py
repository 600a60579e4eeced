"""The exact optimum of one block, by an active-set method in float64 (Scheinberg, 2006).

    maximize  g·d − ½dᵀKd   subject to  Σd = 0,  lower ≤ β + d ≤ upper

The variables of a *basis* F take the Newton step H_FF d = g_F − b, with b chosen so that Σd = 0. If
a bound cuts the step short, that variable leaves F. Otherwise the worst violator joins. Either way
the Cholesky factor RᵀR = H_FF is updated in O(|F|²), and with it z = R⁻ᵀg_F and u = R⁻ᵀ1.

Conditioning does not slow this down, as it does SMO. A dependent row joins with a pivot at rounding
level, so its step runs along the null direction until a bound restores the rank.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import lapack

from convexml.arrays import EPS, Array
from convexml.compiled import compiled, inner

_DEPENDENT = 1e-11  # a free row with a smaller relative pivot waits outside the first basis
_PIVOTS_PER_ROW = 10
_WORK_PER_CALL = 2**28  # entries read between two chances to see Ctrl-C


class _Block(NamedTuple):
    """The block's problem, with the Hessian Hᵢⱼ = Kᵢⱼ − shiftᵢ − shiftⱼ.

    H moves the origin of feature space to one row and adds a constant, neither of which changes
    dᵀKd where Σd = 0. It is semidefinite even if K lacks its own constant, and definite unless
    the rows are affinely dependent.
    """

    K: Array
    shift: Array
    diagonal: Array
    g: Array
    beta: Array
    lower: Array
    upper: Array
    tolerance: float  # the rounding in g
    ceiling: float  # a β this large leaves no digit in g: no margin exists that float64 can hold


def active_set(K: Array, g: Array, beta: Array, lower: Array, upper: Array) -> int:
    """Change `beta` to the optimum, and return the number of pivots. `g` is overwritten."""
    size, anchor = beta.size, K.diagonal().argmin()
    squares = K.diagonal() - 2 * K[anchor] + K[anchor, anchor]  # distances from the anchor
    floor = max(EPS * abs(K[anchor, anchor]), 1e-100)
    typical = float(np.median(squares[squares > 0])) if squares.max() > 0 else floor
    shift, diagonal = K[anchor] - (K[anchor, anchor] + typical) / 2, squares.clip(0) + typical
    tolerance = 4 * EPS * (1 + np.sqrt(typical * (diagonal * beta**2).sum()))
    block = _Block(K, shift, diagonal, g, beta, lower, upper, float(tolerance), 1 / EPS / typical)

    free = np.flatnonzero((beta > lower) & (beta < upper))
    R, basis, rank = np.empty((size, size)), np.empty(size, np.intp), 0
    if free.size:
        unit = R.ravel()[: free.size**2].reshape(free.size, free.size)
        _gather(block, free, unit)
        _, order, rank, _ = lapack.dpstrf(unit.T, tol=_DEPENDENT, lower=True, overwrite_a=True)
        basis[:rank] = free[order[:rank] - 1]
        _spread(unit, np.sqrt(diagonal[basis[:rank]]), R)

    pivots, done, barred = 0, False, np.zeros(size, np.bool_)
    while not done and pivots < _PIVOTS_PER_ROW * size:
        rank, taken, done = _pivot(block, R, basis, rank, barred)
        pivots += taken
    return pivots


@compiled()
def _gather(block: _Block, rows: Array, unit: Array) -> None:
    """Fill the upper triangle of `unit` with H on these rows, scaled to a unit diagonal."""
    shift, inverse = np.empty(rows.size), np.empty(rows.size)
    for i in range(rows.size):
        shift[i], inverse[i] = block.shift[rows[i]], block.diagonal[rows[i]] ** -0.5
    for i in range(rows.size):
        row, unit[i, i] = block.K[rows[i]], 1.0
        for j in range(np.uintp(i + 1), np.uintp(rows.size)):
            unit[i, j] = (row[np.uintp(rows[j])] - shift[i] - shift[j]) * inverse[i] * inverse[j]


@compiled()
def _spread(unit: Array, lengths: Array, R: Array) -> None:
    """Undo that scaling in the factor, and move it into R, whose memory it shares."""
    line = np.empty(lengths.size)
    for i in range(lengths.size - 1, -1, -1):
        for j in range(np.uintp(i), np.uintp(lengths.size)):
            line[j] = unit[i, j] * lengths[j]
        for j in range(np.uintp(i), np.uintp(lengths.size)):
            R[i, j] = line[j]


@inner(fastmath={"reassoc", "contract"})
def _dot(a: Array, b: Array) -> float:
    total = 0.0
    for k in range(a.size):
        total += a[k] * b[k]
    return total


@inner(fastmath={"contract"})
def _subtract(target: Array, factor: float, source: Array) -> None:
    for k in range(target.size):
        target[k] -= factor * source[k]


@inner(fastmath={"contract"})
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


@inner()
def _advance(block: _Block, R: Array, basis: Array, z: Array, u: Array) -> int:
    """Follow the Newton step. Return the place in the basis of the variable that cut it, or −1."""
    beta, lower, upper, rank = block.beta, block.lower, block.upper, basis.size
    _subtract(z, _dot(u, z) / _dot(u, u), u)
    d, largest, total = np.empty(rank), rank - 1, 0.0
    for i in range(rank - 1, -1, -1):
        d[i] = (z[i] - _dot(R[i, i + 1 : rank], d[i + 1 :])) / R[i, i]
        largest, total = i if abs(d[i]) > abs(d[largest]) else largest, total + d[i]
    d[largest] -= total  # which is rounding
    length, blocking = 1.0, -1
    for i, k in enumerate(basis):
        room = (upper[k] if d[i] > 0 else lower[k]) - beta[k]
        if abs(room) < length * abs(d[i]):
            length, blocking = room / d[i], i
    for i, k in enumerate(basis):
        end = d[i] * np.inf if i == blocking else beta[k] + length * d[i]
        beta[k], z[i] = min(max(end, lower[k]), upper[k]), z[i] * (1 - length)
    return blocking


@inner()
def _join(block: _Block, R: Array, basis: Array, joining: int, sides: Array) -> None:
    """Compute z and u afresh, and give them and R a last entry for `joining`, unless that is −1."""
    rank, z, u, column = basis.size, sides[0], sides[1], sides[2]
    for i, k in enumerate(basis):
        z[i], u[i] = block.g[k], 1.0
        column[i] = block.K[joining, k] - block.shift[joining] - block.shift[k]
    for i in range(rank):
        for v in range(3):
            sides[v, i] /= R[i, i]
            _subtract(sides[v, i + 1 : rank], sides[v, i], R[i, i + 1 : rank])
    if joining >= 0:
        own, known = block.diagonal[joining], column[:rank]
        R[rank, rank] = np.sqrt(max(own - _dot(known, known), EPS * own))
        for i in range(rank):
            R[i, rank] = column[i]
        z[rank] = (block.g[joining] - _dot(known, z)) / R[rank, rank]
        u[rank] = (1 - _dot(known, u)) / R[rank, rank]


@inner()
def _worst_violator(block: _Block, basis: Array, barred: Array) -> int:
    """Take b from g, and return who should join the basis: anyone if it is empty, or else −1."""
    g, beta, skipped, b = block.g, block.beta, barred.copy(), 0.0
    for k in basis:
        skipped[k], b = True, b + g[k] / basis.size
    joining, worst = -1, block.tolerance if basis.size else -1.0
    for k in range(g.size):
        g[k] -= b
        movable = beta[k] < block.upper[k] if g[k] > 0 else beta[k] > block.lower[k]
        if not skipped[k] and (movable or basis.size == 0) and abs(g[k]) > worst:
            joining, worst = k, abs(g[k])
    return joining


@compiled()
def _pivot(
    block: _Block, R: Array, basis: Array, rank: int, barred: Array
) -> tuple[int, int, bool]:
    """Pivot for a while. Return the new rank, the pivots made and whether to stop."""
    beta, size = block.beta, basis.size
    sides, seen = np.empty((3, size)), beta.copy()  # `seen` is the β that g belongs to
    pivots, work = 0, 0
    joining: Any = np.intp(-1)  # for a bare −1, Numba would compile `_join` twice
    while True:
        _join(block, R, basis[:rank], joining, sides)
        if joining >= 0:
            basis[rank], rank = joining, rank + 1
        while rank > 1 and work < _WORK_PER_CALL:
            work += rank * rank
            blocking = _advance(block, R, basis[:rank], sides[0, :rank], sides[1, :rank])
            if blocking < 0:
                break
            # In exact arithmetic a violator moves inward, so if not, its violation is rounding.
            k = basis[blocking]
            barred[k] |= k == joining and beta[k] == seen[k]
            _remove(R, rank, blocking, sides[:2])
            for i in range(blocking, rank - 1):
                basis[i] = basis[i + 1]
            rank, pivots = rank - 1, pivots + 1

        for k in range(size):
            if not abs(beta[k]) < block.ceiling:
                return rank, pivots, True
            if beta[k] != seen[k]:
                _subtract(block.g, beta[k] - seen[k], block.K[k])
                seen[k], work = beta[k], work + size
        if work >= _WORK_PER_CALL or pivots > _PIVOTS_PER_ROW * size:
            return rank, pivots + 1, False
        joining = _worst_violator(block, basis[:rank], barred)
        if joining < 0:
            return rank, pivots, True
        pivots += 1

"""Compiled passes over the rows of a large X: inner products of columns, and a doubled gradient.

Dense rows are copied a tile at a time into *lines*, one for each column, so that every inner loop
runs along contiguous memory whatever the layout of X. The copy also shifts and weighs them.
"""

import numpy as np
import scipy.sparse as sp
from numba.extending import register_jitable

from convexml.arrays import Array, Matrix
from convexml.compiled import compiled, prefetch
from convexml.risk import doubled
from convexml.risk.doubled import Pair, accumulate, multiply

TILE = 256
"""The rows that are summed in registers before the total is touched."""

_PATCH, _ACROSS = 4, 3  # lines on each side of a patch: its sums and factors fill 16 registers
_BAND = 60  # lines that stay in cache while all later lines meet them
_DOUBLED_TILE = 64  # each of these rows has running sums of its own
_AHEAD = 8192  # bytes: memory delivers them while the rows before are transposed
_CACHE_LINE = 8

Three = tuple[float, float, float]

for _function in (doubled.add, doubled.halves, multiply, accumulate):
    register_jitable(_function)


def products(X: Matrix, y: Array, h: Array, centre: Array, rows: slice) -> Array:
    """Return the lower triangle of ZᵀHZ on these rows, with Z = [X y 1] − centre.

    The centre of a sparse X, and of the ones, must be 0.
    """
    side = centre.size + _PATCH - 1  # the last patches reach past the last line
    gram = np.zeros((side, side))
    if sp.issparse(X):
        _sparse_products(*_csr(X, rows), y[rows] - centre[-2], h[rows], centre.size - 2, gram)
    else:
        _dense_products(X, y, h, centre, rows.start, rows.stop, _lines(side, TILE), gram)
    return gram[: centre.size, : centre.size]


def doubled_sums(X: Matrix, y: Array, h: Array, theta: Array, low: Array, rows: slice) -> Pair:
    """Return [X 1 e]ᵀHe on these rows in doubled precision, where e = y − [X 1](θ + low)."""
    if sp.issparse(X):
        sums = np.zeros((2, theta.size + 1))
        _sparse_sums(*_csr(X, rows), y[rows], h[rows], -theta, -low, sums)
        return sums[0], sums[1]
    sums, lines = (
        np.zeros((2, theta.size + 1, _DOUBLED_TILE)),
        _lines(theta.size + 1, _DOUBLED_TILE),
    )
    _dense_sums(X, y, h, -theta, -low, rows.start, rows.stop, lines, sums)
    high, lost = doubled.total(sums[0])
    return high, lost + sums[1].sum(axis=1)


def _csr(X: Matrix, rows: slice) -> tuple[Array, Array, Array]:
    return X.data, X.indices, X.indptr[rows.start : rows.stop + 1]


def _lines(count: int, length: int) -> Array:
    """Return zero lines that begin on cache lines, padded so as not to share the cache's sets."""
    size = count * (length + _CACHE_LINE)
    memory = np.zeros(size + _CACHE_LINE)
    start = -memory.ctypes.data // memory.itemsize % _CACHE_LINE
    return memory[start : start + size].reshape(count, -1)


@compiled()
def _transpose(X: Array, first: int, centre: Array, scales: Array, lines: Array) -> None:
    """Fill the lines with as many rows of X − centre as there are scales, each times its own."""
    n, done = X.shape[1], 0
    if X.strides[0] > X.itemsize:
        done, size = scales.size - scales.size % _PATCH, _PATCH * X.strides[0]
        for i in range(0, done, _PATCH):
            ahead = np.intp(X.ctypes.data) + (first + i) * X.strides[0] + max(_AHEAD, size)
            for address in range(ahead, ahead + size, _CACHE_LINE * X.itemsize):
                prefetch(address)
            roots = scales[i], scales[i + 1], scales[i + 2], scales[i + 3]
            for j in range(n):
                middle = centre[j]
                for k in range(_PATCH):  # an unsigned index spares Numba its test for a negative
                    lines[j, np.uintp(i + k)] = (X[np.uintp(first + i + k), j] - middle) * roots[k]
    for j in range(n if done < scales.size else 0):
        middle = centre[j]
        for i in range(np.uintp(done), np.uintp(scales.size)):
            lines[j, i] = (X[np.uintp(first) + i, j] - middle) * scales[i]


@compiled()
def _dense_products(
    X: Array, y: Array, h: Array, centre: Array, start: int, stop: int, lines: Array, gram: Array
) -> None:
    n = X.shape[1]
    for first in range(start, stop, TILE):
        count, level = min(TILE, stop - first), centre[n]
        roots, targets, weights = lines[n + 1, :count], y[first:], h[first:]
        for i in range(count):
            roots[i] = np.sqrt(weights[i])
            lines[n, i] = (targets[i] - level) * roots[i]
        _transpose(X, first, centre, roots, lines)
        _add_products(lines, n + 2, count, gram)


@compiled(inline="always")
def _plus(sums: Three, x: float, z: Three) -> Three:
    return sums[0] + x * z[0], sums[1] + x * z[1], sums[2] + x * z[2]


@compiled(fastmath={"reassoc", "contract"})
def _add_products(Z: Array, size: int, count: int, gram: Array) -> None:
    """Add the inner products of `size` lines of Z to the lower triangle, a patch at a time."""
    for band in range(0, size, _BAND):
        for i in range(band, size, _PATCH):
            for j in range(band, min(i + _PATCH, band + _BAND, size), _ACROSS):
                a = b = c = d = (0.0, 0.0, 0.0)
                for k in range(count):
                    z = Z[j, k], Z[j + 1, k], Z[j + 2, k]
                    a, b = _plus(a, Z[i, k], z), _plus(b, Z[i + 1, k], z)
                    c, d = _plus(c, Z[i + 2, k], z), _plus(d, Z[i + 3, k], z)
                for k in range(_ACROSS):
                    gram[i, j + k] += a[k]
                    gram[i + 1, j + k] += b[k]
                    gram[i + 2, j + k] += c[k]
                    gram[i + 3, j + k] += d[k]


@compiled()
def _sparse_products(
    values: Array, columns: Array, starts: Array, y: Array, h: Array, n: int, gram: Array
) -> None:
    for i in range(y.size):
        start, weighted = np.uintp(starts[i]), h[i] * y[i]
        for k in range(start, np.uintp(starts[i + 1])):
            j, x = np.uintp(columns[k]), h[i] * values[k]
            for earlier in range(start, k + np.uintp(1)):
                gram[j, np.uintp(columns[earlier])] += x * values[earlier]
            gram[n, j] += x * y[i]
            gram[n + 1, j] += x
        gram[n, n] += weighted * y[i]
        gram[n + 1, n] += weighted
        gram[n + 1, n + 1] += h[i]


@compiled()
def _dense_sums(
    X: Array,
    y: Array,
    h: Array,
    v: Array,
    low: Array,
    start: int,
    stop: int,
    lines: Array,
    sums: Array,
) -> None:
    ones, residuals = lines[-2], lines[-1]
    ones[:] = 1
    origin, u, u_low = np.zeros(v.size), np.empty(_DOUBLED_TILE), np.empty(_DOUBLED_TILE)
    for first in range(start, stop, _DOUBLED_TILE):
        count = min(_DOUBLED_TILE, stop - first)
        _transpose(X, first, origin, ones[:count], lines)
        for i in range(count):
            u[i], u_low[i] = y[first + i], 0.0
        for j in range(v.size):
            line, factor = lines[j], (v[j], low[j])
            for i in range(count):
                u[i], u_low[i] = accumulate((u[i], u_low[i]), line[i], factor)
        weights = h[first:]
        for i in range(count):
            residuals[i], rest = doubled.add(u[i], u_low[i])
            u[i], u_low[i] = accumulate((0.0, 0.0), weights[i], (residuals[i], rest))
        for j in range(len(lines)):
            line, high, lost = lines[j], sums[0, j], sums[1, j]
            for i in range(count):
                high[i], lost[i] = accumulate((high[i], lost[i]), line[i], (u[i], u_low[i]))


@compiled()
def _sparse_sums(
    values: Array,
    columns: Array,
    starts: Array,
    y: Array,
    h: Array,
    v: Array,
    low: Array,
    sums: Array,
) -> None:
    high, lost = sums[0], sums[1]
    for i in range(y.size):
        residual = accumulate((y[i], 0.0), 1.0, (v[-1], low[-1]))
        for k in range(starts[i], starts[i + 1]):
            residual = accumulate(residual, values[k], (v[columns[k]], low[columns[k]]))
        residual = doubled.add(*residual)
        u = accumulate((0.0, 0.0), h[i], residual)
        for k in range(starts[i], starts[i + 1]):
            j = columns[k]
            high[j], lost[j] = accumulate((high[j], lost[j]), values[k], u)
        high[-2], lost[-2] = accumulate((high[-2], lost[-2]), 1.0, u)
        high[-1], lost[-1] = accumulate((high[-1], lost[-1]), residual[0], u)

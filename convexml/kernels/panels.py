"""Inner products of many rows z with many rows x, at the speed of the processor's multipliers.

A strip's worth of rows z is transposed into a *panel*, with one line for each feature. Then
x·z = Σₖ xₖ·(line k) for all those z at once, and a sparse x skips the lines where it is zero.
"""

from typing import Any, NamedTuple

import numpy as np

from convexml.arrays import Array
from convexml.compiled import compiled, inner
from convexml.kernels.strips import STRIP_BYTES, load, store, zeros

PATCH = 6
"""The rows x that share each load of a dense panel."""

_STREAMS = 8  # rows that are transposed together: few enough for the prefetcher to follow


class Rows(NamedTuple):
    """A matrix in CSR form. A dense one has its values row by row, and no indices."""

    values: Array
    indices: Array
    starts: Array
    features: int
    dense: bool


def aligned(lines: int, dtype: Any) -> Array:
    """Return a zero matrix with a strip to a line, none of which straddles cache lines."""
    memory = np.zeros((lines + 1) * STRIP_BYTES, np.uint8)
    start = -memory.ctypes.data % STRIP_BYTES
    strips: Array = memory[start : start + lines * STRIP_BYTES].reshape(lines, STRIP_BYTES)
    return np.asarray(strips.view(dtype))


@compiled(fastmath={"reassoc"})
def scale_rows(X: Rows, centre: Array, scale: float, u: Array, halves: Array) -> None:
    """Fill `u` with the values of scale·(x − centre), and `halves` with each ½‖u‖²."""
    for j in range(X.starts.size - 1):
        x, scaled = X.values[X.starts[j] : X.starts[j + 1]], u[X.starts[j] : X.starts[j + 1]]
        square = 0.0
        for k in range(x.size):
            value = (x[k] - centre[k] if X.dense else x[k]) * scale
            scaled[k] = value
            square += value * value
        halves[j] = square / 2


@compiled()
def pack_dense(Z: Rows, centre: Array, scale: float, panels: Array) -> None:
    """Fill `panels`, one below the other, with the rows scale·(z − centre)."""
    size, n, width = Z.starts.size - 1, Z.features, panels.shape[1]
    for first in range(0, size, _STREAMS):
        z, panel = Z.values[first * n :], panels[first // width * n :]
        lane, count = first % width, min(_STREAMS, size - first)
        for k in range(n):
            middle = centre[k]
            for i in range(_STREAMS):
                value = z[np.uintp(min(i, count - 1) * n + k)]
                panel[k, np.uintp(lane + i)] = (value - middle) * scale


@inner()
def pack_sparse(Z: Rows, first: int, count: int, scale: float, panel: Array, slots: Array) -> int:
    """Fill one panel with `count` scaled rows, and return how many of its lines they take.

    A feature gets a line when it is first met, noted in `slots`. Line 0 stays zero for the others.
    """
    lines = 1
    for lane in range(count):
        for k in range(np.uintp(Z.starts[first + lane]), np.uintp(Z.starts[first + lane + 1])):
            feature = np.uintp(Z.indices[k])
            if slots[feature] == 0:
                slots[feature] = lines
                store(panel, lines * panel.shape[1], zeros(panel))
                lines += 1
            panel[np.uintp(slots[feature]), lane] = Z.values[k] * scale
    return lines


@inner()
def dense_products(panel: Array, u: Array, first: int, count: int, tile: Array) -> None:
    """Fill the tile with the products of `count` rows of `u`, which is read a whole patch far."""
    n, width = panel.shape
    for j in range(0, count, PATCH):
        a = b = c = d = e = f = zeros(panel)
        patch = u[(first + j) * n :]
        for k in range(n):
            v = load(panel, k * width)
            a = a + v * patch[k]
            b = b + v * patch[np.uintp(k + n)]  # unsigned, or Numba tests for a negative index
            c = c + v * patch[np.uintp(k + 2 * n)]
            d = d + v * patch[np.uintp(k + 3 * n)]
            e = e + v * patch[np.uintp(k + 4 * n)]
            f = f + v * patch[np.uintp(k + 5 * n)]
        store(tile, j * width, a)
        store(tile, (j + 1) * width, b)
        store(tile, (j + 2) * width, c)
        store(tile, (j + 3) * width, d)
        store(tile, (j + 4) * width, e)
        store(tile, (j + 5) * width, f)


@inner()
def sparse_products(
    panel: Array, slots: Array, u: Array, X: Rows, first: int, count: int, tile: Array
) -> None:
    """Fill the tile with the products of `count` rows of X, whose values are `u`."""
    width = panel.shape[1]
    for j in range(count):
        total = zeros(panel)
        for k in range(np.uintp(X.starts[first + j]), np.uintp(X.starts[first + j + 1])):
            total = total + load(panel, slots[np.uintp(X.indices[k])] * width) * u[k]
        store(tile, j * width, total)

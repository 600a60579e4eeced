"""The two loops over rows, compiled. Each step costs only as much as its row has non-zeros."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from numba import types

from convexml.arrays import Array, Matrix
from convexml.compiled import compiled, inner, prefetch
from convexml.risk import Loss
from convexml.risk.losses import Elementwise
from convexml.risk.penalties import soft_threshold

_ENTRIES_IN_A_CALL = 2**24  # well under a second, after which Python can see Ctrl-C
_AHEAD, _LINE = 4, np.uint64(8)  # rows that are fetched early; numbers in a cache line
_QUARTERINGS = 500  # enough to bring any float64 step down to 1

_NUMBER, _FLAG, _STATE = types.float64, types.boolean, types.float64[::1]
_NUMBERS, _INDICES, _COLUMNS = (  # unsigned, so that no index is tested for a sign
    types.Array(kind, 1, "C", readonly=True) for kind in (_NUMBER, types.uint64, types.uint32)
)
_ELEMENTWISE = _NUMBER(_NUMBER, _NUMBER)
_ROWS = (types.FunctionType(_ELEMENTWISE), _NUMBERS, _COLUMNS, _INDICES, _INDICES, _NUMBERS)

_elementwise = cache(compiled(_ELEMENTWISE))
_soft_threshold = _elementwise(soft_threshold)


class Rows:
    """A CSR matrix and a loss, in the form that the loops take."""

    def __init__(self, X: Matrix, loss: Loss) -> None:
        columns, starts = X.indices.astype(np.uint32), X.indptr.astype(np.uint64)
        self._arguments = _elementwise(loss.slope), np.ascontiguousarray(X.data), columns, starts
        self._calls = 1 + X.nnz // _ENTRIES_IN_A_CALL

    def sweep(self, loop: Callable[..., None], order: Array, y: Array, *others: Any) -> None:
        """Run one of the loops below over the rows in this order."""
        for part in np.array_split(order.astype(np.uint64), self._calls):
            loop(*self._arguments, part, y, *others)


@inner(inline="always")
def _prefetch(array: Array, index: Any) -> None:
    """Start loading array[index] into the cache. In a random order, waiting is most of the time."""
    prefetch(np.intp(array.ctypes.data) + np.intp(index) * array.itemsize)


@compiled()
def _penalized(w: float, steps: int, shrink: float, threshold: float) -> float:
    """Return a coefficient after some steps on the penalty alone."""
    return float(_soft_threshold(w * shrink**steps, steps * threshold)) if steps and w else w


@compiled((*_ROWS, _NUMBERS, _NUMBER, _NUMBER, _FLAG, _STATE))
def descend(
    slope: Elementwise, values: Array, columns: Array, starts: Array, order: Array, y: Array,
    steps: Array, shrink: float, threshold: float, intercept: bool, theta: Array,
) -> None:  # fmt: skip
    """Take the textbook's step on each row, changing θ = (b, w) in place.

    A coefficient whose entry is 0 feels only the penalty, and catches up when it is next needed.
    """
    w = theta[1:]
    taken = np.zeros(w.size, np.int64)
    for t, i in enumerate(order):
        f = theta[0]
        for k in range(starts[i], starts[i + 1]):
            j = columns[k]
            w[j] = _penalized(w[j], t - taken[j], shrink, threshold)
            f += values[k] * w[j]
        move = steps[i] * slope(f, y[i])
        for k in range(starts[i], starts[i + 1]):
            j = columns[k]
            w[j], taken[j] = _soft_threshold(shrink * w[j] - move * values[k], threshold), t + 1
        if intercept:
            theta[0] -= move
    for j in range(w.size):
        w[j] = _penalized(w[j], order.size - taken[j], shrink, threshold)


@compiled((*_ROWS, _NUMBERS, _FLAG, _NUMBERS, _NUMBERS, _STATE, _STATE, _STATE))
def ascend(
    slope: Elementwise, values: Array, columns: Array, starts: Array, order: Array, y: Array,
    c: Array, is_hinge: bool, give: Array, l1: Array, a: Array, force: Array, v: Array,
) -> None:  # fmt: skip
    """Move each row's multiplier aᵢ to where aᵢ = −ℓ′(fᵢ), counting its own effect on fᵢ.

    The point is v = give∘soft_threshold(force, l1), and row i adds cᵢaᵢzᵢ to the force. So a change
    of δ in aᵢ moves fᵢ by at most qδ, with q = cᵢ Σⱼ giveⱼ zᵢⱼ². The last three arrays are changed.
    """
    for t, i in enumerate(order):
        if t + 2 * _AHEAD < order.size:
            later, soon = order[t + 2 * _AHEAD], starts[order[t + _AHEAD]]
            _prefetch(starts, later), _prefetch(y, later), _prefetch(c, later), _prefetch(a, later)
            _prefetch(values, soon), _prefetch(values, soon + _LINE), _prefetch(columns, soon)
        f = q = 0.0
        for k in range(starts[i], starts[i + 1]):
            f += values[k] * v[columns[k]]
            q += values[k] ** 2 * give[columns[k]]
        q *= c[i]
        if is_hinge:
            delta = y[i] * min(max(y[i] * a[i] + (1 - y[i] * f) / q, 0.0), 1.0) - a[i]
        else:
            # The δ that ignores q overshoots, so the root is bracketed: take a secant step to it.
            delta = wanted = -slope(f, y[i]) - a[i]
            for _ in range(_QUARTERINGS if wanted else 0):
                share = wanted / (wanted + slope(f + q * delta, y[i]) + a[i] + delta)
                if abs(share) >= 0.25:
                    delta *= min(abs(share), 1.0)
                    break
                delta /= 4
        if delta:
            a[i] += delta
            for k in range(starts[i], starts[i + 1]):
                j = columns[k]
                force[j] += c[i] * delta * values[k]
                v[j] = give[j] * _soft_threshold(force[j], l1[j])

"""The two loops over rows, compiled. Each step costs only as much as its row has non-zeros."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from numba import types

from convexml.arrays import Array, Matrix
from convexml.compiled import compiled
from convexml.risk import Loss
from convexml.risk.losses import Elementwise
from convexml.risk.penalties import soft_threshold

_ENTRIES_IN_A_CALL = 2**24  # well under a second, after which Python can see Ctrl-C
_QUARTERINGS = 500  # enough to bring any float64 step down to 1

_NUMBER, _FLAG, _STATE = types.float64, types.boolean, types.float64[::1]
_NUMBERS, _INDICES, _COLUMNS = (
    types.Array(kind, 1, "C", readonly=True) for kind in (_NUMBER, types.int64, types.uint32)
)
_ELEMENTWISE = _NUMBER(_NUMBER, _NUMBER)
_ROWS = (types.FunctionType(_ELEMENTWISE), _NUMBERS, _COLUMNS, _INDICES, _INDICES, _NUMBERS)

_elementwise = cache(compiled(_ELEMENTWISE))
_soft_threshold = _elementwise(soft_threshold)


class Rows:
    """A CSR matrix and a loss, in the form that the loops take."""

    def __init__(self, X: Matrix, loss: Loss) -> None:
        columns, starts = X.indices.astype(np.uint32), X.indptr.astype(np.int64)
        self._arguments = _elementwise(loss.slope), np.ascontiguousarray(X.data), columns, starts
        self._calls = 1 + X.nnz // _ENTRIES_IN_A_CALL

    def sweep(self, loop: Callable[..., None], order: Array, y: Array, *others: Any) -> None:
        """Run one of the loops below over the rows in this order."""
        for part in np.array_split(order.astype(np.int64, copy=False), self._calls):
            loop(*self._arguments, part, y, *others)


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
    for i in order:
        row = slice(starts[i], starts[i + 1])
        z, where = values[row], columns[row]
        f = q = 0.0
        for k in range(z.size):
            f += z[k] * v[where[k]]
            q += z[k] ** 2 * give[where[k]]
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
            for k in range(z.size):
                j = where[k]
                force[j] += c[i] * delta * z[k]
                v[j] = give[j] * _soft_threshold(force[j], l1[j])

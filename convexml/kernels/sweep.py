"""The compiled pass over a standard kernel's matrix, which never leaves the processor's cache.

1. A strip's worth of rows z forms a *panel*.
2. The panel is multiplied by a few dozen rows x, giving a *tile* of x·z.
3. Each strip of the tile is mapped to kernel values. Radial kernels use the exponent
   x·z − ½‖x‖² − ½‖z‖², and compute it again from differences wherever that cancels.
4. The strip is stored, or added to the scores with x's weights.

Every score is summed in one fixed order, so the result does not depend on the number of threads.
"""

from typing import Any, NamedTuple

import numpy as np

from convexml.arrays import Array
from convexml.compiled import compiled, inner
from convexml.kernels.geometry import CANCELLATION
from convexml.kernels.panels import (
    PATCH,
    Rows,
    aligned,
    dense_products,
    pack_sparse,
    sparse_products,
)
from convexml.kernels.strips import (
    STRIP_BYTES,
    all_below,
    at_least,
    load,
    power_of_two,
    rounded,
    square_root,
    store,
    zeros,
)

POLYNOMIAL, GAUSSIAN, LAPLACIAN = range(3)
_TILE = 8 * PATCH


class Profile(NamedTuple):
    """A kernel as a function of u = scale·(x − centre) and v = scale·(z − centre).

    It is (u·v + offset)^degree, 2^(−½‖u − v‖²) or 2^(−‖u − v‖/√2), less its constant if `shifted`.
    `series` holds the coefficients of (2ʳ − 1)/r, highest first, in the working precision.
    """

    kind: int
    scale: float
    degree: int
    offset: float
    shifted: bool
    series: tuple[Any, ...]


class Workspace(NamedTuple):
    """What one thread writes to as it sweeps."""

    panel: Array  # for a sparse Z, with the line of each feature in `slots`
    slots: Array
    tile: Array
    spare: Array  # two strips, to be read lane by lane
    sums: Array

    @classmethod
    def of(cls, Z: Rows, sums: int, dtype: Any) -> Workspace:
        lines = 0
        if not Z.dense:
            width = STRIP_BYTES // np.dtype(dtype).itemsize
            lines = 1 + min(Z.features, np.diff(Z.starts[::width], append=Z.starts[-1]).max())
        memory, slots = aligned(_TILE + 2 + sums + lines, dtype), np.zeros(Z.features, np.int32)
        tile, spare, rest = memory[:_TILE], memory[_TILE : _TILE + 2], memory[_TILE + 2 :]
        return cls(rest[sums:], slots, tile, spare, rest[:sums])


@inner()
def _exact_exponent(Z: Rows, i: int, X: Rows, j: int, scale: float) -> float:
    """Return −½‖u − v‖² from the differences of the original rows."""
    p, q, square = Z.starts[i], X.starts[j], 0.0
    while p < Z.starts[i + 1] or q < X.starts[j + 1]:
        in_z, in_x = p < Z.starts[i + 1], q < X.starts[j + 1]
        if in_z and in_x and not Z.dense:
            in_z, in_x = Z.indices[p] <= X.indices[q], X.indices[q] <= Z.indices[p]
        difference = ((Z.values[p] if in_z else 0.0) - (X.values[q] if in_x else 0.0)) * scale
        square += difference * difference
        p, q = p + in_z, q + in_x
    return -square / 2


@inner(forceinline=True)
def _exp2(t: Any, series: tuple[Any, ...], lowest: int, less: float) -> Any:
    """Return 2ᵗ − less, as 2ᵏ(2ʳ − 1) + (2ᵏ − less), which keeps the digits of 2ᵗ − 1."""
    t = at_least(t, lowest)
    k = rounded(t)
    r, power = t - k, power_of_two(k)
    quotient = r * series[0] + series[1]
    for coefficient in series[2:]:
        quotient = quotient * r + coefficient
    return power * (quotient * r) + (power - less)


@inner(forceinline=True)
def _power(t: Any, degree: int, offset: float, shifted: bool) -> Any:
    """Return (t + c)ᵈ, less cᵈ if shifted, by the recurrence of `Polynomial`."""
    value, constant = t, offset
    for _ in range(1, degree):
        value = value * (t + offset) + t * constant
        constant *= offset
    return value if shifted else value + constant


@compiled()
def sweep(
    Z: Rows,
    panels: Array,
    start: int,
    stop: int,
    X: Rows,
    u: Array,
    halves: Array,
    profile: Profile,
    B: Rows,
    out: Array,
    workspace: Workspace,
) -> None:
    """Fill out[:, start:stop] with BᵀK(X, Z), or with K(X, Z) itself if B has no rows.

    `panels` holds a dense Z, and `u` and `halves` hold X, as the `panels` module prepares them.
    """
    width, size, weighted = panels.shape[1], X.starts.size - 1, B.starts.size > 1
    n, (scratch, slots, tile, spare, sums) = Z.features, workspace
    kind, series, less = profile.kind, profile.series, 1.0 if profile.shifted else 0.0
    lowest = -127 if u.itemsize == 4 else -1023
    # The Gaussian is smooth at 0, so there it needs the exponent only to absolute precision.
    slack = 1.0 if kind == GAUSSIAN else 0.0

    for first in range(start, stop, width):
        lanes, own = min(width, stop - first), zeros(u)
        if Z.dense:
            panel = panels[first // width * n : (first // width + 1) * n]
        else:
            panel = scratch[: pack_sparse(Z, first, lanes, profile.scale, scratch, slots)]
        for line in range(len(panel)):
            v = load(panel, line * width)
            own = own + v * v * 0.5
        for top in range(0, size, _TILE):
            count = min(_TILE, size - top)
            if Z.dense:
                dense_products(panel, u, top, count, tile)
            else:
                sparse_products(panel, slots, u, X, top, count, tile)
            lengths_x, starts = halves[top:], B.starts[top:]
            for j in range(count):
                t = load(tile, j * width)
                if kind == POLYNOMIAL:
                    value = _power(t, profile.degree, profile.offset, profile.shifted)
                else:
                    lengths = own + lengths_x[j]
                    t, trusted = t - lengths, slack - lengths * CANCELLATION
                    if not all_below(t, trusted):
                        store(spare, 0, t)
                        store(spare, width, trusted)
                        for i in range(lanes):
                            if not spare[0, i] < spare[1, i]:
                                spare[0, i] = _exact_exponent(
                                    Z, first + i, X, top + j, profile.scale
                                )
                        t = load(spare, 0)
                    if kind == LAPLACIAN:
                        t = 0.0 - square_root(0.0 - t)
                    value = _exp2(t, series, lowest, less)
                if weighted:
                    for k in range(np.uintp(starts[j]), np.uintp(starts[j + 1])):
                        at = B.indices[k] * width
                        store(sums, at, load(sums, at) + value * B.values[k])
                elif lanes == width:
                    store(out, (top + j) * out.shape[1] + first, value)
                else:
                    store(spare, 0, value)
                    for i in range(lanes):
                        out[top + j, first + i] = spare[0, i]
        for line in range(len(sums)):
            for i in range(lanes):
                out[line, first + i] = sums[line, i]
            store(sums, line * width, zeros(u))
        if not Z.dense:
            for k in range(Z.starts[first], Z.starts[first + lanes]):
                slots[Z.indices[k]] = 0

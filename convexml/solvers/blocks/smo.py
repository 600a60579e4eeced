"""Sequential minimal optimization of one block, in float32 (Fan, Chen and Lin, 2005).

    maximize  g·d − ½dᵀKd   subject to  Σd = 0,  lower ≤ β + d ≤ upper

Each step raises the βᵢ with the largest gradient, and lowers the βⱼ that then gains most, which is
(gᵢ − gⱼ)² / (Kᵢᵢ + Kⱼⱼ − 2Kᵢⱼ).

A search for the largest number and its place does not vectorize, but one for the largest integer
does. So each candidate becomes a key: the leading bits of a non-negative float, then its index.
"""

import numpy as np

from convexml.arrays import Array
from convexml.compiled import compiled, inner

INDEX_BITS = 12
_INDEX = 2**INDEX_BITS - 1
_FLAT = 1e-7  # of the typical curvature: what float32 cannot tell from 0


@inner(forceinline=True)
def _key(value: float, index: int) -> np.int32:
    return np.int32((np.float32(value).view(np.int32) & ~_INDEX) | index)


@compiled(fastmath={"contract", "arcp"})
def smo(
    K: Array, gradient: Array, beta: Array, lower: Array, upper: Array, target: float, steps: int
) -> int:
    """Change `beta` until no gᵢ − gⱼ exceeds `target`, and return the steps taken.

    `gradient` must be near 0 on the free variables, so that float32 holds its differences.
    """
    size, zero, infinity = beta.size, np.float32(0), np.float32(np.inf)
    g, diagonal = np.empty(size, np.float32), np.empty(size, np.float32)
    no_rise, no_fall = np.empty(size, np.float32), np.empty(size, np.float32)
    spread = 0.0
    for k in range(size):
        g[k], diagonal[k] = gradient[k], K[k, k]
        no_rise[k] = zero if beta[k] < upper[k] else infinity
        no_fall[k] = zero if beta[k] > lower[k] else infinity
        spread += abs(K[0, 0] + K[k, k] - 2 * K[0, k]) / size
    flat = np.float32(max(_FLAT * spread, 1e-30))

    i, j, move, floor = 0, 0, zero, infinity
    for k in range(size):
        floor = min(floor, g[k] + no_fall[k])
    for step in range(steps):
        row_i, row_j, best = K[i], K[j], np.int32(0)
        for k in range(size):
            g[k] -= move * (row_i[k] - row_j[k])
            best = max(best, _key(g[k] - no_rise[k] - floor, k))
        i = best & _INDEX

        row_i, top, own = K[i], g[i] - no_rise[i], diagonal[i]
        best, widest = np.int32(0), np.int32(0)
        for k in range(size):
            slope = top - g[k] - no_fall[k]
            curvature = own + diagonal[k] - (row_i[k] + row_i[k])
            best = max(
                best, _key(slope * abs(slope) / (curvature if curvature > flat else flat), k)
            )
            widest = max(widest, _key(slope, k))
        j, violation = best & _INDEX, top - g[widest & _INDEX] - no_fall[widest & _INDEX]
        if not (violation > target and best > _INDEX):
            return step
        floor = top - np.float32(2) * violation

        rise, fall = upper[i] - beta[i], beta[j] - lower[j]
        length = min((top - g[j]) / max(own + diagonal[j] - 2 * row_i[j], flat), rise, fall)
        beta[i] = upper[i] if length == rise else beta[i] + length
        beta[j] = lower[j] if length == fall else beta[j] - length
        for k in (i, j):
            no_rise[k] = zero if beta[k] < upper[k] else infinity
            no_fall[k] = zero if beta[k] > lower[k] else infinity
        move = np.float32(length)
    return steps

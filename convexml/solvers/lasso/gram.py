"""The lasso on its Gram matrix: coordinate descent finds the signs, and Newton's method the values.

With S the centred Gram matrix, the force on w is r = Xᵀu = c − Sw. A sweep moves each wⱼ in turn to
its best value, soft(Sⱼⱼwⱼ + rⱼ, λ)/Sⱼⱼ. While the signs hold the objective is a quadratic, so one
linear solve on the support ends at the optimum. Should that carry a coefficient through 0, the step
stops there, the coefficient leaves the support and its factor, and the rest go on. No row is read.
"""

import numpy as np
from scipy.linalg import lapack

from convexml.arrays import EPS, Array
from convexml.compiled import compiled
from convexml.risk import L1
from convexml.risk.moments import Moments
from convexml.risk.penalties import soft_threshold

_ROUNDS = 300
_ROUNDING = 4 * EPS  # of the terms of a force
_DAMPING = 16 * EPS  # of the diagonal, for each column: keeps dependent columns factorable
_SWEEPS = 8  # cost as much as the calls of a Newton step do
_COLUMNS_A_SWEEP = 16  # a factorization costs one more sweep for so many columns of the support
_MOST_WORK = 2**30  # in one compiled call, so that Ctrl-C is seen

_shrunk = compiled()(soft_threshold)


def minimize(moments: Moments, penalty: L1, w: Array, r: Array | None = None) -> tuple[Array, int]:
    """Return the optimum, from w and the force on it, and the number of sweeps."""
    S, lengths = moments.scatter[:-1, :-1], moments.spreads[:-2]
    origin, r0 = (np.zeros(w.size), moments.scatter[-1, :-1]) if r is None else (w, r)
    w, sweeps = w.copy(), 0
    for _ in range(_ROUNDS):
        r = r0 - S @ (w - origin)
        noise = _ROUNDING * lengths * (lengths @ abs(w) + moments.spreads[-2])
        if sweeps and not (abs(r - penalty.subgradient(w, r)) > noise).any():
            break
        worth = _SWEEPS + int(np.count_nonzero(w)) // _COLUMNS_A_SWEEP
        limit = min(worth, 1 + _MOST_WORK // S.size)
        sweeps += _sweep(moments.scatter, penalty.lam, noise, limit, w, r)
        support = np.flatnonzero(w)
        if support.size:
            block = S.take(support, 0).take(support, 1)
            w[support] = _newton(block, lengths[support], penalty, w[support], r[support])
    # Where |rⱼ| = λ with wⱼ = 0, rounding alone may have moved wⱼ.
    return np.where(abs(w) * S.diagonal() > noise, w, 0.0), sweeps


@compiled()
def _sweep(S: Array, lam: float, noise: Array, limit: int, w: Array, r: Array) -> int:
    """Update w and r until a sweep changes no sign, and return the number of sweeps."""
    for count in range(1, limit + 1):
        is_settled = True
        for j in range(w.size):
            line = S[j]
            if line[j] > 0 and (w[j] != 0 or abs(r[j]) > lam + noise[j]):
                best = _shrunk(line[j] * w[j] + r[j], lam) / line[j]
                is_settled &= best * w[j] > 0
                change, w[j] = best - w[j], best
                for k in range(w.size):
                    r[k] -= change * line[k]
        if is_settled:
            return count
    return limit


def _newton(S: Array, lengths: Array, penalty: L1, w: Array, r: Array) -> Array:
    """Return the best point with the signs of w, less any that reach 0 on the way. S is spent."""
    S[np.diag_indices_from(S)] += _DAMPING * w.size * lengths**2
    lower, failed = lapack.dpotrf(S.T, lower=True, overwrite_a=True, clean=False)
    force = r - penalty.subgradient(w, r)
    while not failed:
        step = lapack.dpotrs(lower, force, lower=True)[0]
        crossings = np.where(step * w < 0, -w / step, np.inf)
        first = int(crossings.argmin())
        if not crossings[first] <= 1:
            return np.asarray(w + step)
        w, force = w + crossings[first] * step, (1 - crossings[first]) * force
        w[first] = force[first] = 0
        _remove(lower.T, first)
    return w


@compiled()
def _remove(R: Array, j: int) -> None:
    """Make the triangle R the factor of RᵀR with row and column j those of the identity."""
    spare = R[j].copy()
    R[j], R[:, j], R[j, j] = 0.0, 0.0, 1.0
    for i in range(j + 1, len(R)):  # Givens rotations fold what row j held into the later rows
        line, length = R[i], np.sqrt(R[i, i] ** 2 + spare[i] ** 2)
        c, s = line[i] / length, spare[i] / length
        for k in range(np.uintp(i), np.uintp(len(R))):
            line[k], spare[k] = c * line[k] + s * spare[k], c * spare[k] - s * line[k]

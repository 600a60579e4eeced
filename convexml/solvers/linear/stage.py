"""One stage of the augmented Lagrangian: Newton's method on a hinge with its kink rounded off.

The objective is piecewise quadratic, so a whole step that stays in one piece ends the stage.
z = α₀ + σr is updated rather than recomputed, which would magnify the rounding of r by σ.
"""

import numpy as np

from convexml.arrays import Array
from convexml.compiled import compiled
from convexml.solvers.linear.equation import Equation
from convexml.solvers.linear.iterate import Iterate

_STEPS = 50  # a stage that needs more is followed by another with the same σ
_SLIGHT = 0.1  # of what the stage has gained in the dual: a Newton step worth less is its last
_LEVEL = 0.01  # of the slope at the start of a line
_TRIALS = 60


def stage(
    start: Iterate, sigma: float, *, is_exact: bool, limit: float
) -> tuple[Iterate, int, bool]:
    """Balance the rows near the margin, and again with more if others have crossed it.

    Return the new point, the Newton steps taken, and whether they were enough.
    """
    point, steps, padding, m = start, 0, 1, start.alpha.size
    index = start.nearest(1) if 2 * start.count(1) <= m else np.arange(m)
    while True:
        allowed = min(_STEPS, limit - steps)
        theta, alpha, taken = _balance(point.narrowed(index), sigma, is_exact, allowed)
        end, steps = start.widened(index, theta, alpha), steps + taken
        if index.size == m or end.gap < start.gap / 2 or steps >= limit:
            return end, steps, taken < allowed
        has_crossed = end.distance == 0
        has_crossed[index] = False
        if (crossed := np.flatnonzero(has_crossed)).size == 0:
            return end, steps, taken < allowed
        # The rows that crossed first would have held back the others.
        before, padding = point.shortfall[crossed], 2 * padding + 1
        first = crossed[np.argsort(abs(before / (before - end.shortfall[crossed])))[: index.size]]
        index = np.unique(np.concatenate([index, first, start.nearest(padding)]))
        index = index if 2 * index.size <= m else np.arange(m)
        if end.gap < 10 * start.gap:
            point = Iterate(start.part, end.theta, start.alpha, end.shortfall)


def _balance(
    start: Iterate, sigma: float, is_exact: bool, limit: float
) -> tuple[Array, Array, int]:
    """Return the θ at which the pulls α = clip(α₀ + σr) balance, that α, and the steps taken."""
    part, theta, stiffness = start.part, start.theta, sigma * start.part.weights
    equation, z = Equation(part.rows, stiffness), stiffness * start.shortfall
    z += start.alpha
    alpha, steps, previous = np.minimum(np.maximum(z, 0), part.upper), 0, np.inf
    is_free = alpha == z
    while steps < limit:
        steps += 1
        force = part.force(theta, alpha)
        d, is_solved = equation.solve(is_free, force)
        gain, bend = float(force @ d), float(d[:-1] @ d[:-1])
        if not gain > 0:
            break
        rise = part.rows.times(d)
        rise *= part.y
        t = _search(z, alpha, rise, stiffness, part.upper, gain, bend)
        changed, gained = _advance(z, alpha, is_free, t, rise, stiffness, part.upper, start.alpha)
        theta = theta + t * d
        if not is_exact and gain <= _SLIGHT * gained:
            break
        if not changed and ((is_solved and t == 1) or gain > previous / 4):
            break
        previous = gain
    return theta, alpha, steps


@compiled(fastmath={"reassoc", "nsz"})
def _search(
    z: Array, alpha: Array, rise: Array, sigma: Array, upper: Array, gain: float, bend: float
) -> float:
    """Return the distance t to the lowest point on a line.

    The margins rise by t·rise. The objective's slope is −gain at 0, and the penalty adds t·bend.
    """
    low, high, t = 0.0, np.inf, 1.0
    for _ in range(_TRIALS):
        slope, curvature = t * bend - gain, bend
        for i in range(z.size):
            moved = z[i] - t * sigma[i] * rise[i]
            pull = min(max(moved, 0.0), upper[i])
            slope -= (pull - alpha[i]) * rise[i]
            curvature += (pull == moved) * sigma[i] * rise[i] ** 2
        if abs(slope) <= _LEVEL * gain:
            return t
        low, high = (t, high) if slope < 0 else (low, t)
        guess = t - slope / curvature
        t = guess if low < guess < high else min((low + high) / 2, 4 * t)
    return low


@compiled(fastmath={"reassoc", "nsz"})
def _advance(
    z: Array,
    alpha: Array,
    is_free: Array,
    t: float,
    rise: Array,
    sigma: Array,
    upper: Array,
    first: Array,
) -> tuple[int, float]:
    """Move z and α by t. Return how many rows were freed or clipped, and Σ(α − α₀)²/σ."""
    changed, gained = 0, 0.0
    for i in range(z.size):
        z[i] -= t * sigma[i] * rise[i]
        alpha[i] = min(max(z[i], 0.0), upper[i])
        changed += is_free[i] != (alpha[i] == z[i])
        is_free[i] = alpha[i] == z[i]
        gained += (alpha[i] - first[i]) ** 2 / sigma[i]
    return changed, gained

"""One stage of the augmented Lagrangian: Newton's method on a hinge with its kink rounded off.

The objective is piecewise quadratic, so a whole step that stays in one piece ends the stage.
z = α₀ + σr is updated rather than recomputed, which would magnify the rounding of r by σ.
"""

import numpy as np

from convexml.arrays import Array
from convexml.compiled import compiled
from convexml.solvers.linear.equation import Equation
from convexml.solvers.linear.iterate import Iterate
from convexml.solvers.linear.narrowed import Narrowed

_SLIGHT = 0.1  # of what the stage has gained in the dual: a Newton step worth less is its last
_LEVEL = 0.01  # of the slope at the start of a line
_TRIALS = 60


def balance(part: Narrowed, sigma: Array, *, is_exact: bool, limit: float) -> tuple[Iterate, int]:
    """Return the point at which the pulls clip(α₀ + σr) balance, and the steps taken."""
    theta, equation = part.point.theta, Equation(part.rows, sigma)
    z = part.alpha + sigma * part.shortfall
    alpha, steps, previous = z.clip(0, part.upper), 0, np.inf
    is_free = alpha == z
    while steps < limit:
        steps += 1
        force = part.force(theta, alpha)
        d, is_solved = equation.solve(is_free, force)
        gain, bend = float(force @ d), float(d[:-1] @ d[:-1])
        if not gain > 0:
            break
        t = _advance(z, alpha, part.y * part.rows.times(d), sigma, part.upper, gain, bend)
        theta, was_free, is_free = theta + t * d, is_free, alpha == z
        if not is_exact and gain <= _SLIGHT * ((alpha - part.alpha) ** 2 / sigma).sum():
            break
        if (was_free == is_free).all() and ((is_solved and t == 1) or gain > previous / 4):
            break
        previous = gain
    return part.widened(theta, alpha), steps


@compiled(fastmath={"reassoc", "nsz"})
def _advance(
    z: Array, alpha: Array, rise: Array, sigma: Array, upper: Array, gain: float, bend: float
) -> float:
    """Move z and α to the lowest point on a line, and return its distance t.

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
            break
        low, high = (t, high) if slope < 0 else (low, t)
        guess = t - slope / curvature
        t = guess if low < guess < high else min((low + high) / 2, 4 * t)
    else:
        t = low
    for i in range(z.size):
        z[i] -= t * sigma[i] * rise[i]
        alpha[i] = min(max(z[i], 0.0), upper[i])
    return t

"""Lower bounds on the optimum: any multipliers are repaired until the dual accepts them.

Weak duality then gives D ≤ optimum, whatever solver the multipliers came from.
"""

from dataclasses import dataclass

import numpy as np

from convexml.arrays import EPS, Array, runs
from convexml.risk.curvature import Curvature, is_factorable
from convexml.risk.losses import SQUARED
from convexml.risk.model import Risk, Sides, Solution
from convexml.risk.penalties import soft_threshold
from convexml.risk.precise import force_and_loss

ROUNDING = 256 * EPS
"""A sum counts as zero when it is this small beside its terms. The bound is then exact for data
that differ from the user's by as little, and what the remainder could be worth is taken off it."""

_STABLE = 0.01  # the relative error of a factor up to which it measures a gap
_PLAIN = 1e3  # up to this condition number, a force at rounding level asks for a step at that level


@dataclass(frozen=True)
class DualPoint:
    """Multipliers within their own limits, with their forces r on w and r_b on b."""

    u: Array
    nu: Array | None
    r: Array
    r_b: float


def repaired(risk: Risk, u: Array, nu: Array | None) -> DualPoint:
    """Clip the multipliers to their limits, and balance them so that no force is left on b."""
    sides, wanted = risk.sides, 0.0
    if sides is not None and nu is not None:
        nu = np.where(sides.is_equality, nu, np.maximum(nu, 0))
        wanted = float(nu @ sides.a)
    if risk.loss.limit is not None:
        u = _clipped(risk, u)
    excess = float(u.sum() - wanted) if risk.design.intercept else 0.0
    if abs(excess) > ROUNDING * (sum(abs(u[rows]).sum() for rows in runs(u.size)) + abs(wanted)):
        # Shrinking the heavier class keeps a margin loss's multipliers within their limits.
        room = risk.c if risk.loss.limit is None else u * (u > 0 if excess > 0 else u < 0)
        space = room.sum()
        if risk.loss.limit is not None and abs(excess) >= abs(space):
            u, nu = 0 * u, None
        else:
            u = u - excess / space * room
    return DualPoint(u, nu, *risk.pull(u, nu))


def _clipped(risk: Risk, u: Array) -> Array:
    """Return u with each α = y·u within its limits: u itself, if they all are."""
    alphas = ((risk.y[rows] * u[rows], risk.upper[rows]) for rows in runs(u.size))
    if all(alpha.min() >= 0 and (alpha <= upper).all() for alpha, upper in alphas):
        return u
    return np.asarray(risk.y * np.clip(risk.y * u, 0, risk.upper))


def dual_value(risk: Risk, point: DualPoint, b: float) -> float:
    """Return D, with the multipliers scaled down until the penalty's conjugate is finite."""
    t = risk.penalty.reach(point.r)
    u = point.u if t == 1 else t * point.u
    value = risk.total(lambda rows: risk.loss.dual(u[rows] / risk.c[rows], risk.y[rows]))
    if risk.sides is not None and point.nu is not None:
        value -= t * float(point.nu @ risk.sides.h)
    return value - risk.penalty.conjugate(point.r) - t * abs(b * point.r_b)


def sharpened_value(risk: Risk, solution: Solution, f: Array, point: DualPoint) -> float:
    """Return a bound that stays tight when the penalty is absent, or slight beside the data.

    The force r should equal the penalty's gradient, and D charges ‖difference‖²/2λ. A Newton step
    moves u so as to cancel the difference, and what is left of it counts as zero if it is rounding.
    """
    penalty, w = risk.penalty, solution.w
    curvature = None if risk.loss.curvature is None else risk.curvature(f)
    rounding = ROUNDING * _terms(risk, f, curvature, point)
    rounding[rounding == np.inf] = 0  # an overflow excuses nothing
    if risk.sides is not None and point.nu is not None:
        point = _without_noise(risk, risk.sides, point, point.nu, rounding)
    if curvature is not None:
        point = _after_newton_step(risk, w, curvature, point, rounding)
    wanted = penalty.subgradient(w, point.r)
    r = wanted + soft_threshold(point.r - wanted, rounding)
    value = dual_value(risk, DualPoint(point.u, point.nu, r, point.r_b), solution.b)
    return value - abs(float(w @ (point.r - r)))


def precise_bracket(risk: Risk, solution: Solution) -> tuple[float, float] | None:
    """Return P and a bound for a smooth squared loss whose scores cancel, or None for any other.

    A quadratic exceeds its minimum by ½gᵀH⁻¹g. Here g is exact to doubled precision, and H comes
    from a backward stable factor, whose error a factor of 2 covers.
    """
    if risk.loss is not SQUARED or not risk.is_smooth or risk.has_kernel or risk.C != 1:
        return None
    m, n = risk.features.X.shape
    if n > m or not is_factorable((m, n)):
        return None
    factor = risk.features.curvature.factor(risk.penalty.lam)
    is_regular = len(factor.root) >= np.count_nonzero(risk.features.lengths)
    if not (is_regular and factor.condition > _PLAIN and factor.error <= _STABLE):
        return None
    force, loss = force_and_loss(risk, np.append(solution.w, solution.b), np.zeros(n + 1))
    whitened, primal = factor.whitened(force[:-1], force[-1]), loss + risk.penalty.value(solution.w)
    return primal, primal - float(whitened @ whitened + force[-1] ** 2 / factor.total)


def _terms(risk: Risk, f: Array, curvature: Curvature | None, point: DualPoint) -> Array:
    """Bound the sum of the sizes of each force's terms, by Cauchy–Schwarz."""
    square = 0.0
    for rows in runs(f.size):
        sizes = abs(point.u[rows])
        if curvature is not None:
            sizes += curvature.h[rows] * abs(f[rows])  # u carries the rounding of f
        square += sizes @ (sizes / risk.design.s[rows])
    terms: Array = risk.features.lengths * np.sqrt(square)
    if risk.sides is not None and point.nu is not None:
        terms += abs(point.nu) @ abs(risk.sides.A)
    return terms


def _without_noise(
    risk: Risk, sides: Sides, point: DualPoint, nu: Array, rounding: Array
) -> DualPoint:
    """Zero each ν whose force is rounding. On a column of zeros nothing else could balance it."""
    resolved = np.divide(risk.features.lengths > 0, rounding, out=0 * rounding, where=rounding > 0)
    shares = abs(nu) * (abs(sides.A) @ resolved)
    is_noise = (shares > 0) & (shares <= 1)
    return repaired(risk, point.u, np.where(is_noise, 0, nu)) if is_noise.any() else point


def _after_newton_step(
    risk: Risk, w: Array, curvature: Curvature, point: DualPoint, rounding: Array
) -> DualPoint:
    free = np.flatnonzero(risk.penalty.smooth_at(w))
    m = point.u.size
    if free.size == 0 or not is_factorable((m, free.size)):
        return point
    if free.size < w.size:
        curvature = Curvature(curvature.X[:, free], curvature.h, curvature.intercept)
    lam = risk.penalty.curvature if free.size <= m else 0.0  # a wide Hessian is never formed
    factor, target = curvature.factor(lam), risk.penalty.subgradient(w, point.r)[free]
    is_balanced = (abs(point.r[free] - target) <= rounding[free]).all()
    if is_balanced and factor.condition <= _PLAIN:
        return point
    for _ in range(1 if factor.error < ROUNDING else 3):
        dw, db = factor.solve(point.r[free] - target, point.r_b)
        point = repaired(risk, point.u - curvature.h * (curvature.X @ dw + db), point.nu)
        target = target + lam * dw
    return point

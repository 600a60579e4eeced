"""Take a solver's rough answer to a QP to rounding level, by finding its active set.

Given the active set, the optimum solves one linear system (`_polish`). Where the solver's guess at
that set is wrong, the proximal method of multipliers corrects it (`_proximal_step`; Rockafellar,
1976). That method descends a convex function, so it converges from any start, and its proximal
terms keep duplicate rows and flat directions from making a system singular.
"""

from dataclasses import dataclass

import numpy as np

from convexml.arrays import EPS, Array
from convexml.backend.qp import QP
from convexml.backend.saddle import saddle_solver

ROUNDING = 100 * EPS  # a relative KKT error that sums of a few hundred terms can reach
_WEIGHTS = (*np.logspace(-2, -14, 13), 1e-14)  # of the proximal terms, one for each step
_GENTLE_WEIGHTS = (1.0, 0.1)  # come first where thousands of rows may have to change side
_POLISH_WEIGHT = 1e-11  # small enough that each correction gains several digits
_CORRECTIONS = 8
_NEWTON_STEPS = 200  # of one proximal step; the next one goes on from where it stopped
_TRIES = 3  # unfinished proximal steps; more are seen only where rounding decides the active set


@dataclass(frozen=True)
class Point:
    """A primal-dual point of a QP, with its relative KKT error."""

    x: Array
    y: Array
    error: float


def refine(
    qp: QP, x: Array, y: Array, max_steps: int | None = None, *, patience: int | None = None
) -> tuple[Point, int]:
    """Return the best point reached from (x, y), and the number of Newton steps taken.

    Inactive rows get a multiplier of exactly 0, and variables on a bound get exactly that bound.
    With `patience`, the first proximal step that needs that many Newton steps is the last.
    """
    y = np.where(qp.is_equality | (y > np.maximum(-qp.excess(x), 0)), y, 0)
    best, steps = Point(x, y, qp.error(x, y)), 0
    most, tries = (patience, 1) if patience else (_NEWTON_STEPS, _TRIES)
    for weight in (_GENTLE_WEIGHTS if qp.bordered else ()) + _WEIGHTS:
        # ε multiplies x where multipliers are summed, and δ multiplies y where x is summed.
        least_x, least_y = qp.least_sizes(x)
        units = np.clip(_size(y, least_y) / _size(x, least_x), 1e-30, 1e30)
        small = min(weight, _POLISH_WEIGHT)
        budget = most if max_steps is None else min(most, max_steps - steps)
        try:
            polished = _polish(qp, x, y, epsilon=small * units, delta=small / units)
            best = min(polished, best, key=lambda point: point.error)
            if best.error <= ROUNDING or budget <= 0 or tries == 0:
                break
            x, y, taken = _proximal_step(
                qp,
                x,
                y,
                epsilon=weight**1.5 * units + small * units,
                delta=weight / units,
                budget=budget,
            )
        except np.linalg.LinAlgError:
            break
        steps += taken
        tries -= taken == most
        best = min(best, Point(x, y, qp.error(x, y)), key=lambda point: point.error)
    return _without_ties(qp, best), steps


def _size(vector: Array, least: float = 0.0) -> float:
    return float(abs(vector).max(initial=least)) or 1.0


def _polish(qp: QP, x: Array, y: Array, *, epsilon: float, delta: float) -> Point:
    """Solve the KKT equations with the rows that have a multiplier held as equalities."""
    active = qp.is_equality | (y > 0)
    solve = saddle_solver(qp, active, epsilon, delta)
    previous, (least_x, least_y) = np.inf, qp.least_sizes(x)
    for _ in range(_CORRECTIONS):
        dx, dy = solve(-qp.gradient(x, y), -qp.excess(x))
        x, y = x + dx, y + dy
        change = abs(dx).max() / _size(x, least_x) + abs(dy).max(initial=0) / _size(y, least_y)
        if change <= ROUNDING or change > previous / 2:
            break
        previous = change
    on_bound = (active & qp.is_bound)[qp.A.row]
    x[qp.A.col[on_bound]] = qp.b[qp.A.row[on_bound]] / qp.A.data[on_bound] + 0.0  # never −0
    y = np.where(qp.is_equality, y, np.maximum(y, 0))
    return Point(x, y, qp.error(x, y))


def _proximal_step(
    qp: QP, centre: Array, y: Array, *, epsilon: float, delta: float, budget: int
) -> tuple[Array, Array, int]:
    """Minimize ½xᵀPx + qᵀx + ε/2‖x − centre‖² + δ/2‖z₊‖², where z = y + (Ax − b)/δ.

    z₊ is z with negative entries of inequalities set to 0; at the minimum it is the new y. The
    function is piecewise quadratic, so Newton's method ends once a full step stays in one piece.
    z is updated rather than recomputed, which would magnify rounding by 1/δ.
    """
    P, A = qp.operators
    x, z = centre, y + qp.excess(centre) / delta
    active = qp.is_equality | (z > 0)
    steps = 0
    while steps < budget:
        steps += 1
        gradient = qp.gradient(x, z * active) + epsilon * (x - centre)
        dx, dy = saddle_solver(qp, active, epsilon, delta)(-gradient, np.zeros(z.size))
        dz = np.where(active, dy, A @ dx / delta)
        curvature = max(float(dx @ (P @ dx)), 0) + epsilon * float(dx @ dx)
        length, crossed = _line_search(z, dz, active, qp.is_equality, curvature / delta)
        x, z = x + length * dx, z + length * dz
        active[crossed] = ~active[crossed]
        if crossed.size == 0:
            break
    return x, np.where(qp.is_equality, z, np.maximum(z * active, 0)), steps


def _line_search(
    z: Array, dz: Array, active: Array, is_equality: Array, curvature: float
) -> tuple[float, Array]:
    """Return the exact length of a Newton step, and the rows that change side on the way.

    Along the step the derivative is piecewise linear. It starts at −a with slope a, and the slope
    changes by ±dzᵢ² where zᵢ passes through 0.
    """
    rows = np.flatnonzero(~is_equality & np.where(active, dz < 0, dz > 0))
    kinks = np.maximum(-z[rows] / dz[rows], 0)
    a = curvature + dz[active] @ dz[active]
    if a == 0 or kinks.min(initial=np.inf) >= 1:
        return 1.0, rows[:0]
    order = np.argsort(kinks)
    rows, kinks = rows[order], np.append(0, kinks[order])
    changes = np.where(active[rows], -1, 1) * dz[rows] ** 2
    slopes = np.maximum(np.cumsum(np.append(a, changes)), max(curvature, EPS * a))
    derivatives = np.cumsum(np.append(-a, slopes[:-1] * np.diff(kinks)))
    passed = np.count_nonzero(derivatives[1:] < 0)
    return float(kinks[passed] - derivatives[passed] / slopes[passed]), rows[:passed]


def _without_ties(qp: QP, point: Point) -> Point:
    """Zero the multipliers of rows that touch the optimum without holding it in place.

    Such a multiplier is 0 in exact arithmetic and rounding noise here. It goes only if the KKT
    conditions hold as well without it.
    """
    noise = ~qp.is_equality & (point.y > 0) & (point.y < ROUNDING * _size(point.y))
    if not noise.any():
        return point
    y = np.where(noise, 0, point.y)
    error = qp.error(point.x, y)
    return Point(point.x, y, error) if error <= max(point.error, ROUNDING) else point

"""The KKT residuals of a built-in model, on the multipliers as the route gave them."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from convexml.arrays import Array, runs
from convexml.certificate import Residuals
from convexml.risk.bounds import DualPoint
from convexml.risk.losses import HARD
from convexml.risk.model import Risk, Sides, Solution

_FLOOR = 1e-3  # of a coefficient's natural size: what `w >= 0` is measured against at w = 0


def ratio(residual: Any, scale: Any) -> float:
    """Return residual/scale, where 0/0 is 0 and NaN stays NaN."""
    return 0.0 if residual == 0 else float(np.float64(residual) / scale)


def stationarity(risk: Risk, solution: Solution, f: Array, u: Array, point: DualPoint) -> float:
    """Return the worst of: Xᵀu − Aᵀν ∈ ∂R(w); Σu = aᵀν; and u = −cℓ′(f) for a smooth loss.

    Where the route gave no multipliers, the first is measured on the repaired ones of `point`.
    """
    if solution.nu is None and (solution.u is None or point.u is u):
        r, r_b = point.r, float(u.sum()) * risk.design.intercept
    else:
        r, r_b = risk.pull(u, solution.nu)
    wanted = risk.penalty.subgradient(solution.w, r)
    row = int(max(u.argmax(), u.argmin(), key=lambda row: abs(u[row])))
    size = max(abs(u[row]), np.sqrt(risk.floor * risk.c[row] / u.size))  # an exact fit has u = 0
    largest_term = max(size * risk.design.largest_entry(row), abs(wanted).max(), abs(r).max())
    residuals = [ratio(abs(r - wanted).max(), largest_term), ratio(abs(r_b), size)]
    if solution.u is not None and risk.loss.curvature is not None:
        residuals.append(ratio(abs(u - risk.multipliers(f)).max(), size))
    return float(np.max(residuals))


def constraint_residuals(
    risk: Risk, solution: Solution, f: Array, u: Array, scale: float
) -> dict[str, Residuals]:
    """Return the residuals of each labelled constraint. `scale` is the size of the objective."""
    residuals = {}
    if risk.loss.curvature is None:
        y, parts = risk.y, list(runs(u.size))
        least = -np.inf if risk.loss is HARD else 0  # the slack ξ is the least that is feasible
        alpha = ((np.clip(y[k] * f[k] - 1, least, np.inf), y[k] * u[k]) for k in parts)
        residuals["alpha"] = _inequality(alpha, u.shape, scale)
        if risk.loss is not HARD:
            mu = ((risk.loss.value(f[k], y[k]), risk.upper[k] - y[k] * u[k]) for k in parts)
            residuals["mu"] = _inequality(mu, u.shape, scale, risk.upper.max())
    if risk.sides is not None:
        residuals |= _side_residuals(risk, risk.sides, solution, scale)
    return residuals


def _side_residuals(
    risk: Risk, sides: Sides, solution: Solution, scale: float
) -> dict[str, Residuals]:
    # A coefficient's natural size is the change in it that would cost the whole objective.
    stiffness = np.append(risk.C * risk.features.lengths**2 + risk.penalty.curvature, risk.c.sum())
    natural = np.sqrt(scale / np.where(stiffness > 0, stiffness, scale))
    sizes = abs(np.append(solution.w, solution.b)) + _FLOOR * np.nan_to_num(natural)
    terms = abs(sides.A) @ sizes[:-1] + abs(sides.a) * sizes[-1] + abs(sides.h)
    terms[terms == 0] = 1
    slack = -sides.excess(solution.w, solution.b)
    nu = np.zeros(slack.size) if solution.nu is None else solution.nu
    slack, nu = np.where(sides.is_equality, (-abs(slack), abs(nu)), (slack, nu))
    slack, nu = slack / terms, nu * terms
    return {
        label: _inequality([(slack[rows.ravel()], nu[rows.ravel()])], rows.shape, scale)
        for label, rows in sides.rows.items()
    }


def _inequality(
    parts: Iterable[tuple[Array, Array]], shape: tuple[int, ...], scale: float, size: float = 0.0
) -> Residuals:
    """Measure slack ≥ 0, multiplier ≥ 0 and slack∘multiplier = 0, for a slack in units of 1.

    `parts` holds the (slack, multiplier) of one run of rows after another.
    """
    peaks, places, start, total, largest = [], [], 0, 0.0, 0.0
    for slack, multiplier in parts:
        products = abs(slack * multiplier)
        i, j, k = slack.argmin(), multiplier.argmin(), products.argmax()
        peaks.append((-slack[i], -multiplier[j], products[k]))
        places.append((start + i, start + j, start + k))
        start, total = start + slack.size, total + products.sum()
        largest = max(largest, multiplier.max(), -multiplier[j])
    violation, wrong_sign, _ = abs(np.max(peaks, axis=0, initial=0)).tolist()
    measures = violation, ratio(wrong_sign, size or largest), ratio(total, scale)
    kind = int(np.argmax(measures))
    worst = np.unravel_index(places[int(np.argmax(peaks, axis=0)[kind])][kind], shape)
    return Residuals(*measures, tuple(map(int, worst)))

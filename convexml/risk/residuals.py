"""The KKT residuals of a built-in model, on the multipliers as the route gave them."""

import numpy as np

from convexml.arrays import Array
from convexml.certificate import Residuals
from convexml.risk.losses import HARD
from convexml.risk.model import Risk, Sides, Solution

_FLOOR = 1e-3  # of a coefficient's natural size: what `w >= 0` is measured against at w = 0


def ratio(residual: float, scale: float) -> float:
    """Return residual/scale, where 0/0 is 0 and NaN stays NaN."""
    return 0.0 if residual == 0 else float(np.float64(residual) / scale)


def stationarity(
    risk: Risk, solution: Solution, f: Array, u: Array, forces: tuple[Array, float] | None
) -> float:
    """Return the worst of: Xᵀu − Aᵀν ∈ ∂R(w); Σu = aᵀν; and u = −cℓ′(f) for a smooth loss."""
    r, r_b = forces or risk.pull(u, solution.nu)
    wanted = risk.penalty.subgradient(solution.w, r)
    row = int(abs(u).argmax())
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
        alpha, surplus = risk.y * u, risk.y * f - 1
        if risk.loss is HARD:
            residuals["alpha"] = _inequality(surplus, alpha, scale)
        else:  # the slack is the least that is feasible
            residuals["alpha"] = _inequality(np.maximum(surplus, 0), alpha, scale)
            mu = risk.upper - alpha
            residuals["mu"] = _inequality(np.maximum(-surplus, 0), mu, scale, risk.upper.max())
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
    return {
        label: _inequality(slack[rows] / terms[rows], nu[rows] * terms[rows], scale)
        for label, rows in sides.rows.items()
    }


def _inequality(slack: Array, multiplier: Array, scale: float, size: float = 0.0) -> Residuals:
    """Measure slack ≥ 0, multiplier ≥ 0 and slack∘multiplier = 0, for a slack in units of 1."""
    products = abs(slack * multiplier)
    violation = float(abs(np.min(slack, initial=0)))
    wrong_sign = ratio(abs(np.min(multiplier, initial=0)), size or abs(multiplier).max())
    complementarity = ratio(products.sum(), scale)
    culprits = (-slack, -multiplier, products)[np.argmax([violation, wrong_sign, complementarity])]
    worst = np.unravel_index(np.argmax(culprits), np.shape(culprits))
    return Residuals(violation, wrong_sign, complementarity, tuple(map(int, worst)))

"""The certificate of a built-in model, computed afresh from the data and a primal-dual point."""

from contextlib import suppress

import numpy as np

from convexml.arrays import Array
from convexml.certificate import Certificate
from convexml.risk.bounds import DualPoint, dual_value, precise_bracket, repaired, sharpened_value
from convexml.risk.design import Kernelized
from convexml.risk.losses import HARD, SQUARED, ZERO_ONE
from convexml.risk.model import Risk, Solution
from convexml.risk.quadratic import bracket
from convexml.risk.residuals import constraint_residuals, ratio, stationarity
from convexml.risk.searched import grade_search

_ROUNDING_GAP = 1e-12  # no gap below this is worth sharpening
_TINY = 1e-155  # its square is below the least normal number
_CHEAP = 1e6  # operations; below this, a gap is sharpened even if it already passes
_MANY_ROWS = 5000  # on fewer, reading the rows costs little and proves a smaller gap
_MOMENTS_GAP = 1e-7  # a worst case; P itself then has about ten right digits


def quick_gap(risk: Risk, solution: Solution) -> float:
    """Return the relative gap of the plain bound, which takes two passes and no factorization."""
    f, u = _scores_and_multipliers(risk, solution)
    primal = risk.objective(solution.w, f)
    dual = _at_least_zero(dual_value(risk, repaired(risk, u, solution.nu), solution.b))
    return ratio(abs(primal - dual), max(primal, risk.floor))


@np.errstate(all="ignore")  # overflow ends in NaN or ∞, and neither passes
def grade(risk: Risk, solution: Solution, tol: float) -> Certificate:
    """Judge a point. It is optimal if it is feasible and within `tol` of a true lower bound."""
    return _from_moments(risk, solution, tol) or _from_rows(risk, solution, tol)


def _from_moments(risk: Risk, solution: Solution, tol: float) -> Certificate | None:
    """Return the certificate of a large regression, if its moments are known and suffice."""
    if risk.loss is not SQUARED or risk.C != 1 or risk.sides is not None or risk.has_kernel:
        return None
    known = risk.features.curvature.known_moments(risk.y)
    if known is None or solution.u is not None or risk.y.size < _MANY_ROWS:
        return None
    primal, dual, residual = bracket(known, risk.penalty, solution.w, solution.b)
    if not 0 < primal - dual <= min(tol, _MOMENTS_GAP) * primal < np.inf:
        return None
    return Certificate(
        primal=primal,
        dual=dual,
        gap=(primal - dual) / primal,
        stationarity=residual,
        primal_feasibility=0.0,
        dual_feasibility=0.0,
        complementarity=0.0,
        method="bound",
        optimal=True,
        tol=tol,
    )


def _from_rows(risk: Risk, solution: Solution, tol: float) -> Certificate:
    if risk.loss is ZERO_ONE:
        return grade_search(risk, solution, tol)
    f, u = _scores_and_multipliers(risk, solution)
    primal = risk.objective(solution.w, f)
    scale = max(primal, risk.floor)
    point = repaired(risk, u, solution.nu)
    dual = _best_bound(risk, solution, f, point, primal, tol)
    if not abs(primal - dual) <= tol * scale:
        with suppress(np.linalg.LinAlgError):
            precise = precise_bracket(risk, solution)
            if precise and precise[0] - precise[1] < abs(primal - dual):
                primal, dual = precise[0], _at_least_zero(precise[1])
    gap = ratio(abs(primal - dual), scale)
    by_constraint = constraint_residuals(risk, solution, f, u, scale)
    violation, dual_violation, complementarity = np.max(
        [(0, 0, 0)]
        + [
            (each.primal_feasibility, each.dual_feasibility, each.complementarity)
            for each in by_constraint.values()
        ],
        axis=0,
    ).tolist()
    reasons = []
    if not gap <= tol:
        reasons.append(f"The gap, {gap:.1e}, is above the tolerance.")
    if not violation <= tol:
        reasons.append(f"A constraint is violated by {violation:.1e}, above the tolerance.")
    if not risk.has_kernel and _underflows(risk):
        reasons.append("A column is so small that its products underflow; change its units.")
    if isinstance(risk.design, Kernelized):
        rounding = risk.design.rounding(solution.w)
        if rounding > tol:
            reasons.append(f"Kβ cancels so far that float64 leaves errors of {rounding:.0e} in it.")
        elif reasons and risk.loss is HARD:
            reasons.append("The margin may be too thin for float64 to resolve.")
    return Certificate(
        primal=primal,
        dual=dual,
        gap=gap,
        stationarity=stationarity(risk, solution, f, u, point),
        primal_feasibility=violation,
        dual_feasibility=dual_violation,
        complementarity=complementarity,
        method="bound",
        optimal=not reasons,
        tol=tol,
        by_constraint=by_constraint,
        notes=(*reasons, *risk.design.assumptions),
    )


def _underflows(risk: Risk) -> bool:
    """Tell whether a force may be 0 only for being too small. Any real penalty outweighs it."""
    if risk.penalty.lam > _TINY:
        return False
    short = np.flatnonzero(risk.features.lengths < _TINY)
    return bool(short.size and abs(risk.features.X[:, short]).max() > 0)


def _scores_and_multipliers(risk: Risk, solution: Solution) -> tuple[Array, Array]:
    f = risk.scores(solution.w, solution.b)
    return f, risk.multipliers(f) if solution.u is None else solution.u


def _best_bound(
    risk: Risk, solution: Solution, f: Array, point: DualPoint, primal: float, tol: float
) -> float:
    dual = _at_least_zero(dual_value(risk, point, solution.b))
    is_cheap = f.size * solution.w.size * min(f.size, solution.w.size) <= _CHEAP
    enough = min(tol, _ROUNDING_GAP) if is_cheap else tol
    if not risk.has_kernel and np.inf > primal - dual > enough * max(primal, risk.floor):
        with suppress(np.linalg.LinAlgError):
            dual = max(dual, _at_least_zero(sharpened_value(risk, solution, f, point)))
    return dual


def _at_least_zero(dual: float) -> float:
    """Every loss and penalty is non-negative, so 0 is a bound too: that of u = 0."""
    return dual if 0 < dual < np.inf else 0.0

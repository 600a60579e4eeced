"""Proofs that a problem has no optimum, each verified on the problem as the user wrote it."""

from typing import Any

import cvxpy as cp
import numpy as np
from cvxpy.atoms.atom import Atom

from convexml import backend
from convexml.arrays import Array
from convexml.duality.kkt.check import Point
from convexml.duality.kkt.cones import EQUALITIES, cones_of, members, numbered, restated
from convexml.duality.kkt.values import value_of
from convexml.duality.problems import (
    attribute_constraints,
    constraint_names,
    distinct,
    subexpressions,
    variable_names,
)
from convexml.duality.routes import certified_run, shortfall
from convexml.duality.state import borrowed
from convexml.errors import InfeasibleError, UnboundedError

_TOLERANCE = 1e-6  # of the proofs, whatever the caller asks of an optimum
# A linear conflict is refined to rounding level. A larger slope may lead to a far feasible point.
_LINEAR_STATIONARITY = 1e-7
_DRIFT = 1e-9  # the violation that a ray may add, relative to how far it has gone
_MOST_TRIALS = 40  # constraints up to which each is left out in turn, at one solve apiece
_DISTANCES = (1e9, 1e15)  # times the size of the start: as far along a ray as float64 can tell

Named = dict[str, cp.Constraint]


def refute(problem: cp.Problem) -> None:
    """Raise `InfeasibleError` or `UnboundedError` if either can be shown; overwrite the values."""
    stated = dict(zip(constraint_names(problem), problem.constraints, strict=True))
    constraints = _with_domains(stated, {"the objective": problem.objective})
    farkas = _relax(constraints)
    if farkas is None:  # no relaxation helps if the constraints' own domains conflict
        constraints = _with_domains({}, {"the objective": problem.objective, **stated})
        farkas = _relax(constraints)
    if farkas:
        raise _infeasible(constraints, farkas)
    if problem.variables():
        _raise_if_unbounded(problem)


def _with_domains(constraints: Named, parts: dict[str, Any]) -> Named:
    """Return the constraints, and those that the atoms of each named part impose."""
    pairs = list(constraints.items())
    for name, part in parts.items():
        atoms = (node for node in subexpressions(part.args) if isinstance(node, Atom))
        limits = (limit for atom in atoms for limit in atom._domain())
        pairs += [(f"domain of {name}", limit) for limit in limits if limit.is_dcp()]  # not |z| ≥ 0
    return dict(zip(distinct(name for name, _ in pairs), (c for _, c in pairs), strict=True))


def _relax(constraints: Named) -> dict[str, Any] | None:
    """Find the least t ≥ 0 by which all constraints must be loosened to hold together.

    If t > 0, the multipliers y of this problem are a Farkas certificate: its KKT conditions say
    that Σ yᵢgᵢ(x) is least at the point found, where it equals t.

    Returns the multipliers that are not zero, none if t = 0, and None if t was not found.
    """
    t = cp.Variable(nonneg=True)
    loosened = {name: _loosened(constraint, t) for name, constraint in constraints.items()}
    relaxed = cp.Problem(cp.Minimize(t), [c for group in loosened.values() for c in group])
    certificate = certified_run(relaxed, _TOLERANCE).certificate
    if certificate is None or certificate.stationarity**2 > _TOLERANCE:
        return None
    is_proved = (
        certificate.dual > 10 * shortfall(certificate) * (1 + certificate.primal)
        and (certificate.stationarity <= _LINEAR_STATIONARITY or not backend.is_qp(relaxed))
        and Point(cp.Problem(cp.Minimize(0), list(constraints.values()))).violation() > _TOLERANCE
    )
    return {
        name: first.dual_value
        for name, (first, *_) in loosened.items()
        if is_proved and any(np.any(y.value) for y in first.dual_variables)
    }


def _loosened(constraint: cp.Constraint, t: cp.Variable) -> list[cp.Constraint]:
    """Return the constraint with room t. The first of the list has the original's multiplier."""
    parts = members(constraint)
    if isinstance(constraint, EQUALITIES):
        room = cp.Variable(constraint.shape)
        return [restated(constraint, [parts[0] + room]), room <= t, -t <= room]
    rows = numbered(0, [part.shape for part in parts])
    cones = cones_of(constraint, rows)
    inward = np.zeros(cones.rows.size)
    inward[cones.rows] = cones.axis
    return [restated(constraint, [p + inward[r] * t for p, r in zip(parts, rows, strict=True)])]


def _infeasible(constraints: Named, farkas: dict[str, Any]) -> InfeasibleError:
    """Return the error, after dropping each constraint without which the rest still conflict."""
    for name in list(farkas) if len(farkas) <= _MOST_TRIALS else []:
        if name in farkas and len(farkas) > 1:
            rest = _relax({other: constraints[other] for other in farkas if other != name})
            farkas = rest or farkas
    involved = {v.name(): v for name in farkas for v in constraints[name].variables()}
    limited = [name for name, variable in involved.items() if attribute_constraints(variable)]
    return InfeasibleError(
        f"No point satisfies {', '.join(map(repr, farkas))}"
        + (" together" if len(farkas) > 1 else "")
        + (f", given the attributes of {', '.join(limited)}" if limited else "")
        + ". Loosen or drop a constraint named here. `multipliers` holds the proof.",
        constraints=tuple(farkas),
        multipliers=farkas,
    )


def _raise_if_unbounded(problem: cp.Problem) -> None:
    rays = backend.descent_rays(problem)
    if not rays:
        return
    # Start near the origin. With the cost included, the start is inside the cost's domain too.
    near = sum(cp.sum_squares(variable) for variable in problem.variables())
    if _with_domains({}, {"the objective": problem.objective}):
        near += problem.objective.expr * (-1 if isinstance(problem.objective, cp.Maximize) else 1)
    certified_run(cp.Problem(cp.Minimize(near), problem.constraints), _TOLERANCE)
    for ray in rays:
        if _falls_along(problem, ray):
            direction = {name: ray[key] for key, name in variable_names(problem).items()}
            moving = ", ".join(name for name, part in direction.items() if part.any())
            raise UnboundedError(
                f"The objective improves without end as {moving} moves along `direction`. "
                "Add a constraint or a penalty that limits it.",
                direction=direction,
            )


def _falls_along(problem: cp.Problem, ray: dict[int, Array]) -> bool:
    """Tell whether the ray from the present point is feasible, with the cost falling in proportion.

    By convexity, what holds at both ends of a segment holds along it.
    """
    start = [(variable, value_of(variable)) for variable in problem.variables()]
    size = max(1.0 if x is None else abs(x).max(initial=1) for _, x in start)
    points = []
    with borrowed(problem):
        for distance in (0, *_DISTANCES):
            for variable, x in start:
                variable.save_value(distance * size * ray[variable.id] + (0 if x is None else x))
            points.append(Point(problem))
    near, far = (point.cost - points[0].cost for point in points[1:])
    falls = near < 0 and far / _DISTANCES[1] < near / _DISTANCES[0] / 2
    at_start, *beyond = (point.violation() for point in points)
    return falls and at_start <= _TOLERANCE and max(beyond) <= 2 * at_start + _DRIFT

"""The four KKT residuals of the values on a problem, and the verdict."""

from numbers import Real

import cvxpy as cp
import numpy as np

from convexml.arrays import Array
from convexml.certificate import Certificate, Residuals
from convexml.duality.kkt.expansion import Expansion
from convexml.duality.kkt.lifting import lift
from convexml.duality.kkt.links import Block
from convexml.duality.kkt.scales import scales_of
from convexml.duality.kkt.stationarity import least_slope
from convexml.duality.kkt.values import value_of
from convexml.duality.problems import constraint_names, require_convex

_LARGEST = np.finfo(float).max ** 0.5
_INACTIVE = 1e-5  # relative slack; an interior-point method leaves active rows far less than this
_MULTIPLIER_FLOOR = 1e-2  # of objective/row, the multiplier of a row that decides the optimum


def check_kkt(problem: cp.Problem, tol: float = 1e-6) -> Certificate:
    """Judge the values and multipliers now on a convex problem, whoever found them.

    For minimize f(x) subject to g(x) ≤ 0 and h(x) = 0, with L = f + λᵀg + νᵀh, a point is optimal
    exactly when

        0 ∈ ∂ₓL,    g ≤ 0 and h = 0,    λ ≥ 0,    λᵀg = 0.

    A maximization is read as minimizing −f. Cones, kinks and variables' attributes are covered:
    the subgradients and multipliers that cvxpy does not report are found here. Nothing changes.

    Parameters
    ----------
    problem : cvxpy.Problem
        With a value on each variable and a multiplier on each constraint.
    tol : float, default 1e-6
        The limit on the relative feasibility and complementarity. Stationarity is held to √tol,
        since the objective that a slope leaves ungained goes as the slope's square.

    Returns
    -------
    Certificate
        With `method="kkt"`, and residuals by constraint label.

    Raises
    ------
    ValueError
        If the problem is not convex, or a value or a multiplier is missing.

    Examples
    --------
    >>> import cvxpy as cp
    >>> import convexml as cm
    >>> x = cp.Variable(2, name="x")
    >>> cost = cp.sum_squares(x - [3, 0.2]) + cp.norm1(x)
    >>> problem = cp.Problem(cp.Minimize(cost), [(x <= 2).set_label("cap")])
    >>> _ = problem.solve()
    >>> cm.check_kkt(problem).optimal
    True
    >>> x.value = [2.1, 0]
    >>> certificate = cm.check_kkt(problem)
    >>> certificate.optimal, certificate.by_constraint["cap"].worst
    (False, (0,))
    """
    require_tolerance(tol)
    require_convex(problem)
    _require_values(problem)
    return Point(problem).certificate(tol)


def require_tolerance(tol: float) -> None:
    if not isinstance(tol, Real) or not 0 < tol < np.inf:
        raise ValueError(f"tol must be a positive number, such as 1e-6, but is {tol!r}.")


def _require_values(problem: cp.Problem) -> None:
    for variable in problem.variables():
        if variable.size and value_of(variable) is None:
            raise ValueError(
                f"The variable {variable.name()} has no value. "
                "Solve the problem first, or set its `.value`."
            )
    for name, constraint in zip(constraint_names(problem), problem.constraints, strict=True):
        is_missing = any(y.size and y.value is None for y in constraint.dual_variables)
        if is_missing and constraint.variables():
            raise ValueError(
                f"The constraint '{name}' has no multiplier. Solve the problem first, "
                "or set `constraint.dual_variables[0].value`."
            )


class Point:
    """A problem at the values now on its variables. Its multipliers are read when needed."""

    @np.errstate(all="ignore")
    def __init__(self, problem: cp.Problem) -> None:
        self._problem = problem
        self._lifted = lifted = lift(problem)
        self._scales = scales_of(lifted)
        self._values = lifted.A @ lifted.v + lifted.c
        self._blocks = [block for block in lifted.blocks if block.label]

    @np.errstate(all="ignore")  # NaN and overflow end in residuals that no tolerance accepts
    def certificate(self, tol: float) -> Certificate:
        y = self._multipliers()
        names = constraint_names(self._problem)
        by_constraint = dict.fromkeys(names, Residuals(0.0, 0.0, 0.0))
        implied = []
        for block in self._blocks:
            if block.has_multiplier:
                by_constraint[str(block.label)] = self._residuals(block, y)
            else:
                implied.append((str(block.label), self._residuals(block, y)))
        for label, residuals in sorted(implied, key=lambda pair: pair[1].primal_feasibility):
            if residuals.primal_feasibility > tol:
                by_constraint[label] = residuals
        every = [*by_constraint.values(), *(residuals for _, residuals in implied)]

        slope = least_slope(Expansion(self._lifted, self._scales, y), tol)
        found = {
            "stationarity": _worst([slope.stationarity]),
            "primal_feasibility": _worst([r.primal_feasibility for r in every]),
            "dual_feasibility": _worst([r.dual_feasibility for r in every]),
            "complementarity": _worst(
                [sum(r.complementarity for r in every) + slope.complementarity]
            ),
        }
        notes = _objections(found, by_constraint, tol)
        cost, gap = self.cost, float(y @ self._values)
        rounding, magnitude = abs(y) @ self._scales.noise, self._scales.magnitude
        if rounding > np.sqrt(tol) * self._scales.objective:
            notes = ("The multipliers are so large that rounding alone decides the gap.", *notes)
        if abs(cost) <= self._scales.noise[0] and 0 < abs(y) @ abs(self._lifted.c) <= rounding:
            notes = ("The point is so far out that rounding hides the constants.", *notes)
        if not np.isfinite(cost):
            notes = ("The objective is not finite at this point.", *notes)
        if magnitude.data.max(initial=0) > _LARGEST:
            notes = ("A coefficient is so large that its square overflows float64.", *notes)
        if 0 < magnitude.data[: magnitude.indptr[1]].max(initial=0) < 1 / _LARGEST:
            notes = ("The objective is so small that its products underflow float64.", *notes)
        sense = -1 if isinstance(self._problem.objective, cp.Maximize) else 1
        return Certificate(
            primal=sense * cost + 0.0,
            dual=sense * (cost - gap) + 0.0,
            gap=abs(gap) / self._scales.objective,
            **found,
            method="kkt",
            optimal=not notes,
            tol=tol,
            by_constraint=by_constraint,
            notes=notes,
        )

    @property
    def cost(self) -> float:
        """The objective, as a minimization."""
        return float(self._values[0])

    @np.errstate(all="ignore")
    def violation(self) -> float:
        """Return the relative primal feasibility, which needs no multipliers."""
        return _worst([_worst(self._violations(block)) for block in self._blocks])

    def dwarfs_a_limit(self, tol: float) -> bool:
        """Tell whether the point is so far out that a constraint's constant is lost within `tol`.

        Constraints that conflict can seem to hold at such a point.
        """
        limits = (abs(self._lifted.c[block.cones.rows]).max(axis=1) for block in self._blocks)
        return any(
            ((limit > 0) & (limit <= tol * self._size(block))).any()
            for limit, block in zip(limits, self._blocks, strict=True)
        )

    @np.errstate(all="ignore")
    def zero_inactive_multipliers(self) -> bool:
        """Zero the multiplier of each cone that the point is well inside; tell if any changed."""
        before = self._multipliers()
        y = before.copy()
        for block in self._blocks:
            cones = block.cones
            margin = np.outer(_INACTIVE * self._size(block), cones.axis)
            if block.has_multiplier and cones.axis.any():
                y[cones.rows[cones.holds(self._values[cones.rows] - margin)]] = 0
                for multiplier, rows in zip(
                    block.constraint.dual_variables, block.rows, strict=True
                ):
                    if (y[rows] != before[rows]).any():
                        multiplier.save_value(y[rows])
        return bool((y != before).any())

    def _multipliers(self) -> Array:
        y = np.zeros(self._values.size)
        for block in self._blocks:
            for multiplier, rows in zip(block.constraint.dual_variables, block.rows, strict=True):
                if block.has_multiplier and multiplier.value is not None:
                    y[rows] = np.reshape(multiplier.value, rows.shape)
        return y

    def _size(self, block: Block) -> Array:
        rows = block.cones.rows
        sizes = self._scales.rows[rows] + (abs(self._values[rows]) if rows.shape[1] > 1 else 0)
        return np.asarray(sizes.max(axis=1) + block.sides)

    def _violations(self, block: Block) -> Array:
        rows, size = block.cones.rows, self._size(block)
        distance = block.cones.distance(self._values[rows], size)
        return np.asarray(np.maximum(distance - self._scales.noise[rows].max(axis=1) / size, 0))

    def _residuals(self, block: Block, multipliers: Array) -> Residuals:
        cones, scales = block.cones, self._scales
        y = multipliers[cones.rows]
        primal = self._violations(block)
        floor = _MULTIPLIER_FLOOR * scales.objective / self._size(block)
        dual = cones.distance(y, abs(y).max() + floor, dual=True)
        products = abs((y * self._values[cones.rows]).sum(axis=1))
        rounding = (abs(y) * scales.noise[cones.rows]).sum(axis=1)
        slackness = np.maximum(products - rounding, 0) / scales.objective
        worst = np.unravel_index(
            np.argmax(np.maximum.reduce([primal, dual, slackness])), cones.shape
        )
        return Residuals(
            _worst(primal), _worst(dual), _worst([slackness.sum()]), tuple(map(int, worst))
        )


def _worst(residuals: Array | list[float]) -> float:
    worst = float(np.max(residuals, initial=0))
    return np.inf if np.isnan(worst) else worst


def _objections(
    found: dict[str, float], by_constraint: dict[str, Residuals], tol: float
) -> tuple[str, ...]:
    """Return a sentence for each residual that is too large, naming where it is worst."""
    notes = []
    for kind, value in found.items():
        limit = np.sqrt(tol) if kind == "stationarity" else tol
        if value <= limit:
            continue
        note = f"{kind.replace('_', ' ').capitalize()} is {value:.1e}, above {limit:.1e}"
        shares = {label: getattr(residuals, kind, 0) for label, residuals in by_constraint.items()}
        if max(shares.values(), default=0) > limit:
            note += f"; it is worst in '{max(shares, key=shares.__getitem__)}'"
        notes.append(note + ".")
    return tuple(notes)

"""The `constraints=` of a built-in model.

Linear ones become rows of the `Risk`, and the dual bound accounts for them. Any others go into the
Newton steps as they are written, and `check_kkt` judges the result.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import cvxpy as cp
import numpy as np
import scipy.sparse as sp

from convexml import backend
from convexml.arrays import DENSE_ENTRIES, Array, Matrix, dense
from convexml.duality.problems import require_convex
from convexml.duality.solving import attempt
from convexml.errors import SeparationError
from convexml.estimators.declaration import arguments_for, asks_for, call, labelled
from convexml.estimators.fits import Fit
from convexml.estimators.general import Instance
from convexml.estimators.sample import Sample
from convexml.risk import Risk, Sides, Solution
from convexml.solvers import Options, newton, optimize
from convexml.solvers.compressed import CompressedStep
from convexml.solvers.existence import require_overlap

_STEPS = 60  # of Newton's method; a cone solver's noise can keep it from seeing that it is done
_PROBED_COLUMNS = 40  # up to here, evaluating the constraints beats differentiating them
_PROBE = 2.0**400
_FAR = 1e12  # a score; a convex set that reaches this far along a ray is taken to hold all of it


class Constraints:
    """What the user's function returns for one of the sample's problems."""

    def __init__(
        self,
        function: Callable[..., Any],
        sample: Sample,
        problem: int,
        every_row: bool,
        taken: set[str],
    ) -> None:
        X = (sample.X if every_row else sample.kept_X) if asks_for(function, "X") else None
        arguments = arguments_for(sample, problem, X, every_row)
        self.sample, self.w, self.b = sample, arguments["w"], arguments["b"]
        self.written = labelled(call(function, **arguments), taken)
        self.feasibility = cp.Problem(cp.Minimize(0), self.written)
        require_convex(self.feasibility)

    @property
    def are_linear(self) -> bool:
        kinds = cp.constraints.Inequality | cp.constraints.Equality
        return all(
            isinstance(each, kinds) and each.expr.is_affine() for each in self.written
        ) and all(
            variable is self.w or variable is self.b for variable in self.feasibility.variables()
        )

    def require_feasible(self) -> None:
        """Raise `InfeasibleError`, naming the constraints that conflict, if any do."""
        attempt(self.feasibility, tol=1e-6)

    def sides(self) -> Sides | None:
        """Return linear constraints as Aw + ab ≤ h, on the sample's design."""
        if not self.written:
            return None
        with np.errstate(invalid="ignore"):
            offset = self._excess(np.zeros(self.w.size + 1))
            binds = offset > -np.inf  # an infinite limit is no limit
            is_narrow = self.w.size <= _PROBED_COLUMNS
            slopes = self._probed(offset, binds) if is_narrow else self._differentiated(binds)
        A, a, shift = slopes[:, :-1], dense(slopes[:, -1:])[:, 0], self.sample.shift
        if a.any() and shift.any():
            A = A - sp.csr_array(a[:, None]) @ sp.csr_array(shift[None])
        h = np.where(binds, -offset, 1.0)
        sizes = [each.size for each in self.written]
        rows = {
            each.label: (end - each.size + np.arange(each.size)).reshape(each.shape)
            for each, end in zip(self.written, np.cumsum(sizes), strict=True)
        }
        is_equality = [isinstance(each, cp.constraints.Equality) for each in self.written]
        A = dense(A) if a.size * self.w.size <= DENSE_ENTRIES else sp.csr_array(A)
        return Sides(A, a, h - a * self.sample.level, np.repeat(is_equality, sizes), rows)

    def _excess(self, theta: Array) -> Array:
        """Return each constraint's left side less its right, at θ = (w, b)."""
        self.w.save_value(theta[:-1])
        if self.sample.intercept:
            self.b.save_value(np.array(theta[-1]))
        return np.concatenate([dense(each.expr.value).ravel() for each in self.written])

    def _probed(self, offset: Array, binds: Array) -> Array:
        """Return [A a] from a step along each axis, so long that it leaves no trace of h."""
        ends = np.array([self._excess(step) for step in _PROBE * np.eye(self.w.size + 1)])
        return np.where(binds, (ends - offset) / _PROBE, 0).T

    def _differentiated(self, binds: Array) -> Matrix:
        """Return [A a] from cvxpy's derivatives, which take milliseconds however few they are."""
        found = cp.hstack([cp.vec(each.expr, order="C") for each in self.written]).grad
        slopes = [found.get(v, sp.csr_array((v.size, binds.size))) for v in (self.w, self.b)]
        stacked = sp.vstack([sp.csr_array(s if sp.issparse(s) else [[s]]) for s in slopes])
        return sp.csr_array(sp.diags_array(1.0 * binds) @ stacked.T)


def fit_if_slack(risk: Risk, options: Options, instance: Instance) -> Fit | None:
    """Return the free optimum, with prices of exactly 0, if it keeps the constraints."""
    if instance.extra_variables or options.solver != "auto" or options.max_iter:
        return None
    try:
        (free,) = optimize([risk], options, [None])
    except SeparationError:
        return None
    instance.place(free.solution)
    for constraint in instance.problem.constraints:
        with np.errstate(all="ignore"):
            if not constraint.value(tolerance=0):
                return None
        for multiplier in constraint.dual_variables:
            multiplier.save_value(np.zeros(multiplier.shape))
    fit = instance.judged(options.tol, free.route, free.solution.iterations)
    if fit.certificate.optimal:
        return fit
    # The free problem's bound holds under constraints too, and at scales that defeat `check_kkt`.
    bound = replace(free.certificate, by_constraint=fit.certificate.by_constraint)
    return replace(fit, certificate=bound) if bound.optimal else None


def fit_by_steps(risk: Risk, options: Options, instance: Instance) -> Fit | None:
    """Fit a loss that has a curvature, under any convex constraints, by n×n Newton steps.

    Return None if a step has no solution.
    """
    declared, sample = instance.declared, instance.sample
    copies: list[cp.Constraint] = []

    def write(w: cp.Expression, b: cp.Expression) -> list[cp.Constraint]:
        in_steps = {id(declared.w): w, id(declared.b): b - sample.shift @ w + sample.level}
        copies[:] = [each.tree_copy(in_steps) for each in declared.problem.constraints]
        return copies

    none = np.zeros(0)
    sides = Sides(sp.csr_array((0, declared.w.size)), none, none, none > 0, {}, write)
    constrained = replace(risk, sides=sides)
    step = CompressedStep(constrained, "clarabel" if options.solver == "clarabel" else "osqp")
    solver = step.solver if backend.is_qp(step.problem) else "clarabel"
    if options.solver not in ("auto", solver):
        raise ValueError(
            'OSQP takes only constraints that are piecewise linear. Use solver="auto".'
        )
    limited = replace(options, max_iter=options.max_iter or _STEPS)
    try:
        with np.errstate(all="ignore"):
            solution = newton.minimize(constrained, step, limited, None)
    except np.linalg.LinAlgError:
        _require_minimizer(risk, risk.origin(), instance)
        return None
    _require_minimizer(risk, solution, instance)
    instance.place(solution)
    for constraint, copy in zip(instance.problem.constraints, copies, strict=True):
        for multiplier, found in zip(constraint.dual_variables, copy.dual_variables, strict=True):
            multiplier.save_value(None if found.value is None else step.unit**2 * found.value)
    return instance.judged(options.tol, solver, solution.iterations)


@np.errstate(all="ignore")
def _require_minimizer(risk: Risk, solution: Solution, instance: Instance) -> None:
    """Raise `SeparationError` if the classes separate along a ray that the constraints allow."""
    try:
        require_overlap(risk, solution)
    except SeparationError as error:
        t = _FAR / abs(risk.scores(error.direction, error.intercept)).max()
        instance.place(Solution(solution.w + t * error.direction, solution.b + t * error.intercept))
        if all(each.value() for each in instance.problem.constraints):
            raise

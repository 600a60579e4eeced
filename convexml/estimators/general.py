"""Any declared program, solved by `solve` and judged by `check_kkt`: users' models, and
built-in ones under constraints that are not linear."""

from dataclasses import replace
from typing import Any

import cvxpy as cp
import numpy as np

from convexml.arrays import Array
from convexml.certificate import Certificate
from convexml.duality.problems import constraint_names, distinct, require_convex
from convexml.duality.routes import judge
from convexml.duality.solving import attempt
from convexml.estimators.declaration import Declaration
from convexml.estimators.fits import Fit
from convexml.estimators.sample import Sample
from convexml.estimators.symmetry import Values, is_translation_invariant
from convexml.kernels.gram import shortest_expansion
from convexml.risk import Solution
from convexml.risk.offsets import moved, shifted


class Instance:
    """A declared program, with the data's large offsets taken out if that leaves it the same.

    The user's function has seen the data in their own units by then.
    """

    def __init__(self, declared: Declaration, sample: Sample) -> None:
        require_convex(declared.problem)
        if not any(variable is declared.w for variable in declared.problem.variables()):
            raise ValueError("The model's function does not use w, so there is nothing to fit.")
        self.declared, self.sample, self.problem = declared, sample, declared.problem
        self._shift, self._level = sample.shift, sample.level  # what b has yet to make up for
        if sample.kernel is not None:
            self._shift = np.zeros(declared.w.size)
        if self._shift.any() or self._level:
            self._centre()

    def _centre(self) -> None:
        d, shift, level = self.declared, self._shift, self._level
        X, y = shifted(d.X.value, shift), d.y.value - level
        centred: Values = {id(d.X): cp.Constant(X, name="X"), id(d.y): cp.Constant(y, name="y")}
        step, rise = np.sign(shift), np.sign(level)
        further: Values = {
            id(d.X): cp.Constant(shifted(X, step)),
            id(d.y): cp.Constant(y - rise),
            id(d.b): d.b + step @ d.w - rise,
        }
        if is_translation_invariant(d, centred, further):
            constraints = [each.tree_copy(centred) for each in self.problem.constraints]
            self.problem = cp.Problem(self.problem.objective.tree_copy(centred), constraints)
            self._shift, self._level = 0 * shift, 0.0

    @property
    def extra_variables(self) -> dict[str, cp.Variable]:
        """The function's own variables, by name. Unnamed ones are numbered in order."""
        d = self.declared
        own = [each for each in self.problem.variables() if each is not d.w and each is not d.b]
        names = ("var" if each.name() == f"var{each.id}" else each.name() for each in own)
        return dict(zip(distinct(names), own, strict=True))

    @property
    def constraints(self) -> dict[str, cp.Constraint]:
        return dict(zip(constraint_names(self.problem), self.problem.constraints, strict=True))

    def solve(self, tol: float, solver: str, max_iter: int | None) -> Fit:
        named = None if solver == "auto" else solver
        return self._fit(*attempt(self.problem, tol=tol, solver=named, max_iter=max_iter))

    def place(self, point: Solution) -> None:
        """Give w and b the values of a point on the sample's design."""
        self.declared.w.save_value(point.w)  # unlike `.value =`, this lets NaN through to fail
        if self.sample.intercept:
            self.declared.b.save_value(
                np.array(moved([point.b, self._level], -self._shift, point.w))
            )

    def judged(self, tol: float, solver: str, iterations: int) -> Fit:
        """Return the fit that the values and multipliers now on the program make."""
        return self._fit(judge(self.problem, tol), solver, iterations)

    def _fit(self, certificate: Certificate, solver: str, iterations: int) -> Fit:
        w, b = np.array(self.declared.w.value), self.declared.b.value
        b = moved([0.0 if b is None else float(b), -self._level], self._shift, w)
        if self.sample.kernel is not None:
            w, certificate = self._expanded(w, certificate)
        multipliers = {name: _multiplier(each) for name, each in self.constraints.items()}
        variables = {name: np.array(each.value) for name, each in self.extra_variables.items()}
        solution = Solution(w, b, iterations=iterations)
        return Fit(solution, certificate, solver, multipliers, variables)

    def _expanded(self, w: Array, certificate: Certificate) -> tuple[Array, Certificate]:
        """Return the β of w. The certificate holds for it only if its scores Kβ are still Lw."""
        L, y = self.declared.X.value, self.declared.y.value
        beta, scores = shortest_expansion(L, w, refinements=2), L @ w
        errors = abs(self.sample.factored(L) @ beta - scores)
        if (errors <= certificate.tol * (abs(scores) + abs(y).mean())).all():
            return beta, certificate
        note = f"Kβ cancels so far that float64 leaves errors of {errors.max():.0e} in it."
        return beta, replace(certificate, optimal=False, notes=(note, *certificate.notes))


def _multiplier(constraint: cp.Constraint) -> Array:
    """Return a constraint's multiplier; a cone's parts are flattened into one vector."""
    parts = [_value(each) for each in constraint.dual_variables]
    return parts[0] if len(parts) == 1 else np.concatenate([part.ravel() for part in parts])


def _value(multiplier: cp.Variable) -> Array:
    if multiplier.value is None:  # the constraint holds only constants
        return np.zeros(multiplier.shape)
    return np.array(multiplier.value, dtype=float).reshape(multiplier.shape)


def set_multiplier(constraint: cp.Constraint, multiplier: Any) -> None:
    """Put on a constraint the multiplier that a `Fit` holds for it."""
    ends = np.cumsum([each.size for each in constraint.dual_variables])
    parts = np.split(np.ravel(multiplier), ends[:-1])
    for variable, part in zip(constraint.dual_variables, parts, strict=True):
        variable.save_value(part.reshape(variable.shape))

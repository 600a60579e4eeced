"""The built-in models: each has a declared program, and states the same thing as a `Risk`."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, fields
from functools import partial
from typing import Any

import numpy as np
from sklearn.utils import check_consistent_length, column_or_1d

from convexml.arrays import Array
from convexml.errors import NotSeparableError, SeparationError
from convexml.estimators import settings
from convexml.estimators.base import Model
from convexml.estimators.constraints import Constraints, fit_by_steps, fit_if_slack
from convexml.estimators.declaration import asks_for, call
from convexml.estimators.fits import Fit
from convexml.estimators.sample import Sample, row_weights
from convexml.risk import HARD, HINGE, L2, Design, Loss, Penalty, Risk, Solution
from convexml.solvers import DESCENT, Optimum, Options, named_routes, optimize
from convexml.solvers.declared import require_few_entries
from convexml.solvers.options import Program
from convexml.solvers.routes import CLASSROOM


class BuiltIn(Model):
    """A model that the solvers' routes and the dual bound know. A subclass gives its terms."""

    def _check_parameters(self) -> None:
        super()._check_parameters()
        is_descent = isinstance(self.solver, str) and self.solver in DESCENT
        if is_descent and (self.constraints is not None or self._loss() is HARD):
            remedy = ", or SVM with a large C" if self.constraints is None else ""
            what = "a hard margin" if self.constraints is None else "`constraints`"
            raise ValueError(
                f'solver="{self.solver}" descends freely, and cannot keep {what}. '
                f'Use solver="auto"{remedy}.'
            )

    def _loss(self) -> Loss:
        raise NotImplementedError

    def _penalty(self, design: Design) -> Penalty:
        return L2(float(getattr(self, "lam", 0)))

    def _dual_program(self) -> Program | None:
        """Return the dual, where it is written out."""
        return None

    def cost(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the mean loss on these rows, without the penalty: the course's J at λ = 0.

        One-vs-all sums the losses of its classes. A hard margin is costed by the hinge.
        """
        f, y = self._scores(X), column_or_1d(y)
        check_consistent_length(f, y)
        loss = HINGE if self._loss() is HARD else self._loss()
        losses = loss.value(f, self._targets(y)).sum(axis=1)
        return float(np.average(losses, weights=row_weights(sample_weight, y.size)))

    def _side_constraints(self, sample: Sample) -> list[Constraints]:
        """Return the user's constraints for each of the sample's problems, if there are any."""
        if self.constraints is None:
            return []
        every_row = asks_for(self._program(), "s")
        taken = {"alpha", "mu"} if self._loss().curvature is None else set()
        return [
            Constraints(self.constraints, sample, problem, every_row, taken)
            for problem in range(len(sample.positives))
        ]

    def _risks(self, sample: Sample, constraints: list[Constraints]) -> list[Risk]:
        """Return each of the sample's problems, with its constraints if they are linear."""
        risks = []
        for problem, (positive, y) in enumerate(zip(sample.positives, sample.targets, strict=True)):
            is_linear = constraints and constraints[problem].are_linear
            risk = Risk(
                sample.design,
                y,
                self._loss(),
                self._penalty(sample.design),
                C=float(getattr(self, "C", 1)),
                sides=constraints[problem].sides() if is_linear else None,
                positive=positive,
            )
            risks.append(risk)
        return risks

    def _options(self, sample: Sample) -> Options:
        dual = self._dual_program()
        shared = {f.name: getattr(self, f.name) for f in fields(Options) if f.name in vars(self)}
        return Options(
            lambda **given: call(self._program(), **given),  # most routes never ask for it
            dual and partial(call, dual),
            shift=sample.shift,
            level=sample.level,
            **shared,
        )

    def _solve(self, sample: Sample, starts: list[Solution | None]) -> list[Fit]:
        constraints = self._side_constraints(sample)
        risks = self._risks(sample, constraints)
        is_linear = all(each.are_linear for each in constraints)
        routes = named_routes(risks[0]) if is_linear else ["osqp", "clarabel"]
        holds, wanted = settings.one_of(["auto", *routes])
        settings.require(self, "solver", (holds, wanted + " with constraints" * bool(constraints)))
        if risks[0].loss.curvature is None and sample.y.size > CLASSROOM:
            for each in constraints:  # a large QP is slow to find that it has no solution
                each.require_feasible()
        with _evidence_in_the_users_terms(sample):
            if not is_linear:
                return [
                    self._fit_curved(sample, k, risks[k], each)
                    for k, each in enumerate(constraints)
                ]
            optima = optimize(risks, self._options(sample), starts)
        for problem, each in enumerate(constraints):
            if not optima[problem].certificate.optimal:
                each.require_feasible()
                if self._loss() is HARD:  # they may conflict with the margin instead
                    self._instance(sample, problem).solve(self.tol, "auto", None)
        return [_fit(sample, *each) for each in zip(risks, optima, strict=True)]

    def _fit_curved(self, sample: Sample, problem: int, risk: Risk, sides: Constraints) -> Fit:
        instance = self._instance(sample, problem)
        if risk.loss.curvature is not None:
            options = self._options(sample)
            fit = fit_if_slack(risk, options, instance) or fit_by_steps(risk, options, instance)
            if fit is not None and (fit.certificate.optimal or self.max_iter):
                return fit
        sides.require_feasible()
        require_few_entries(sample.X.size, "Use fewer rows, or only linear constraints.")
        return instance.solve(self.tol, self.solver, self.max_iter)


@dataclass(eq=False, repr=False, kw_only=True)
class Descends(BuiltIn):
    """A model that gradient descent can fit too."""

    learning_rate: float | None = None
    random_state: Any = None


def _fit(sample: Sample, risk: Risk, optimum: Optimum) -> Fit:
    solution, multipliers = optimum.solution, {}
    if risk.loss.curvature is None:
        alpha = np.zeros(risk.y.size) if solution.u is None else risk.y * solution.u + 0.0
        multipliers["alpha"] = sample.spread(alpha)
        if risk.loss is HINGE:
            multipliers["mu"] = sample.spread(risk.upper - alpha)
    if risk.sides is not None:
        nu: Array = np.zeros(risk.sides.h.size) if solution.nu is None else solution.nu
        multipliers |= {label: np.asarray(nu[rows]) for label, rows in risk.sides.rows.items()}
    return Fit(solution, optimum.certificate, optimum.route, multipliers)


@contextmanager
def _evidence_in_the_users_terms(sample: Sample) -> Iterator[None]:
    """The solvers see shifted columns, and only the rows of positive weight."""
    try:
        yield
    except SeparationError as error:
        error.intercept -= float(sample.shift @ error.direction)
        raise
    except NotSeparableError as error:
        error.weights = sample.spread(error.weights)
        if sample.kernel is None:
            y = sample.target(sample.positives.index(error.positive))
            error.point = (error.weights * (y > 0) * sample.intercept) @ sample.X
        raise

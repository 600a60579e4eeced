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
from convexml.estimators.declaration import call
from convexml.estimators.fits import Fit
from convexml.estimators.sample import Sample, row_weights
from convexml.risk import HARD, HINGE, L2, Design, Loss, Penalty, Risk, Solution
from convexml.solvers import DESCENT, Optimum, Options, named_routes, optimize
from convexml.solvers.options import Program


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

    def _risk(self, sample: Sample, problem: int) -> Risk:
        y = sample.take(sample.target(problem))
        return Risk(
            sample.design,
            y - sample.level if sample.level else y,
            self._loss(),
            self._penalty(sample.design),
            C=float(getattr(self, "C", 1)),
            positive=sample.positives[problem],
        )

    def _solve(self, sample: Sample, starts: list[Solution | None]) -> list[Fit]:
        risks = [self._risk(sample, problem) for problem in range(len(starts))]
        settings.require(self, "solver", settings.one_of(["auto", *named_routes(risks[0])]))
        dual = self._dual_program()
        options = Options(
            partial(call, self._program()),
            dual and partial(call, dual),
            shift=sample.shift,
            level=sample.level,
            **{f.name: getattr(self, f.name) for f in fields(Options)[2:] if hasattr(self, f.name)},
        )
        with _evidence_in_the_users_terms(sample):
            optima = optimize(risks, options, starts)
        return [_fit(sample, *each) for each in zip(risks, optima, strict=True)]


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
        if risk.loss is not HARD:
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

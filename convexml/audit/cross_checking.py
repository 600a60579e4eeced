"""One problem, solved by every solver that applies to it."""

import time
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.exceptions import ConvergenceWarning

from convexml.audit.pipelines import innermost
from convexml.certificate import Certificate
from convexml.errors import DivergenceError
from convexml.estimators.base import Model
from convexml.estimators.sample import row_weights
from convexml.tables import Records, Table

_SOLVERS = ("osqp", "clarabel", "normal", "gd", "sgd")


@dataclass(frozen=True)
class SolverRun:
    """What one solver made of the problem.

    Attributes
    ----------
    certificate : Certificate
    distance : float
        From the optimum, which is taken to be the fit with the best certificate: the root mean
        square difference in scores, over the standard deviation of y (1 in a classifier). Scores
        are compared because they are unique even where the coefficients are not.
    seconds : float
    model : estimator
        The fitted copy.
    """

    certificate: Certificate
    distance: float
    seconds: float
    model: Any


class CrossCheck(Records[SolverRun]):
    """Solver name → `SolverRun`. `skipped` gives the reason of each solver that made no fit."""

    header = ("solver", "optimal", "objective", "gap", "distance", "iterations", "seconds")

    def __init__(self, runs: dict[str, SolverRun], skipped: dict[str, str]) -> None:
        super().__init__(runs)
        self.skipped = skipped

    def _cells(self, record: SolverRun) -> Sequence[str]:
        return (
            "yes" if record.certificate.optimal else "NO",
            f"{record.certificate.primal:.10g}",
            f"{record.certificate.gap:.1e}",
            f"{record.distance:.1e}",
            str(record.model.n_iter_),
            f"{record.seconds:.3f}",
        )

    def _tables(self) -> Sequence[Table]:
        notes = [f"No fit from {', '.join(self.skipped)}: see `skipped`."] if self.skipped else []
        return [replace(table, notes=notes) for table in super()._tables()]


def cross_check(model: Any, X: Any, y: Any, sample_weight: Any = None) -> CrossCheck:
    """Fit a copy of the model with each solver that applies, and compare the fits.

    The model need not be fitted, and is left as it is. Its `learning_rate` and `max_iter` apply to
    its own solver only. "auto" has a row where it takes a route that has no name of its own.

    Returns
    -------
    dict of str to SolverRun
        Each has `certificate`, `distance` from the optimum, and `seconds`. It prints as a table.

    Examples
    --------
    >>> import convexml as cm
    >>> runs = cross_check(cm.Ridge(), [[0, 1], [1, 0], [2, 2], [3, 1]], [1, 3, 5, 8])
    >>> list(runs)
    ['osqp', 'clarabel', 'normal', 'gd', 'sgd']
    >>> all(run.certificate.optimal and run.distance < 1e-6 for run in runs.values())
    True
    """
    model, X = innermost(model, X, y, refit=True)
    if not isinstance(model, Model):
        raise ValueError(
            f"cross_check takes one of convexml's convex models; got {type(model).__name__}. "
            "`certify` judges scikit-learn's."
        )
    # Bad input, and a problem with no optimum, raise here. After this, an error is a solver's own.
    fits, skipped = {"auto": _timed_fit(model, "auto", X, y, sample_weight)}, {}
    for solver in _SOLVERS:
        try:
            fits[solver] = _timed_fit(model, solver, X, y, sample_weight)
        except (ValueError, DivergenceError) as error:
            skipped[solver] = str(error)
    if fits["auto"][0].solver_ in fits:
        del fits["auto"]

    best = min((fit for fit, _ in fits.values()), key=lambda fit: fit.certificate_.shortfall)
    optimum = best._scores(X)
    s = row_weights(sample_weight, len(optimum))
    unit = 1.0
    if not is_classifier(best):
        target = best._targets(np.ravel(y))
        unit = _root_mean_square(target - np.average(target, axis=0, weights=s), s) or 1.0
    runs = {
        name: SolverRun(
            fit.certificate_, _root_mean_square(fit._scores(X) - optimum, s) / unit, seconds, fit
        )
        for name, (fit, seconds) in fits.items()
    }
    return CrossCheck(runs, skipped)


def _timed_fit(model: Model, solver: str, X: Any, y: Any, sample_weight: Any) -> tuple[Any, float]:
    copy = clone(model).set_params(solver=solver)
    if solver != model.solver:
        copy.set_params(**dict.fromkeys({"learning_rate", "max_iter"} & copy.get_params().keys()))
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # the table tells
        start = time.perf_counter()
        return copy.fit(X, y, sample_weight), time.perf_counter() - start


def _root_mean_square(values: Any, weights: Any) -> float:
    return float(np.sqrt(np.average(values**2, axis=0, weights=weights).mean()))

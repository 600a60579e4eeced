"""What a contender is, and convexml as one."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any, NamedTuple

import numpy as np

import convexml as cm
from benchmarks.tasks import Problem, Task, coefficients, objective


class Score(NamedTuple):
    """The objective reached, and a certified lower bound on it. An error has the bound 0."""

    value: float
    bound: float = np.nan


class Job(NamedTuple):
    """The call that is timed, and the untimed judge of what it returns."""

    run: Callable[[], Any]
    judge: Callable[[Any], Score]


@dataclass(frozen=True)
class Entrant:
    """One solver of one library.

    Attributes
    ----------
    library : str
        The module that it needs. Each library has a process of its own.
    prepare : function of (problem, setting)
        Converts the data to the solver's format and returns the job.
    settings : tuple of float
        Tolerances or iteration counts, from the loosest. The search begins at index `first`.
    has_floor : bool
        Whether it stops short of the optimum at any tolerance: LIBLINEAR and ReHLine penalize the
        intercept, and LIBSVM holds its kernel in float32.
    """

    library: str
    name: str
    prepare: Callable[[Problem, float], Job]
    settings: tuple[float, ...] = (1e-6,)
    first: int = 0
    has_floor: bool = False

    @property
    def is_installed(self) -> bool:
        return find_spec(self.library) is not None


@dataclass(frozen=True)
class Case:
    """One row of the table.

    Attributes
    ----------
    target : float or None
        The least ratio of the peer's time to ours that is wanted.
    limit : float
        The seconds that a peer's run may take. It is given no new setting after as many in all.
    accuracy : float
        The gap that a run must reach.
    """

    suite: str
    task: Task
    ours: Entrant
    peers: tuple[Entrant, ...]
    target: float | None = None
    limit: float = 1.5
    accuracy: float = 1e-6

    @property
    def name(self) -> str:
        return f"{self.suite}: {self.task}"


def our_model(p: Problem, **settings: Any) -> Any:
    """Return convexml's unfitted estimator for the problem."""
    if p.task.variant == "signs":
        settings["constraints"] = lambda w: {"signs": w >= 0}
    models: dict[str, Callable[[], Any]] = {
        "least-squares": cm.LeastSquares,
        "ridge": lambda: cm.Ridge(p.lam),
        "lasso": lambda: cm.Lasso(p.lam),
        "logistic": lambda: cm.LogisticRegression(p.lam),
        "svm": lambda: cm.SVM(p.task.C),
        "hard-margin": cm.HardMarginSVM,
        "gaussian": lambda: cm.SVM(p.task.C, cm.Gaussian((2 * p.gamma) ** -0.5)),
    }
    return models[p.task.model]().set_params(**settings)


def our_score(problems: list[Problem], fits: list[Any]) -> Score:
    """Return the judge's objective and the certified bound, each summed over the fits."""
    values = [objective(p, *coefficients(p, fit)) for p, fit in zip(problems, fits, strict=True)]
    return Score(sum(values), sum(fit.certificate_.dual for fit in fits))


def our_fit(p: Problem, tol: float, **settings: Any) -> Job:
    """The public `fit`, with its validation and its certificate."""
    model, X = our_model(p, tol=tol, **settings), p.given
    return Job(
        lambda: model.fit(X, p.y, p.s),
        lambda fit: our_score(p.binaries(), getattr(fit, "estimators_", [fit])),
    )


OURS = Entrant("convexml", "fit", our_fit)

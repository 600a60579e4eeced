"""A model on a data set, and the judge: its objective, in plain NumPy that no contender shares."""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any, Literal

import numpy as np
import scipy.sparse as sp
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.preprocessing import scale
from sklearn.utils import gen_batches

from benchmarks.data import SOURCES, load
from convexml.arrays import Array, Matrix, dense

Model = Literal[
    "least-squares", "ridge", "lasso", "logistic", "svm", "hard-margin", "gaussian", "network"
]
Variant = Literal["", "unscaled", "weights", "dataframe", "one-vs-all", "signs"]

REGRESSIONS = ("least-squares", "ridge", "lasso")
_LASSO_SHARE = 0.01  # of the least λ that makes every coefficient 0
_TILE = 1_000_000  # entries of the kernel matrix that the judge holds at a time


@dataclass(frozen=True)
class Task:
    """What to fit. Dense columns are standardized unless the variant is "unscaled".

    Classes are split into a lower and an upper half unless it is "one-vs-all", and a real target
    at its median. "signs" constrains w ≥ 0.
    """

    model: Model
    data: str
    rows: int
    variant: Variant = ""
    C: float = 1.0

    def __str__(self) -> str:
        C = f"C={self.C:g}" if self.C != 1 else ""
        shape = f"{self.rows}x{SOURCES[self.data].columns}"
        return " ".join(filter(None, [self.model, self.data, shape, self.variant, C]))

    def at_most(self, rows: int) -> Task:
        return replace(self, rows=min(rows, self.rows))


@dataclass(frozen=True)
class Problem:
    """A task's arrays. A binary classifier's y is ±1, and s is None without weights."""

    task: Task
    X: Matrix
    y: Array
    s: Array | None
    lam: float

    @cached_property
    def gamma(self) -> float:
        """The γ of exp(−γ‖x − z‖²): scikit-learn's default."""
        return float(1 / (self.X.shape[1] * dense(self.X[:1000]).var()))

    @property
    def weight(self) -> float:
        return float(self.y.size if self.s is None else self.s.sum())

    @property
    def given(self) -> Any:
        """X as the user holds it."""
        if self.task.variant != "dataframe":
            return self.X
        import pandas as pd

        return pd.DataFrame(self.X).add_prefix("x")

    def binaries(self) -> list[Problem]:
        """Return each class against the rest, or this problem alone."""
        if self.task.variant != "one-vs-all":
            return [self]
        return [replace(self, y=2.0 * (self.y == label) - 1) for label in np.unique(self.y)]


@lru_cache(maxsize=2)
def problem(task: Task) -> Problem:
    """Return the arrays of a task."""
    X, y = load(task.data, task.rows)
    if task.model == "network":
        return Problem(task, X, y, None, 1.0)
    if not sp.issparse(X) and task.variant != "unscaled":
        X = np.ascontiguousarray(scale(X))
    if task.model == "hard-margin":  # separable, with a band cleared about the plane
        y = np.where(X[:, 0] > 0, 1.0, -1.0)
        X = X + 0.1 * np.outer(y, np.eye(X.shape[1])[0])
    elif task.model not in REGRESSIONS and task.variant != "one-vs-all":
        y = 2.0 * (y > np.median(np.unique(y))) - 1
    s = np.random.default_rng(0).uniform(0.2, 2, y.size) if task.variant == "weights" else None
    lam = 0.0 if task.model == "least-squares" else 1.0
    if task.model == "lasso":
        lam = _LASSO_SHARE * float(abs((y - y.mean()) @ X).max())
    return Problem(task, X, y, s, lam)


def kernel_scores(p: Problem, beta: Array) -> Array:
    """Return Kβ on the training rows."""
    support = np.flatnonzero(beta)
    X = dense(p.X)
    Z, tiles = X[support], gen_batches(beta.size, max(256, _TILE // max(support.size, 1)))
    return np.concatenate([rbf_kernel(X[rows], Z, p.gamma) @ beta[support] for rows in tiles])


def objective(p: Problem, w: Array, b: float) -> float:
    """Return the objective that (w, b) reaches. With a kernel, w is the β of Σ βᵢφ(xᵢ).

    A point that breaks a constraint is first moved onto it, so breaking one gains nothing.
    """
    model = p.task.model
    if p.task.variant == "signs":
        w = np.maximum(w, 0)
    scores = kernel_scores(p, w) if model == "gaussian" else p.X @ w
    f, square = scores + b, float(w @ (scores if model == "gaussian" else w))
    if model == "hard-margin":
        least = float((p.y * f).min())
        return square / 2 / least**2 if least > 0 else np.inf
    if model in REGRESSIONS:
        losses = (f - p.y) ** 2 / 2
    elif model == "logistic":
        losses = np.logaddexp(0, -p.y * f)
    else:
        losses = p.task.C * np.maximum(1 - p.y * f, 0)
    penalty = abs(w).sum() if model == "lasso" else square / 2
    return float(np.sum(losses if p.s is None else p.s * losses) + p.lam * penalty)


def coefficients(p: Problem, fitted: Any) -> tuple[Array, float]:
    """Return the (w, b) of a binary model with scikit-learn's attributes."""
    b = float(np.ravel(fitted.intercept_)[0])
    if p.task.model == "gaussian":
        return np.bincount(fitted.support_, np.ravel(dense(fitted.dual_coef_)), p.y.size), b
    w = np.ravel(dense(fitted.coef_))
    return np.pad(w, (0, p.X.shape[1] - w.size)), b  # sklearnex drops the last columns if empty

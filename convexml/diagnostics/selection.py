"""Model selection: fit on one part, choose on a second, and report once on a third."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from joblib import effective_n_jobs
from sklearn.base import clone
from sklearn.model_selection import ParameterGrid
from sklearn.utils.parallel import delayed

from convexml.diagnostics.costs import Cost, choose_cost
from convexml.diagnostics.parts import Part, as_part
from convexml.diagnostics.pipelines import fit_transformers, last_step, through, weighted
from convexml.diagnostics.running import Result, figure, run
from convexml.errors import ConvexMLError
from convexml.estimators.base import Model
from convexml.estimators.paths import path
from convexml.tables import Table

Params = dict[str, Any]


@dataclass(frozen=True, repr=False)
class Trial(Result):
    """One point of a grid, and its unpenalized costs.

    Attributes
    ----------
    params : dict
    train_cost, validation_cost : float
        NaN where the program has no solution.
    failure : ConvexMLError or None
        Why it has none.
    """

    params: Params
    train_cost: float
    validation_cost: float
    failure: ConvexMLError | None = None

    def _tables(self) -> Sequence[Table]:
        return [Table([self._cells(list(self.params))], [*self.params, "train", "validation", ""])]

    def _cells(self, names: Sequence[str], remark: str = "") -> list[str]:
        values = [" ".join(str(self.params.get(name, "")).split()) for name in names]
        remark = type(self.failure).__name__ if self.failure else remark
        return [*values, figure(self.train_cost), figure(self.validation_cost), remark]


@dataclass(frozen=True, repr=False, eq=False)
class Selection(Result):
    """The result of `select`.

    Attributes
    ----------
    params : dict
        The chosen point of the grid.
    model : estimator
        The model with those parameters, fitted on the training part.
    test_cost : float
        Its cost on the test part.
    table : list of Trial
        Every point of the grid, in the grid's order.
    cost : str
        What the costs measure.
    """

    params: Params
    model: Any
    test_cost: float
    table: list[Trial]
    cost: str

    def _tables(self) -> Sequence[Table]:
        names = list(dict.fromkeys(name for trial in self.table for name in trial.params))
        rows = [t._cells(names, "chosen" if t.params is self.params else "") for t in self.table]
        title, note = f"Selection by {self.cost}", f"Test cost: {figure(self.test_cost)}"
        return [Table(rows, [*names, "train", "validation", ""], title, [note])]


def select(
    model: Any,
    grid: Any,
    train: Any,
    validation: Any,
    test: Any,
    n_jobs: int | None = None,
    *,
    cost: Any = "auto",
) -> Selection:
    """Fit each point of a grid on `train`, and choose the one with the least cost on `validation`.

    Only the chosen model meets `test`, so its cost there is a fair estimate. Ties go to the
    smallest C or the largest λ, and then to the first in the grid. A point whose program has no
    solution, such as λ = 0 on separable classes, is listed and passed over. Along a convex model's
    λ or C the fits share their work, through `convexml.path`.

    Parameters
    ----------
    model : estimator or Pipeline
        It is not changed.
    grid : dict, or list of dicts
        Parameter name → values to try, such as `lam`, `kernel__sigma` or `ridge__lam`.
    train, validation, test : (X, y) or (X, y, sample_weight)
        Weights go to the last step and to the costs.
    n_jobs : int, optional
        joblib's. Within `joblib.parallel_config(backend="dask")` a Dask cluster does the fits.
    cost : {"auto", "squared_error", "cross_entropy", "error"} or function, default "auto"
        No cost includes the penalty. "auto" is (1/2m) Σ (h − y)² for a regressor; cross-entropy
        for a classifier with probabilities; and 0/1 error for any other, since an SVM's hinge loss
        changes its scale with C. A function takes (y_true, y_pred), and less must be better.

    Examples
    --------
    >>> import convexml as cm
    >>> train, validation, test = ([[0], [2]], [0, 4]), ([[0], [2]], [1, 3]), ([[3]], [5])
    >>> select(cm.Ridge(), {"lam": [1, 6]}, train, validation, test)
    Selection by half the mean squared error
      lam  train    validation
      1    0.22222  0.055556    chosen
      6    1.125    0.125
    Test cost: 0.055556
    """
    parts = as_part(train, "train"), as_part(validation, "validation")
    test = as_part(test, "test")
    points = list(ParameterGrid(grid))
    if not points:
        raise ValueError('The grid is empty. Give values to try, such as {"lam": [0.1, 1, 10]}.')
    candidates = [clone(model).set_params(**clone(point, safe=False)) for point in points]
    measure = choose_cost(cost, candidates)
    groups = _groups(points, candidates, effective_n_jobs(n_jobs))
    jobs = [
        delayed(_try)(candidates[group[0]], name, {i: points[i] for i in group}, *parts, measure)
        for name, group in groups
    ]
    trials: dict[int, Trial] = {}
    rank, chosen = _LAST, None
    for tried, best_rank, best in run(jobs, n_jobs, "select"):
        trials.update(tried)
        if best_rank < rank:
            rank, chosen = best_rank, best
    table = [trials[i] for i in range(len(points))]
    if chosen is None:
        raise table[0].failure or ValueError("No point of the grid has a finite validation cost.")
    return Selection(
        table[int(rank[-1])].params, chosen, measure(chosen, test), table, measure.name
    )


_LAST: tuple[float, ...] = (math.inf,)
"""The rank of no model. A model's rank is (validation cost, C or −λ, place in the grid)."""


def _groups(
    points: Sequence[Params], candidates: Sequence[Any], workers: int
) -> list[tuple[str | None, list[int]]]:
    """Return the grid's paths: the name of λ or C, and the points that differ in nothing else.

    Paths are cut into pieces if there are fewer of them than workers.
    """
    paths = defaultdict(list)
    for i, (point, candidate) in enumerate(zip(points, candidates, strict=True)):
        prefix, last = last_step(candidate)
        names = [prefix + name for name in ("lam", "C") if isinstance(last, Model)]
        name = next((name for name in names if name in point), None)
        others = tuple((key, _identity(value)) for key, value in point.items() if key != name)
        paths[name, others if name else i].append(i)
    pieces = math.ceil(workers / len(paths))
    return [
        (name, piece.tolist())
        for (name, _), group in paths.items()
        for piece in np.array_split(group, min(pieces, len(group)))
    ]


def _identity(value: Any) -> Any:
    """Return a key for a grid's value. Not all can be hashed, but a grid repeats its objects."""
    return (type(value), value) if np.isscalar(value) else id(value)


def _try(
    model: Any, name: str | None, points: dict[int, Params], train: Part, held: Part, cost: Cost
) -> tuple[dict[int, Trial], tuple[float, ...], Any]:
    """Fit one path. Return its trials, and the rank and the fitted model of the best."""
    model = clone(model)
    prefix, last = last_step(model)
    train = fit_transformers(model, train)
    held = held._replace(X=through(model, held.X)[1])
    values = [point[name] for point in points.values()] if name else []
    fits = _fits(last, name and name.removeprefix(prefix), values, train)
    trials, rank, best = {}, _LAST, None
    for (i, point), fit in zip(points.items(), fits, strict=True):
        if isinstance(fit, ConvexMLError):
            trials[i] = Trial(point, math.nan, math.nan, fit)
            continue
        trials[i] = Trial(point, cost(fit, train), cost(fit, held))
        freedom = point.get(f"{prefix}C", -point.get(f"{prefix}lam", 0))
        if (trials[i].validation_cost, freedom, i) < rank:
            rank, best = (trials[i].validation_cost, freedom, i), fit
    if prefix and best is not None:
        best = model.set_params(**{prefix.removesuffix("__"): best})
    return trials, rank, best


def _fits(model: Any, name: str | None, values: list[Any], train: Part) -> Iterator[Any]:
    """Yield the fit for each value, or the error that says why there is none."""
    try:
        if name:
            yield from path(model, train.X, train.y, name, values, train.s)
        else:
            yield model.fit(train.X, train.y, **weighted(train))
    except ConvexMLError as failure:
        if len(values) <= 1:
            yield failure
            return
        for half in (values[: len(values) // 2], values[len(values) // 2 :]):
            yield from _fits(model, name, half, train)

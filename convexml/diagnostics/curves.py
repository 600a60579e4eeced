"""Learning curves, and the verdict on whether a model suffers from bias or from variance."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.utils import _safe_indexing, check_random_state, get_tags
from sklearn.utils.parallel import delayed

from convexml.arrays import Array
from convexml.diagnostics.costs import Cost, choose_cost
from convexml.diagnostics.parts import Part, as_part
from convexml.diagnostics.pipelines import fit_transformers, last_step, weighted
from convexml.diagnostics.running import Result, figure, run
from convexml.errors import ConvexMLError
from convexml.kernels.base import is_number
from convexml.tables import Table

DEFAULT_SIZES = 12
TARGET_SHARE = 0.1
"""The default target's share of a constant prediction's cost. For squared error, R² = 0.9."""


@dataclass(frozen=True, repr=False, eq=False)
class LearningCurve(Result):
    """The result of `learning_curve`.

    Attributes
    ----------
    sizes : array of int
        The number of rows in each fit.
    train_cost, validation_cost : arrays
        Each fit's cost on its own rows, and on the whole validation part. NaN where the rows lack
        a class, or the program has no solution on them.
    cost : str
        What the costs measure.
    """

    sizes: Array
    train_cost: Array
    validation_cost: Array
    cost: str

    def _tables(self) -> Sequence[Table]:
        points = zip(self.sizes, self.train_cost, self.validation_cost, strict=True)
        rows = [(str(size), figure(train), figure(held)) for size, train, held in points]
        return [Table(rows, ("rows", "train", "validation"), f"Learning curve of {self.cost}")]


def learning_curve(
    model: Any,
    train: Any,
    validation: Any,
    sizes: Any = None,
    n_jobs: int | None = None,
    *,
    cost: Any = "auto",
    shuffle: bool = True,
    random_state: Any = 0,
) -> LearningCurve:
    """Fit on more and more of the training rows, and follow the training and validation costs.

    Curves that meet at a high cost show bias, and more rows will not help. Curves that stay apart
    show variance, and more rows will.

    Parameters
    ----------
    model, train, validation, n_jobs, cost
        As in `select`.
    sizes : sequence of int, optional
        How many rows to fit on. By default, up to 12 even steps that end at all of them.
    shuffle : bool, default True
        Whether to take the rows in a random order, with the classes in proportion, or as given.
    random_state : int or RandomState, default 0
        Seeds that order.

    Examples
    --------
    >>> import convexml as cm
    >>> train, validation = ([[0], [1], [2]], [0, 1, 4]), ([[3]], [9])
    >>> curve = learning_curve(cm.LeastSquares(), train, validation, [2, 3], shuffle=False)
    >>> curve.train_cost.round(3), curve.validation_cost.round(3)
    (array([0.   , 0.111]), array([18.   ,  5.556]))
    """
    train, validation = as_part(train, "train"), as_part(validation, "validation")
    measure, m = choose_cost(cost, [model]), train.y.size
    classes = np.unique(train.y, return_inverse=True)[1] * is_classifier(model)
    if sizes is None:
        first = max(classes.max() + 1, m // DEFAULT_SIZES)
        sizes = np.unique(np.linspace(first, m, DEFAULT_SIZES).round().astype(int))
    sizes = np.array(sizes, ndmin=1)
    if sizes.dtype.kind not in "iu" or sizes.ndim > 1 or not 1 <= sizes.min() <= sizes.max() <= m:
        raise ValueError(f"sizes must be whole numbers of rows, from 1 to {m}; got {sizes}.")
    order = _interleaved(classes, check_random_state(random_state)) if shuffle else np.arange(m)
    jobs = [delayed(_point)(model, train, order[:size], validation, measure) for size in sizes]
    train_cost, validation_cost = np.array(list(run(jobs, n_jobs, "learning curve"))).T
    return LearningCurve(sizes, train_cost, validation_cost, measure.name)


def _interleaved(classes: Array, random: np.random.RandomState) -> Array:
    """Return a random order that opens with a row of each class, and then keeps to proportion."""
    rows = np.lexsort((random.permutation(classes.size), classes))
    progress = np.concatenate([np.arange(count) / count for count in np.bincount(classes)])
    return rows[np.argsort(progress, kind="stable")]


def _point(model: Any, train: Part, rows: Array, held: Part, cost: Cost) -> tuple[float, float]:
    some = train.take(rows)
    counted = some.y if some.s is None else some.y[some.s > 0]
    if counted.size == 0 or (is_classifier(model) and not np.isin(train.y, counted).all()):
        return np.nan, np.nan
    if get_tags(model).input_tags.pairwise:  # a precomputed kernel has a column for each row
        some, held = (p._replace(X=_safe_indexing(p.X, rows, axis=1)) for p in (some, held))
    try:
        return _costs(model, some, held, cost)
    except ConvexMLError:
        return np.nan, np.nan


def _costs(model: Any, train: Part, held: Part, cost: Cost) -> tuple[float, float]:
    """Fit a copy of the model, and return its training and validation costs."""
    model = clone(model)
    train, last = fit_transformers(model, train), last_step(model)[1]
    last.fit(train.X, train.y, **weighted(train))
    return cost(last, train), cost(model, held)


_ADVICE = {
    "high bias": "Add features, lower λ or raise C. More rows will not help.",
    "high variance": "Add rows, drop features, raise λ or lower C.",
    "neither": "The model meets the target.",
}


@dataclass(frozen=True, repr=False)
class Diagnosis(Result):
    """The result of `bias_variance`.

    Attributes
    ----------
    verdict : {"high bias", "high variance", "neither"}
    train_cost, validation_cost, target : float
    bias, variance : float
        `train_cost − target`, and `validation_cost − train_cost`.
    cost, rule : str
        What the costs measure, and how the verdict follows from them.
    """

    train_cost: float
    validation_cost: float
    target: float
    cost: str
    rule: str

    @property
    def bias(self) -> float:
        return self.train_cost - self.target

    @property
    def variance(self) -> float:
        return self.validation_cost - self.train_cost

    @property
    def verdict(self) -> str:
        if self.validation_cost <= self.target:
            return "neither"
        return "high bias" if self.bias > self.variance else "high variance"

    def _tables(self) -> Sequence[Table]:
        figures = {
            "target": self.target,
            "train": self.train_cost,
            "validation": self.validation_cost,
            "bias = train − target": self.bias,
            "variance = validation − train": self.variance,
        }
        rows = [(name, figure(value)) for name, value in figures.items()]
        title = f"Verdict: {self.verdict}, by {self.cost}"
        return [Table(rows, title=title, notes=[*self.rule.splitlines(), _ADVICE[self.verdict]])]


def bias_variance(
    model: Any, train: Any, validation: Any, target: float | None = None, *, cost: Any = "auto"
) -> Diagnosis:
    """Fit a copy of the model on `train`, and say whether it underfits or overfits.

    The validation cost exceeds the target by bias + variance, where bias = training cost − target
    and variance = validation cost − training cost. The verdict names the larger of the two, or is
    "neither" if the target is met.

    Parameters
    ----------
    model, train, validation, cost
        As in `select`, but "auto" is 0/1 error for every classifier: a penalized model can have a
        high cross-entropy and still get every row right.
    target : float, optional
        The cost that a good model would reach. By default, a tenth of the training cost of the
        best constant prediction. No fit can tell noise from bias, so give it if the data are noisy.

    Examples
    --------
    >>> import convexml as cm
    >>> parabola = [[-2], [-1], [0], [1], [2]], [4, 1, 0, 1, 4]
    >>> bias_variance(cm.LeastSquares(), parabola, ([[0.5], [1.5]], [0.25, 2.25])).verdict
    'high bias'
    """
    train, validation = as_part(train, "train"), as_part(validation, "validation")
    measure = choose_cost("error" if cost == "auto" and is_classifier(model) else cost, [model])
    rule = "Rule: neither if validation ≤ target; otherwise the larger of bias and variance."
    if target is None:
        constant = DummyClassifier() if is_classifier(model) else DummyRegressor()
        target = TARGET_SHARE * _costs(constant, train, train, measure)[0]
        rule += "\nThe target is a tenth of a constant prediction's cost; more noise reads as bias."
    elif not is_number(target):
        raise ValueError(f"target must be None or a finite cost; got {target!r}.")
    costs = _costs(model, train, validation, measure)
    if np.isnan(costs).any():
        raise ValueError(f"No verdict is possible, because {measure.name} is NaN for this model.")
    return Diagnosis(*costs, target, measure.name, rule)

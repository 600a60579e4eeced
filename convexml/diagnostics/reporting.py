"""A classifier's report: 0/1 error, precision, recall, F₁, and the best threshold for F₁."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.metrics import precision_recall_curve, precision_recall_fscore_support, zero_one_loss

from convexml.arrays import Array
from convexml.diagnostics.parts import as_part
from convexml.diagnostics.running import Result, figure
from convexml.tables import Table


@dataclass(frozen=True, repr=False)
class Report(Result):
    """The result of `report`.

    Attributes
    ----------
    error : float
        The share of rows that `predict` gets wrong.
    precision, recall, f1 : float
        TP/(TP + FP), TP/(TP + FN) and 2PR/(P + R) of `predict`; 0 where that is 0/0.
    threshold, best_f1 : float
        Calling a row positive where its score ≥ `threshold` gives `best_f1`, the highest F₁ on
        these rows. `threshold` is NaN if no row is positive.
    score : str
        What the score is: `predict_proba`, or else `decision_function`. Among many classes it is
        the class's lead in that over the best other class, so `predict` has the threshold 0.
    positive : label
        The class that these figures are about. It is None in a report on many classes, whose
        figures are means over `by_class`, and whose `threshold` is NaN.
    by_class : dict of label to Report
        For many classes, the report on each against the rest.
    """

    error: float
    precision: float
    recall: float
    f1: float
    threshold: float
    best_f1: float
    score: str
    positive: Any
    by_class: dict[Any, Report]

    def _tables(self) -> Sequence[Table]:
        rows = [each._cells() for each in [*self.by_class.values(), self]]
        header = ("class", "precision", "recall", "F₁", "best threshold", "F₁ there")
        note = f"A threshold calls a row positive where {self.score} is at least as large."
        return [Table(rows, header, f"0/1 error: {figure(self.error)}", [note])]

    def _cells(self) -> list[str]:
        values = self.precision, self.recall, self.f1, self.threshold, self.best_f1
        cells = ["" if np.isnan(value) else figure(value) for value in values]
        return ["mean" if self.by_class else str(self.positive), *cells]


def report(
    model: Any, X: Any, y: Any, sample_weight: Any = None, *, positive: Any = None
) -> Report:
    """Measure a fitted classifier in the ways that skewed classes call for.

    Choose the threshold on validation rows: on the rows that chose it, its F₁ is optimistic.

    Parameters
    ----------
    model : fitted classifier or Pipeline
    X, y, sample_weight
        The rows to measure on.
    positive : label, optional
        The class to detect. By default the larger of two labels, or each of many in turn.

    Examples
    --------
    >>> import convexml as cm
    >>> X, y = [[0], [1], [2], [3], [4], [5]], [0, 0, 0, 0, 1, 1]
    >>> measured = report(cm.LogisticRegression(lam=8).fit(X, y), X, y)
    >>> measured.precision, measured.recall, measured.best_f1
    (1.0, 0.5, 1.0)
    """
    if not is_classifier(model):
        raise ValueError(f"report needs a classifier; got {type(model).__name__}.")
    X, y, s = as_part((X, y, sample_weight), "The data")
    predicted, classes = model.predict(X), np.asarray(model.classes_).tolist()
    if positive is not None and positive not in classes:
        raise ValueError(f"positive must be one of the classes {classes}; got {positive!r}.")
    error = float(zero_one_loss(y, predicted, sample_weight=s))
    score = "predict_proba" if hasattr(model, "predict_proba") else "decision_function"
    scores = np.asarray(getattr(model, score)(X))
    if scores.ndim == 1:
        scores = np.column_stack([-scores, scores])
    elif len(classes) > 2:
        second, first = np.sort(scores, axis=1)[:, -2:, None].swapaxes(0, 1)
        scores = scores - np.where(scores == first, second, first)
        score = f"its lead in {score} over the best other class"

    def against_the_rest(label: Any) -> Report:
        truth = y == label
        precision, recall, f1, _ = precision_recall_fscore_support(
            truth, predicted == label, average="binary", sample_weight=s, zero_division=0
        )
        threshold, best_f1 = _best_threshold(truth, scores[:, classes.index(label)], s)
        return Report(error, precision, recall, f1, threshold, best_f1, score, label, {})

    if positive is not None or len(classes) == 2:
        return against_the_rest(classes[1] if positive is None else positive)
    present = np.isin(classes, y) | np.isin(classes, predicted)
    by_class = {label: against_the_rest(label) for label in compress(classes, present)}
    figures = [(r.precision, r.recall, r.f1, r.best_f1) for r in by_class.values()]
    precision, recall, f1, best_f1 = np.mean(figures, axis=0).tolist()
    return Report(error, precision, recall, f1, np.nan, best_f1, score, None, by_class)


def _best_threshold(truth: Array, scores: Array, s: Array | None) -> tuple[float, float]:
    """Return the threshold with the highest F₁, and that F₁.

    It lies midway between two scores, so that rounding in a later prediction moves no row across.
    """
    if np.average(truth, weights=s) == 0:
        return np.nan, 0.0
    precision, recall, cuts = precision_recall_curve(truth, scores, sample_weight=s)
    f1 = (2 * precision * recall / np.where(recall > 0, precision + recall, 1))[:-1]
    best = f1.argmax()
    below = cuts[max(best - 1, 0)]
    midway = (below + cuts[best]) / 2
    return float(midway if midway > below else cuts[best]), float(f1[best])

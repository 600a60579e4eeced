"""The two things that a model may do with its scores: regress, or classify."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin, clone
from sklearn.utils import check_array

from convexml.arrays import Array
from convexml.estimators.base import Model
from convexml.estimators.fits import Fit
from convexml.estimators.sample import Sample
from convexml.estimators.validation import class_codes, require_measurable

MAX_LABELS = 100_000_000
"""The most classes × rows in a one-vs-all fit, which keeps several 800 MB arrays of that size."""


class Regressor(RegressorMixin, Model):  # type: ignore[misc]
    """Predicts the score itself."""

    def _encode(self, y: Array, s: Array | None) -> tuple[Array, None]:
        if y.dtype.kind not in "biuf":  # objects and text, which may hide a missing value
            y = check_array(y, ensure_2d=False, dtype=np.float64, input_name="y")
        y = np.ascontiguousarray(y, dtype=np.float64)
        require_measurable(y, s)
        return y, None

    def predict(self, X: Any) -> Array:
        """Return the score of each row."""
        return self._scores(X)[:, 0]

    def _targets(self, y: Array) -> Array:
        return self._encode(y, None)[0][:, None]


@dataclass(eq=False, repr=False, kw_only=True)
class Classifier(ClassifierMixin, Model):  # type: ignore[misc]
    """Predicts by the score's sign, or, with more than two classes, one-vs-all."""

    n_jobs: int | None = None

    def _encode(self, y: Array, s: Array | None) -> tuple[Array, Array]:
        classes, codes = class_codes(y)
        present = np.full(classes.size, True) if s is None or s.all() else np.bincount(codes, s) > 0
        if present.sum() < 2:
            where = "y" if present.all() else "the rows of positive sample_weight"
            raise ValueError(
                f"A classifier needs at least two classes, but there is only one class in {where}: "
                f"{classes[present].tolist()[0]!r}."
            )
        if present.sum() > 2 and present.sum() * y.size > MAX_LABELS:
            raise ValueError(
                f"One-vs-all holds a label for each class on each row, up to {MAX_LABELS:,}, "
                f"and y has {present.sum():,} classes on {y.size:,} rows. If y is a quantity, use "
                "a regression. Otherwise fit `y == label`, one class at a time."
            )
        if present.all():
            return codes, classes
        return np.where(present, np.cumsum(present) - 1, -1)[codes], classes[present]

    def _keep(self, sample: Sample, fits: list[Fit]) -> None:
        super()._keep(sample, fits)
        assert sample.classes is not None
        self.classes_ = sample.classes
        if len(fits) > 1:
            self.estimators_ = [clone(self) for _ in fits]
            for problem, (binary, fit) in enumerate(zip(self.estimators_, fits, strict=True)):
                binary._keep(sample.one_against_rest(problem), [fit])

    def decision_function(self, X: Any) -> Array:
        """Return the scores: positive for `classes_[1]`, or a column a class if there are more."""
        scores = self._scores(X)
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def predict(self, X: Any) -> Array:
        """Return the class with the highest score."""
        scores = self._scores(X)
        codes = scores.argmax(axis=1) if scores.shape[1] > 1 else (scores[:, 0] > 0).astype(int)
        return np.asarray(self.classes_.take(codes))

    def _targets(self, y: Array) -> Array:
        matches = y[:, None] == self.classes_
        if not matches.any(axis=1).all():
            unseen = y[~matches.any(axis=1)].tolist()[0]
            raise ValueError(f"y has the label {unseen!r}, which is not in classes_.")
        return np.asarray(2.0 * matches[:, int(self.classes_.size == 2) :] - 1)

"""A classifier's rows as the pictures need them: their classes, and their KKT roles."""

from typing import Any, NamedTuple

import numpy as np
from sklearn.base import BaseEstimator, is_classifier
from sklearn.utils.validation import check_is_fitted

from convexml.arrays import Array
from convexml.diagnostics.parts import Part, as_part
from convexml.diagnostics.pipelines import last_step
from convexml.estimators import SVM, HardMarginSVM
from convexml.plots.canvas import COLOURS

ROLE_STYLES: tuple[dict[str, Any], ...] = (
    {"marker": ".", "color": COLOURS[2]},
    {"marker": "o", "edgecolors": "black", "facecolors": "none", "linewidths": 0.9},
    {"marker": "D", "edgecolors": COLOURS[3], "facecolors": "none", "linewidths": 0.9},
)
"""How each of the `roles` is marked, in their order."""

_SAME_SLACK = 1e-6  # of a margin of 1: far above rounding, and far below what other rows would give


class Rows(NamedTuple):
    """Rows of data, with each one's class as an index into the model's `classes_`."""

    part: Part
    codes: Array

    @property
    def signs(self) -> Array:
        """y = ±1, for two classes."""
        return 2.0 * self.codes - 1


def classified(model: Any, X: Any, y: Any, sample_weight: Any) -> Rows:
    """Return the rows, once the model is known to be a fitted classifier of their labels."""
    if not isinstance(model, BaseEstimator) or not is_classifier(model):
        raise ValueError(f"This picture needs a fitted classifier; got {type(model).__name__}.")
    check_is_fitted(model)
    part = as_part((X, y, sample_weight), "The data")
    matches = part.y.astype(object)[:, None] == np.asarray(model.classes_, dtype=object)
    if not (is_known := matches.any(axis=1)).all():
        raise ValueError(
            f"y has the label {part.y[~is_known].tolist()[0]!r}, and the model has the classes "
            f"{np.asarray(model.classes_).tolist()}."
        )
    return Rows(part, matches.argmax(axis=1))


def binary_svm(model: Any) -> Any:
    """Return the model's last step if that is one of our SVMs on two classes, and else None."""
    last = last_step(model)[1]
    return last if isinstance(last, SVM | HardMarginSVM) and last.classes_.size == 2 else None


def are_training_rows(svm: Any, margins: Array) -> bool:
    """Say whether rows with these margins y∘f are the ones that `alpha_` and `slack_` describe."""
    slack = np.maximum(1 - margins, 0)
    return slack.shape == svm.slack_.shape and np.allclose(slack, svm.slack_, atol=_SAME_SLACK)


def roles(svm: Any) -> dict[str, Array]:
    """Return a mask of the rows with α = 0, of the free support vectors, and of those with α = C.

    Where α has no ceiling, all support vectors are of one kind. A smooth loss has no roles.
    """
    if "alpha" not in svm.multipliers_:
        return {}
    is_support = svm.alpha_ > 0
    if "mu" not in svm.multipliers_:
        return {"α = 0": ~is_support, "α > 0": is_support}
    is_free = svm.multipliers_["mu"] > 0
    return {"α = 0": ~is_support, "0 < α < C": is_support & is_free, "α = C": is_support & ~is_free}

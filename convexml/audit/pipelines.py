"""Finds the model inside a pipeline or a search, and the data as that model sees it."""

from typing import Any

from sklearn.base import clone
from sklearn.pipeline import Pipeline


def innermost(model: Any, X: Any, y: Any, *, refit: bool) -> tuple[Any, Any]:
    """Return the last step and its input. With `refit`, copies of the others learn from X."""
    model = getattr(model, "best_estimator_", model)
    if not isinstance(model, Pipeline):
        return model, X
    if len(model) > 1:
        X = clone(model[:-1]).fit_transform(X, y) if refit else model[:-1].transform(X)
    return innermost(model[-1], X, y, refit=refit)

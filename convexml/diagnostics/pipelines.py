"""A model as its transformers and its last step. A bare model is its own last step."""

from typing import Any

from sklearn.pipeline import Pipeline

from convexml.diagnostics.parts import Part


def last_step(model: Any) -> tuple[str, Any]:
    """Return the prefix of the last step's parameters, and that step."""
    if not isinstance(model, Pipeline):
        return "", model
    prefix, last = last_step(model[-1])
    return f"{model.steps[-1][0]}__{prefix}", last


def through(model: Any, X: Any) -> tuple[Any, Any]:
    """Return the last step of a fitted model, and X as that step receives it."""
    if not isinstance(model, Pipeline):
        return model, X
    for transformer in _transformers(model):
        X = transformer.transform(X)
    return through(model[-1], X)


def fit_transformers(model: Any, train: Part) -> Part:
    """Fit all but the last step in place, and return the part as the last step receives it."""
    if not isinstance(model, Pipeline):
        return train
    for transformer in _transformers(model):
        train = train._replace(X=transformer.fit_transform(train.X, train.y))
    return fit_transformers(model[-1], train)


def weighted(part: Part) -> dict[str, Any]:
    """Return the keywords that pass a part's weights, for callees that may take none."""
    return {} if part.s is None else {"sample_weight": part.s}


def _transformers(pipeline: Any) -> list[Any]:
    return [step for _, step in pipeline.steps[:-1] if step not in (None, "passthrough")]

"""The unpenalized cost by which models are compared."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.metrics import log_loss, mean_squared_error, zero_one_loss

from convexml.diagnostics.parts import Part
from convexml.diagnostics.pipelines import through
from convexml.estimators.builtin import BuiltIn
from convexml.network import NeuralNetwork


def squared_error(model: Any, X: Any, y: Any, s: Any) -> float:
    """Return (1/2m) Σ (hᵢ − yᵢ)²."""
    return float(mean_squared_error(y, model.predict(X), sample_weight=s)) / 2


def error(model: Any, X: Any, y: Any, s: Any) -> float:
    """Return the share of rows that are classified wrongly."""
    return float(zero_one_loss(y, model.predict(X), sample_weight=s))


def cross_entropy(model: Any, X: Any, y: Any, s: Any) -> float:
    """Return −(1/m) Σᵢ Σₖ [yₖ log hₖ + (1 − yₖ) log(1 − hₖ)], with one output for two classes."""
    if isinstance(model, NeuralNetwork):
        return model.cost(X, y, s, penalized=False)
    if isinstance(model, BuiltIn):
        return model.cost(X, y, s)
    if not (known := np.isin(y, model.classes_)).all():
        raise ValueError(f"y has the label {y[~known][0]}, which is not among {model.classes_}.")
    outputs = list(zip(model.classes_, model.predict_proba(X).T, strict=True))
    return sum(
        float(log_loss(y == label, h, sample_weight=s, labels=[False, True]))
        for label, h in (outputs[1:] if len(outputs) == 2 else outputs)
    )


@dataclass(frozen=True)
class Cost:
    """A function of (model, X, y, s), and the words that name it in a table."""

    name: str
    function: Callable[[Any, Any, Any, Any], float]

    def __call__(self, model: Any, part: Part) -> float:
        last, X = through(model, part.X)
        return self.function(last, X, part.y, part.s)


COSTS = {
    "squared_error": Cost("half the mean squared error", squared_error),
    "cross_entropy": Cost("cross-entropy", cross_entropy),
    "error": Cost("0/1 error", error),
}


def choose_cost(cost: Any, models: Sequence[Any]) -> Cost:
    """Return what `cost=` stands for. One cost serves all the models, so that they compare."""
    if callable(cost):

        def metric(model: Any, X: Any, y: Any, s: Any) -> float:
            return float(cost(y, model.predict(X), **({} if s is None else {"sample_weight": s})))

        return Cost(getattr(cost, "__name__", "the given cost"), metric)
    if not all(map(is_classifier, models)):
        suitable = ["squared_error"]
    elif all(hasattr(model, "predict_proba") for model in models):
        suitable = ["cross_entropy", "error"]
    else:
        suitable = ["error"]
    if cost not in ["auto", *suitable]:
        raise ValueError(
            f"For this model, cost must be one of {['auto', *suitable]} or a function of "
            f"(y_true, y_pred); got {cost!r}."
        )
    return COSTS[suitable[0] if cost == "auto" else cost]

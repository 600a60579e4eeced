"""What each side constraint costs: at the margin, and in all."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone

from convexml.audit.pipelines import innermost
from convexml.errors import SeparationError, UnboundedError
from convexml.estimators.base import Model
from convexml.estimators.declaration import call
from convexml.tables import Records


@dataclass(frozen=True)
class ConstraintCost:
    """One constraint's hold on the optimum.

    Attributes
    ----------
    active : bool
        Whether it holds the optimum in place, which is whether any price is not 0.
    price : float or array
        Its multiplier: the objective saved for each unit by which it is loosened, at the margin.
    cost : float
        The objective saved by dropping it and fitting again: ∞ if the model is then unbounded, and
        NaN if log-loss then has no minimizer.
    """

    active: bool
    price: Any
    cost: float


class ConstraintCosts(Records[ConstraintCost]):
    """Label → `ConstraintCost`."""

    header = ("constraint", "active", "price", "cost")

    def _cells(self, record: ConstraintCost) -> Sequence[str]:
        figure = "{:.4g}".format
        price = np.array2string(
            np.ravel(record.price), threshold=6, edgeitems=2, formatter={"float_kind": figure}
        )
        price = price if np.ndim(record.price) else figure(record.price)
        return "yes" if record.active else "no", price, figure(record.cost)


def constraint_costs(model: Any, X: Any, y: Any, sample_weight: Any = None) -> ConstraintCosts:
    """Return the price and the cost of each of a model's `constraints`, by label.

    The price is the slope of the optimum in the constraint's limit. The cost is the whole change
    when the constraint goes, so it is found by fitting again. The model itself is not changed, and
    may be the last step of a pipeline. One-vs-all has a price for each class, and sums the costs.

    Examples
    --------
    >>> import convexml as cm
    >>> model = cm.LeastSquares(constraints=lambda w, b: {"slope": w[0] <= 1, "level": b >= 0})
    >>> constraint_costs(model, [[0], [1], [2]], [1, 3, 5])
    constraint  active  price  cost
    slope       yes     2      1
    level       no      0      0
    """
    model, X = innermost(model, X, y, refit=True)
    if not isinstance(model, Model) or model.constraints is None:
        raise ValueError(
            "constraint_costs needs one of convexml's models with `constraints=` set; got "
            f"{model!r}."
        )
    labels: dict[str, None] = {}

    def fitted_without(dropped: str | None) -> Any:
        def remaining(X: Any, y: Any, s: Any, w: Any, b: Any, column: Any) -> Any:
            written = call(model.constraints, X=X, y=y, s=s, w=w, b=b, column=column)
            labels.update(dict.fromkeys(map(str, written)))
            return {label: each for label, each in written.items() if str(label) != dropped}

        return clone(model).set_params(constraints=remaining).fit(X, y, sample_weight)

    def cost(label: str) -> float:
        try:
            return abs(_objective(fitted) - _objective(fitted_without(label)))
        except UnboundedError:
            return np.inf
        except SeparationError:
            return np.nan

    fitted, costs = fitted_without(None), ConstraintCosts()
    for label in list(labels):
        price = fitted.multipliers_[label]
        active = bool(price.any())
        price = price if price.ndim else float(price)
        costs[label] = ConstraintCost(active, price, cost(label) if active else 0.0)
    return costs


def _objective(model: Any) -> float:
    return float(sum(each.certificate_.primal for each in getattr(model, "estimators_", [model])))

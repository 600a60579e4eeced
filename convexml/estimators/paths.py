"""A model fitted at many values of one parameter."""

from collections.abc import Iterable
from typing import Any, cast

import numpy as np
from sklearn.base import clone
from tqdm import tqdm

from convexml.estimators.base import Model
from convexml.estimators.builtin import BuiltIn
from convexml.risk import Solution

_OF_THE_DESIGN = ("kernel", "fit_intercept")
_STRENGTHS = ("lam", "C")


def path[AnyModel: Model](
    model: AnyModel, X: Any, y: Any, param: str, values: Iterable[Any], sample_weight: Any = None
) -> list[AnyModel]:
    """Return a fitted, certified copy of the model for each value of one parameter.

    The data are validated once. The regressions share one Gram matrix XᵀX, and each iterative fit
    starts from those before it, so values in order are the fastest.

    Examples
    --------
    >>> import convexml as cm
    >>> fits = path(cm.Ridge(), [[0], [1], [2]], [1, 3, 5], "lam", [0, 2, 6])
    >>> [float(fit.coef_[0]) for fit in fits]
    [2.0, 1.0, 0.5]
    """
    if not isinstance(model, Model):
        raise ValueError(
            f"path takes one of convexml's convex models; got {type(model).__name__}. Transform X "
            "first, or use diagnostics.select, which takes pipelines."
        )
    values = list(values)
    if param.startswith(_OF_THE_DESIGN) or "__" in param or not values:
        return [clone(model).set_params(**{param: v}).fit(X, y, sample_weight) for v in values]
    blank = clone(model).set_params(**{param: values[0]})
    models = [_with(blank, param, value) for value in values]
    for each in models:
        each._check_parameters()
    sample = models[0]._sample(X, y, sample_weight)
    starts: list[Solution | None] | None = None
    last: list[Solution] = []
    is_strength = param in _STRENGTHS and isinstance(model, BuiltIn)
    for k, each in enumerate(tqdm(models, desc=param, delay=2, leave=False)):
        before, last = last, [fit.solution for fit in each._fit(sample, starts)]
        starts = list(last)
        if is_strength and sample.classes is not None and 0 < k < len(values) - 1:
            starts = [
                _ahead(*ends, values[k - 1 : k + 2]) for ends in zip(before, last, strict=True)
            ]
    return models


def _ahead(before: Solution, last: Solution, values: list[float]) -> Solution:
    """Continue the secant through two optima to the next value, if the loss is smooth."""
    stride, coming = np.diff(values)
    if last.u is not None or last.nu is not None or not stride * coming > 0:
        return last
    share = min(coming / stride, 1)
    return Solution(last.w + share * (last.w - before.w), last.b + share * (last.b - before.b))


def _with[AnyModel: Model](blank: AnyModel, param: str, value: Any) -> AnyModel:
    """Copy an unfitted model. `clone` and `set_params` cost more than a ridge on a path does."""
    model: Any = object.__new__(type(blank))
    for name, own in (vars(blank) | {param: value}).items():
        setattr(model, name, own if own is None or np.isscalar(own) else clone(own, safe=False))
    return cast(AnyModel, model)

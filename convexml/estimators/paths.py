"""A model fitted at many values of one parameter."""

from collections.abc import Iterable
from typing import Any, TypeVar

from sklearn.base import clone
from tqdm import tqdm

from convexml.estimators.base import Model
from convexml.risk import Solution

AnyModel = TypeVar("AnyModel", bound=Model)

_OF_THE_DESIGN = ("kernel", "fit_intercept")


def path(
    model: AnyModel, X: Any, y: Any, param: str, values: Iterable[Any], sample_weight: Any = None
) -> list[AnyModel]:
    """Return a fitted, certified copy of the model for each value of one parameter.

    The data are validated once. The regressions share one Gram matrix XᵀX, and each iterative fit
    starts from the one before it, so values in order are the fastest.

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
    models = [clone(model).set_params(**{param: value}) for value in values]
    if param.startswith(_OF_THE_DESIGN) or not models:
        return [each.fit(X, y, sample_weight) for each in models]
    for each in models:
        each._check_parameters()
    sample = models[0]._sample(X, y, sample_weight)
    starts: list[Solution | None] | None = None
    for each in tqdm(models, desc=param, delay=2, leave=False):
        starts = [fit.solution for fit in each._fit(sample, starts)]
    return models

"""`path`."""

import numpy as np
import pytest
from sklearn.base import clone

import convexml as cm
from tests.support.models import data_for, scores


@pytest.mark.parametrize("m", [40, 500])
@pytest.mark.parametrize(
    ("model", "param", "values"),
    [
        (cm.Ridge(), "lam", [10, 0, 0.1]),
        (cm.Lasso(), "lam", [1e4, 30, 0, 1]),
        (cm.LogisticRegression(), "lam", [100, 1, 1e-3]),
        (cm.LogisticRegression(constraints=lambda w: {"sign": w >= 0}), "lam", [100, 1]),
        (cm.LogisticRegression(), "lam", [1, 1, 0.5, 0.4, 30, 0.01]),
        (cm.SVM(kernel=cm.Gaussian(1.0), loss="exponential"), "C", [0.1, 1, 10, 1000]),
        (cm.SVM(), "C", [10, 0.01, 1]),
        (cm.SVM(), "loss", ["logistic", "hinge", "exponential"]),
        (cm.SVM(kernel=cm.Gaussian(1.0)), "C", [10, 0.01, 1]),
        (cm.SVM(kernel=cm.Gaussian(1.0)), "kernel__sigma", [0.5, 2.0]),
        (cm.Ridge(), "fit_intercept", [True, False]),
    ],
)
def test_each_model_on_a_path_is_the_one_that_fit_gives(model, param, values, m):
    X, y = data_for(model, m)
    weights = np.resize([1, 0, 2], m)
    for value, fitted in zip(values, cm.path(model, X, y, param, values, weights), strict=True):
        alone = clone(model).set_params(**{param: value}).fit(X, y, weights)
        assert fitted.get_params()[param] == value
        assert fitted.certificate_.optimal
        np.testing.assert_allclose(scores(fitted, X), scores(alone, X), atol=1e-6)
    assert not hasattr(model, "certificate_")


def test_bad_values_are_refused_before_any_fit():
    with pytest.raises(ValueError, match="lam"):
        cm.path(cm.Ridge(), None, None, "lam", [1, -1])
    with pytest.raises(ValueError, match="Invalid parameter"):
        cm.path(cm.Ridge(), [[0], [1]], [0, 1], "alpha", [1])

"""Bad input, problems that have no optimum, and stated limits."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

import convexml as cm
from examples.gallery import NuSVM
from tests.support.models import noisy

X, target, labels = noisy()
HOLED = np.where(np.arange(40)[:, None] == 7, np.nan, X)


@pytest.mark.parametrize(
    ("model", "arguments", "message"),
    [
        (cm.Ridge(), (HOLED, target), "NaN"),
        (cm.Ridge(), (X, HOLED[:, 0]), "NaN"),
        (cm.Ridge(), (X, [None, *target[1:]]), "missing"),
        (cm.Ridge(), (X, ["a"] * 40), "could not convert"),
        (cm.Ridge(), (X, np.c_[target, target]), "1d array"),
        (cm.Ridge(), (X, target[1:]), "inconsistent numbers"),
        (cm.Ridge(), (pd.DataFrame({"a": ["x"] * 40}), target), "could not convert"),
        (cm.Ridge(), (pd.DataFrame(HOLED).convert_dtypes(), target), "NaN"),
        (cm.Ridge(), (X, target, -np.ones(40)), "must not be negative"),
        (cm.Ridge(), (X, target, np.zeros(40)), "zero"),
        (cm.Ridge(), (X, target, np.ones(3)), "each of the 40 rows"),
        (cm.Ridge(-1), (X, target), "lam"),
        (cm.Ridge(np.nan), (X, target), "lam"),
        (cm.Ridge(solver="lbfgs"), (X, target), "'osqp'"),
        (cm.Ridge(tol=0), (X, target), "tol"),
        (cm.Ridge(max_iter=1.5), (X, target), "max_iter"),
        (cm.Lasso(solver="normal"), (X, target), "solver"),
        (cm.SVM(), (X, np.ones(40)), "one class"),
        (cm.SVM(), (X, labels, labels), "one class in the rows of positive"),
        (cm.SVM(), (X, target), "continuous"),
        (cm.SVM(), (X, ["a", None] * 20), "missing"),
        (cm.SVM(-1), (X, labels), "C to be"),
        (cm.SVM(np.inf), (X, labels), "HardMarginSVM"),
        (cm.SVM(kernel="rbf"), (X, labels), "Gaussian"),
        (cm.SVM(kernel="precomputed"), (X, labels), "square"),
        (cm.SVM(kernel=lambda X, Z: -X @ Z.T), (X, labels), "semidefinite"),
        (cm.SVM(form="both"), (X, labels), "form"),
        (cm.SVM(loss="huber"), (X, labels), "loss"),
    ],
)
def test_bad_input_is_named_and_leaves_an_earlier_fit_whole(model, arguments, message):
    frame = pd.DataFrame(X[:, :2], columns=["p", "q"])
    fitted = type(model)().fit(frame, labels).set_params(**model.get_params())
    before = dict(vars(fitted))
    with pytest.raises(ValueError, match=message):
        fitted.fit(*arguments)
    assert vars(fitted).keys() == before.keys()
    assert all(value is before[name] for name, value in vars(fitted).items())


@pytest.mark.parametrize("m", [40, 3000])
@pytest.mark.parametrize("intercept", [True, False])
def test_hulls_that_meet_share_a_point(intercept, m):
    X, _, y = noisy(m)
    X, weights = X * [1e-3, 1, 1e4] + 1e7 * intercept, np.arange(m) % 5
    with pytest.raises(cm.NotSeparableError) as caught:
        cm.HardMarginSVM(fit_intercept=intercept).fit(X, y, weights)
    error = pickle.loads(pickle.dumps(caught.value))
    assert error.weights.min() == 0
    assert not error.weights[weights == 0].any()
    assert error.weights.sum() == pytest.approx(1 + intercept)
    imbalance = (error.weights * (2 * y - 1)) @ (X - error.point)
    np.testing.assert_allclose(imbalance / X.std(axis=0), 0, atol=1e-10)


@pytest.mark.parametrize("m", [40, 1000])
@pytest.mark.parametrize("kernel", [cm.Gaussian(1.0), cm.Polynomial(2)], ids=str)
def test_hulls_that_meet_in_feature_space(kernel, m):
    X, _, y = noisy(m)
    X[-1], y[-1] = X[3], 1 - y[3]
    with pytest.raises(cm.NotSeparableError) as caught:
        cm.HardMarginSVM(kernel).fit(X, y)
    beta = caught.value.weights * (2 * y - 1)
    assert abs(beta).sum() == pytest.approx(2)
    assert beta @ kernel(X) @ beta == pytest.approx(0, abs=1e-12)


@pytest.mark.parametrize("solver", ["auto", "osqp", "clarabel", "gd"])
@pytest.mark.parametrize("m", [60, 1500])
@pytest.mark.parametrize("kind", ["complete", "rare category"])
def test_separation_comes_with_its_direction(kind, m, solver):
    X, _, y = noisy(m)
    if kind == "complete":
        y = (X[:, 0] > 0.3).astype(int)
    else:
        X[:, 2] = X[:, 1] + (np.arange(m) < 3)
        y[:3] = 1
    X[:, 0] += 1e6
    with pytest.raises(cm.SeparationError) as caught:
        cm.LogisticRegression(0, solver=solver).fit(X, y)
    margins = (2 * y - 1) * (X @ caught.value.direction + caught.value.intercept)
    assert margins.min() >= -1e-8 * margins.max() < 0


def test_one_vs_all_names_the_class_that_separates():
    with pytest.raises(cm.SeparationError, match="'far'"):
        cm.LogisticRegression(0).fit([[0], [1], [0], [1], [9]], ["a", "a", "b", "b", "far"])


@pytest.mark.parametrize("model", [cm.SVM(100), cm.LogisticRegression(1e-3)], ids=str)
def test_a_fit_that_is_cut_short_says_so(model):
    with pytest.warns(ConvergenceWarning, match="not certified.*max_iter"):
        model = clone(model).set_params(max_iter=1).fit(X, labels)
    best = clone(model).set_params(max_iter=None).fit(X, labels).certificate_.primal
    assert not model.certificate_.optimal
    assert model.certificate_.dual <= best < model.certificate_.primal


@pytest.mark.parametrize(
    "ask",
    [
        cm.SVM(kernel=cm.Gaussian(1.0)).dual,
        cm.SVM(kernel=cm.Gaussian(1.0)).primal,
        cm.SVM(kernel=cm.Gaussian(1.0), solver="osqp").fit,
        cm.HardMarginSVM(cm.Gaussian(1.0), solver="clarabel").fit,
        NuSVM(kernel=cm.Gaussian(1.0)).fit,
    ],
)
def test_a_gram_matrix_too_large_to_hold_is_refused_with_a_remedy(ask):
    X, _, y = noisy(200_000)
    with pytest.raises(ValueError, match=r'solver="auto"|or SVM'):
        ask(X, y)

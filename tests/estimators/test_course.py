"""Published optima, by default and through OSQP."""

import numpy as np
import pytest
from sklearn.preprocessing import PolynomialFeatures

import convexml as cm
from tests.support.data import course, published

pytestmark = pytest.mark.parametrize("solver", ["auto", "osqp"])


def assert_published(figure, value):
    record = published(figure)
    np.testing.assert_allclose(value, record["value"], rtol=0, atol=record["tolerance"])
    np.testing.assert_allclose(value, record["computed"], rtol=1e-7)


def theta(model):
    return np.append(model.intercept_, model.coef_)


def test_house_prices(solver):
    model = cm.LeastSquares(solver=solver).fit(*course("ex1data2"))
    assert_published("ex1_multi_theta", theta(model))
    assert_published("ex1_multi_price", model.predict([[1650, 3]])[0])


def test_admissions(solver):
    X, y = course("ex2data1")
    model = cm.LogisticRegression(0, solver=solver).fit(X, y)
    assert_published("ex2_theta", theta(model))
    assert_published("ex2_cost", model.certificate_.primal / y.size)
    assert_published("ex2_cost", model.cost(X, y))
    assert_published("ex2_probability", model.predict_proba([[45, 85]])[0, 1])
    assert_published("ex2_accuracy", model.score(X, y))


def test_microchips(solver):
    X, y = course("ex2data2")
    X = PolynomialFeatures(6, include_bias=False).fit_transform(X)
    assert_published("ex2reg_accuracy", cm.LogisticRegression(solver=solver).fit(X, y).score(X, y))


def test_watermelons(solver):
    model = cm.LogisticRegression(0, solver=solver).fit(*course("watermelon_3a"))
    assert_published("watermelon_logistic", theta(model))


@pytest.mark.parametrize("C", [1, 100])
def test_the_outlier(solver, C):
    X, y = course("ex6data1")
    errors = (cm.SVM(C, solver=solver).fit(X, y).predict(X) != y).sum()
    assert_published(f"ex6_linear_C{C}", errors)


@pytest.mark.parametrize("form", ["dual", "primal"])
@pytest.mark.parametrize("name", ["heart", "heart_gamma0.07"])
def test_heart_scale(solver, name, form):
    X, y = course("heart_scale")
    sigma = (2 * published(f"{name}_objective")["params"]["gamma"]) ** -0.5
    model = cm.SVM(1, cm.Gaussian(sigma), form, solver=solver).fit(X, y)
    assert_published(f"{name}_objective", -model.certificate_.dual)
    assert_published(f"{name}_rho", -model.intercept_[0])
    assert_published(f"{name}_nSV", model.support_.size)
    assert_published(f"{name}_nBSV", (model.alpha_ == 1).sum())
    if name == "heart":
        assert_published("heart_correct", (model.predict(X) == y).sum())

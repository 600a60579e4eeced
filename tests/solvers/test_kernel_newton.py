import numpy as np
import pytest

import convexml as cm
from convexml.kernels import gram
from convexml.solvers import driver, kernel_newton
from tests.support.hard_cases import case
from tests.support.kernels import KERNELS


@pytest.mark.parametrize(("loss", "intercept"), [("logistic", True), ("exponential", False)])
@pytest.mark.parametrize("name", ["gaussian", "polynomial", "scaled"])
def test_conjugate_gradients_find_what_the_dense_factor_does(name, loss, intercept, monkeypatch):
    data = case("zero_weights", 0, m=250, n=3)
    svm = cm.SVM(5.0, KERNELS[name][0], loss=loss, fit_intercept=intercept)
    expected = svm.fit(data.X, data.labels, data.weights).decision_function(data.X)
    assert svm.solver_ == "newton"
    monkeypatch.setattr(driver, "choose", lambda *_: ["newton-cg"])
    scores = svm.fit(data.X, data.labels, data.weights).decision_function(data.X)
    assert np.allclose(scores, expected, atol=1e-7)


@pytest.mark.parametrize("family", ["plain", "C_large", "sigma_extreme", "dup_opposite"])
def test_the_gram_matrix_is_never_formed_past_its_limit(family, monkeypatch):
    monkeypatch.setattr(gram, "MAX_STORED_ROWS", 300)
    monkeypatch.setattr(kernel_newton, "_STORED_ROWS", 300)
    data = case(family, 2, m=600)
    svm = cm.SVM(data.C, cm.Gaussian(data.sigma), loss="logistic").fit(data.X, data.labels)
    assert svm.solver_ == "newton-cg"
    assert svm.certificate_.gap < 1e-8


@pytest.mark.parametrize("seed", range(12))
def test_rounding_in_a_singular_gram_matrix_does_not_throw_the_last_step(seed, monkeypatch):
    monkeypatch.setattr(driver, "choose", lambda *_: ["newton-cg"])
    data = case("zero_weights", seed, m=250, n=3)
    svm = cm.SVM(5.0, KERNELS["polynomial"][0], loss="logistic")
    assert svm.fit(data.X, data.labels, data.weights).certificate_.gap < 1e-10

import subprocess
import sys

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from sklearn.exceptions import ConvergenceWarning

import convexml as cm
from convexml.kernels import Gram
from convexml.solvers import driver
from convexml.solvers.blocks import ascent, columns
from tests.support.hard_cases import FAMILIES, case
from tests.support.kernels import KERNELS, gaussian


def rings(m, seed=0, n=3, noise=0.5, classes=2):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(m, n))
    radius = (X[:, :3] ** 2).sum(axis=1) + noise * rng.normal(size=m)
    return X, np.argsort(np.argsort(radius)) * classes // m


def true_gap(svm, K, y, s=1.0):
    """Return the relative gap of a binary fit, from its public attributes and the formula."""
    y, alpha = 2 * (y > 0) - 1, svm.alpha_.astype(np.longdouble)
    beta = svm.dual_coef_[0].astype(np.longdouble)
    assert (alpha >= 0).all()
    assert (alpha <= getattr(svm, "C", np.inf) * s).all()
    assert not svm.fit_intercept or abs(alpha @ y) < 1e-13 * alpha.sum()
    scores = K[:, svm.support_] @ beta
    margins, square = y * (scores + svm.intercept_[0]), beta @ scores[svm.support_]
    if isinstance(svm, cm.SVM):
        primal = square / 2 + svm.C * (s * np.maximum(1 - margins, 0)).sum()
    else:
        primal = square / 2 / max(min(margins.min(), 1), 1e-9) ** 2
    return float(1 - (alpha.sum() - (alpha * y) @ K @ (alpha * y) / 2) / primal)


@given(
    name=st.sampled_from(list(KERNELS)),
    m=st.integers(2, 70),
    C=st.sampled_from([1e-3, 1.0, 30.0, 1e4]),
    intercept=st.booleans(),
    least_block=st.sampled_from([8, 256]),
    seed=st.integers(0, 2**16),
)
def test_the_route_finds_the_optimum_that_osqp_does(name, m, C, intercept, least_block, seed):
    X, y = rings(m, seed)
    s = np.random.default_rng(seed).uniform(0.2, 3, m)
    model = cm.SVM(C, KERNELS[name][0], fit_intercept=intercept)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(driver, "choose", lambda *_: ["blocks"])
        patch.setattr(ascent, "_LEAST_BLOCK", least_block)
        patch.setattr(columns, "_STORED_ROWS", 500 * (seed % 2))
        ours = model.fit(X, y, s).certificate_, model.decision_function(X)
    assert model.solver_ == "blocks"
    model.set_params(solver="osqp").fit(X, y, s)
    assert ours[0].primal == pytest.approx(model.certificate_.primal, rel=1e-8)
    assert np.allclose(ours[1], model.decision_function(X), atol=1e-5)


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("name", KERNELS)
def test_every_kernel_is_solved_to_rounding_with_exact_support_vectors(name, intercept):
    (kernel, formula), (X, y) = KERNELS[name], rings(600)
    svm = cm.SVM(3.0, kernel, fit_intercept=intercept).fit(X, y)
    assert svm.solver_ == "blocks"
    assert abs(true_gap(svm, formula(X, X), y)) < 1e-9
    margins = (2 * y - 1) * svm.decision_function(X)
    assert (svm.alpha_[margins > 1 + 1e-8] == 0).all()
    assert (svm.alpha_[margins < 1 - 1e-8] == 3).all()


def test_the_judge_of_these_tests_rejects_a_wrong_answer():
    X, y = rings(300)
    svm = cm.SVM(1.0, cm.Gaussian(1.0)).fit(X, y)
    assert true_gap(svm, gaussian(1.01)(X, X), y) > 1e-5


@pytest.mark.parametrize("family", FAMILIES)
def test_awkward_data_is_certified_and_right(family, monkeypatch):
    monkeypatch.setattr(driver, "choose", lambda *_: ["blocks"])
    monkeypatch.setattr(columns, "_STORED_ROWS", 0)
    data = case(family, 5, m=320)
    kernel, K = cm.Gaussian(data.sigma), gaussian(data.sigma)(data.X, data.X)
    svm = cm.SVM(data.C, kernel).fit(data.X, data.labels, data.weights)
    assert true_gap(svm, K, data.labels, data.weights) < 1e-6
    if family not in ("dup_opposite", "mixed_scales"):  # no margin, and none that float64 holds
        hard = cm.HardMarginSVM(kernel).fit(data.X, data.separable_labels)
        assert true_gap(hard, K, data.separable_labels) < 1e-6


@pytest.mark.parametrize("factor", [1e-40, 1e-9, 1e9, 1e40])
def test_the_size_of_the_kernel_does_not_matter(factor):
    X, y = rings(400)
    plain = cm.SVM(5.0, cm.Gaussian(1.0)).fit(X, y)
    scaled = cm.SVM(5.0 / factor, factor * cm.Gaussian(1.0)).fit(X, y)
    assert np.allclose(scaled.alpha_ * factor, plain.alpha_, atol=1e-6)


@pytest.mark.parametrize("cached_columns", [0, 100, 700])
def test_every_form_of_the_data_gives_one_answer_whatever_the_cache(cached_columns, monkeypatch):
    monkeypatch.setattr(columns, "CACHE_BYTES", 4 * 700 * cached_columns)
    monkeypatch.setattr("convexml.kernels.gram.MAX_CHECKED_ROWS", 0)  # a function is then cached
    X, y = rings(700, n=120)
    kernel = cm.Gaussian(8.0)
    forms = [(kernel, X), (kernel, sp.csr_array(X)), (kernel.__call__, X)]
    forms += [("precomputed", kernel(X)), ("precomputed", np.asfortranarray(kernel(X)))]
    first, *others = (cm.SVM(2.0, k).fit(data, y).alpha_ for k, data in forms)
    assert all(np.allclose(alpha, first, atol=1e-9) for alpha in others)


@pytest.mark.parametrize("model", [cm.SVM(100.0), cm.HardMarginSVM()])
def test_free_rows_too_many_to_factor_are_solved_to_tol(model, monkeypatch):
    monkeypatch.setattr(ascent, "MAX_BLOCK", 300)
    X, y = rings(700, n=12)
    model.set_params(kernel=cm.Gaussian(1.5)).fit(X, y)
    assert model.support_.size > 500
    assert true_gap(model, gaussian(1.5)(X, X), y) < 1e-6


@pytest.mark.parametrize("intercept", [True, False])
def test_inseparable_classes_end_in_their_proof(intercept):
    X, y = rings(500, noise=2.0)
    for kernel, data in (cm.Polynomial(2), X), (cm.Gaussian(1.0), X.round(0)):
        with pytest.raises(cm.NotSeparableError) as caught:
            cm.HardMarginSVM(kernel, fit_intercept=intercept).fit(data, y)
        assert abs(kernel(data) @ (caught.value.weights * (2 * y - 1))).max() < 1e-9


def test_one_against_all_is_the_binary_fits_and_makes_one_full_pass(monkeypatch):
    X, y = rings(900, classes=3)
    passes, multiply = [], Gram.__matmul__
    monkeypatch.setattr(Gram, "__matmul__", lambda K, B: passes.append(B.shape) or multiply(K, B))
    svm = cm.SVM(2.0, cm.Gaussian(1.0)).fit(X, y)
    assert passes == [(900, 3)]
    for label, alpha in enumerate(svm.alpha_):
        assert np.allclose(alpha, cm.SVM(2.0, cm.Gaussian(1.0)).fit(X, y == label).alpha_)


def test_a_path_starts_warm_and_ends_where_cold_fits_do():
    X, y = rings(1500)
    values = [1.0, 1.2, 50.0, 0.1]
    warm = cm.path(cm.SVM(kernel=cm.Gaussian(1.0)), X, y, "C", values)
    cold = [cm.SVM(C, cm.Gaussian(1.0)).fit(X, y) for C in values]
    assert all(np.allclose(a.alpha_, b.alpha_, atol=1e-6) for a, b in zip(warm, cold, strict=True))
    assert warm[1].n_iter_ < cold[1].n_iter_


def test_a_fit_repeats_to_the_bit_and_shows_its_gap(capsys):
    X, y = rings(1500)
    quiet = cm.SVM(1.0, cm.Gaussian(1.0)).fit(X, y)
    assert capsys.readouterr().err == ""
    assert np.array_equal(
        cm.SVM(1.0, cm.Gaussian(1.0), verbose=True).fit(X, y).alpha_, quiet.alpha_
    )
    assert "gap" in capsys.readouterr().err


def test_max_iter_ends_the_fit_uncertified():
    with pytest.warns(ConvergenceWarning, match="after 2 iterations"):
        svm = cm.SVM(1.0, cm.Gaussian(1.0), max_iter=2).fit(*rings(1500))
    assert not svm.certificate_.optimal


def test_a_classroom_fit_and_its_picture_do_not_load_numba():
    script = """if True:
        import sys, numpy as np, convexml as cm
        X = np.random.default_rng(0).normal(size=(150, 2))
        svm = cm.SVM(kernel=cm.Gaussian(1.0)).fit(X, X[:, 0] * X[:, 1] > 0)
        svm.predict(np.zeros((40_000, 2)))
        assert svm.solver_ == "osqp" and "numba" not in sys.modules
    """
    subprocess.run([sys.executable, "-c", script], check=True)

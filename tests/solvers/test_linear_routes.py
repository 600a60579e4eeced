"""The routes for large linear classifiers, each held to the optimum that OSQP finds."""

from dataclasses import replace

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import ConvergenceWarning

import convexml as cm
from convexml.risk import grade
from convexml.solvers import driver, existence
from tests.support.hard_cases import FAMILIES, case


def noisy(seed, m, n, density=1.0, noise=0.5):
    rng = np.random.default_rng(seed)
    X = rng.normal(0.5, 1, (m, n)) * (rng.random((m, n)) < density)
    score = X @ rng.normal(size=n)
    score += noise * score.std() * rng.normal(size=m)
    y = np.where(score > np.quantile(score, 0.6), 1, -1)
    return (X if density == 1 else sp.csr_array(X)), y, rng.uniform(0.2, 3, m)


def by(route, model, *data):
    """Fit by one route alone, so that no other can make up for it."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(driver, "choose", lambda risk, options: [route])
        model.fit(*data)
    assert model.certificate_.optimal
    return model


def assert_same_optimum(route, model, *data, atol):
    expected = by("osqp", model, *data)
    primal, coef = expected.certificate_.primal, expected.coef_.copy()
    found = by(route, model, *data)
    assert found.certificate_.primal == pytest.approx(primal, rel=2e-6)
    assert_allclose(found.coef_, coef, atol=atol * max(abs(coef).max(), 1))


seeds = st.integers(0, 10**6)
shapes = st.sampled_from([(60, 4), (90, 12), (20, 50)])
densities = st.sampled_from([1.0, 0.4])
prices = st.sampled_from([0.01, 1.0, 100.0])


@pytest.mark.parametrize("route", ["augmented", "interior"])
@given(seeds, shapes, densities, prices, st.booleans())
def test_soft_margin_is_osqps(route, seed, shape, density, C, intercept):
    model = cm.SVM(C, fit_intercept=intercept)
    assert_same_optimum(route, model, *noisy(seed, *shape, density), atol=1e-5)


@pytest.mark.parametrize("route", ["augmented", "interior"])
@given(seeds, shapes)
def test_hard_margin_is_osqps(route, seed, shape):
    assert_same_optimum(route, cm.HardMarginSVM(), *noisy(seed, *shape, noise=0), atol=1e-5)


@given(seeds, st.sampled_from([cm.SVM(0.1), cm.SVM(fit_intercept=False), cm.HardMarginSVM()]))
def test_coordinate_ascent_reaches_osqps_optimum(seed, model):
    assert_same_optimum("coordinates", model, *noisy(seed, 30, 150, 0.2), atol=2e-3)


@pytest.mark.parametrize("route", ["inexact", "newton"])
@given(
    seeds, shapes, densities, prices, st.sampled_from(["logistic", "exponential"]), st.booleans()
)
def test_smooth_loss_is_osqps(route, seed, shape, density, C, loss, intercept):
    model = cm.SVM(C, loss=loss, fit_intercept=intercept)
    assert_same_optimum(route, model, *noisy(seed, *shape, density), atol=1e-3)


@given(seeds, densities, st.booleans())
def test_projected_steps_reach_osqps_optimum(seed, density, intercept):
    def constraints(w, b):
        return {"signs": w[:3] >= 0, "sum": w[3] + w[4] == 1, "mixed": w[5] + b <= 0.1}

    model = cm.LogisticRegression(constraints=constraints, fit_intercept=intercept)
    assert_same_optimum("projected", model, *noisy(seed, 80, 6, density), atol=1e-7)
    assert (model.coef_[0, :3] * model.multipliers_["signs"] == 0).all()


def test_support_vectors_are_exactly_osqps():
    X, y, s = noisy(0, 400, 5)
    found, expected = cm.SVM().fit(X, y, s), cm.SVM(solver="osqp").fit(X, y, s)
    assert found.solver_ == "augmented"
    assert_array_equal(found.support_, expected.support_)
    assert_allclose(found.alpha_, expected.alpha_, atol=1e-9)


@pytest.mark.parametrize("shape", [(12_000, 5, 1.0), (3000, 80, 0.1), (1500, 2000, 0.01)])
def test_inexact_steps_agree_with_tighter_ones(shape):
    X, y, s = noisy(1, *shape)
    found = by("inexact", cm.LogisticRegression(), X, y, s)
    tight = by("inexact", cm.LogisticRegression(tol=1e-12), X, y, s)
    assert_allclose(found.coef_, tight.coef_, atol=1e-3 if shape[1] > 1000 else 1e-4)


def test_newton_goes_on_where_coordinate_ascent_stops():
    X, y, _ = noisy(2, 1100, 1100, 0.004)
    assert cm.SVM(0.1).fit(X, y).solver_ == "coordinates"
    assert by("augmented", cm.SVM(0.1), X, y).certificate_.gap < 1e-6


@pytest.mark.parametrize("family", FAMILIES)
def test_awkward_families_are_certified(family):
    c = case(family, seed=5, m=4000, n=12)
    assert cm.SVM(c.C).fit(c.X, c.labels, c.weights).certificate_.optimal
    assert cm.LogisticRegression(1 / c.C).fit(c.X, c.labels, c.weights).certificate_.optimal
    if c.separable_labels is not None:
        assert cm.HardMarginSVM().fit(c.X, c.separable_labels, c.weights).certificate_.optimal


@pytest.mark.parametrize("model", [cm.SVM(), cm.LogisticRegression()])
def test_fits_repeat_exactly_and_heed_max_iter(model, capsys):
    X, y, _ = noisy(3, 12_000, 6)
    first = model.fit(X, y).coef_
    assert_array_equal(model.set_params(verbose=True).fit(X, y).coef_, first)
    assert "gap" in capsys.readouterr().err
    with pytest.warns(ConvergenceWarning):
        assert model.set_params(max_iter=1).fit(X, y).n_iter_ == 1


@pytest.mark.parametrize("model", [cm.SVM(), cm.LogisticRegression()])
def test_a_spoilt_point_is_not_certified(model, monkeypatch):
    def spoilt(risk, solution, tol):
        return grade(risk, replace(solution, w=1.05 * solution.w), tol)

    monkeypatch.setattr(driver, "grade", spoilt)
    with pytest.warns(ConvergenceWarning):
        model.fit(*noisy(4, 12_000, 6))


def one_hot_with_a_pure_level(m):
    """Overlapping classes, except that one rare level of a category is always positive."""
    X, y, _ = noisy(5, m, 4)
    level = np.arange(m) % 5
    level[np.flatnonzero(y > 0)[:7]] = 5
    return np.column_stack([X, np.eye(7)[level]]), y  # the last column is empty


def test_large_inseparable_data_need_no_hull_search(monkeypatch):
    monkeypatch.delattr(existence, "nnls")
    X, y = one_hot_with_a_pure_level(8000)
    with pytest.raises(cm.NotSeparableError) as caught:
        cm.HardMarginSVM().fit(X, y)
    weights = caught.value.weights
    assert weights.min() >= 0
    assert_allclose([weights[y > 0].sum(), weights[y < 0].sum()], 1)
    assert_allclose((weights * y) @ X, 0, atol=1e-10)


def test_large_separated_data_need_no_linear_program(monkeypatch):
    monkeypatch.delattr(existence, "linprog")
    X, y = one_hot_with_a_pure_level(8000)
    with pytest.raises(cm.SeparationError) as caught:
        cm.LogisticRegression(0).fit(X, y)
    margins = y * (X @ caught.value.direction + caught.value.intercept)
    assert_array_equal(np.flatnonzero(abs(margins) > 1e-8 * margins.max()), np.flatnonzero(X[:, 9]))
    assert margins[X[:, 9] > 0].min() > 0


def test_without_a_penalty_dependent_columns_get_the_least_norm():
    X, y = one_hot_with_a_pure_level(8000)
    y[np.flatnonzero(X[:, 9])[:3]] = -1
    model = cm.LogisticRegression(0).fit(X, y)
    assert model.certificate_.optimal
    assert_allclose([model.coef_[0, 4:].sum(), model.coef_[0, -1]], 0, atol=1e-8)

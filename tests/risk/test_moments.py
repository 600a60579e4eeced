"""The Gram pass keeps to its stated rounding, and the bound built on it is a true one."""

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st

import convexml as cm
from convexml.risk import L1, L2, SQUARED, Features, Risk, Solution, grade
from convexml.risk.moments import moments
from convexml.risk.quadratic import bracket

LONG = np.longdouble


def data(seed, m=6001, n=9, density=1.0):
    rng = np.random.default_rng(seed)
    Z = (rng.normal(size=(m, n)) + rng.uniform(0, 30, n)) * (rng.random((m, n)) < density)
    y = Z @ rng.normal(size=n) + rng.normal(size=m)
    return Z * 10.0 ** rng.integers(-4, 5, n), y, rng.uniform(0.01, 5, m)


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("layout", [np.ascontiguousarray, np.asfortranarray, sp.csr_array])
@pytest.mark.parametrize(("m", "n", "density"), [(50, 3, 1), (6001, 9, 1), (777, 70, 0.1)])
def test_the_gram_matrix_is_within_its_rounding(m, n, density, layout, intercept):
    X, y, h = data(0, m, n, density)
    known = moments(layout(X), y, h, intercept)
    Z = np.column_stack([X, y, np.ones(m)]).astype(LONG) - known.centre
    error = abs(known.gram - (Z.T * h) @ Z) / np.outer(known.spreads, known.spreads)
    assert error.max() <= known.rounding < 1e-12
    assert known.lengths == pytest.approx(np.sqrt(h @ X**2), rel=1e-12)


@given(
    st.integers(0, 10**6),
    st.sampled_from([L2(0.0), L2(3.0), L1(40.0)]),
    st.booleans(),
    st.sampled_from([0, 1e-13, 1e-10, 1e-7, 1e-2]),
)
def test_the_bound_is_never_above_the_optimum(seed, penalty, intercept, distance):
    X, y, h = data(seed)
    model = cm.Lasso if isinstance(penalty, L1) else cm.Ridge
    fit = model(penalty.lam, fit_intercept=intercept).fit(X, y, h)

    def objective(w, b):
        return h @ (X.astype(LONG) @ w + b - y) ** 2 / 2 + penalty.value(w)

    w = fit.coef_ * (1 + distance * np.random.default_rng(seed).normal(size=9))
    primal, dual, _ = bracket(moments(X, y, h, intercept), penalty, w, fit.intercept_)
    assert -np.inf < dual <= objective(fit.coef_, fit.intercept_)
    assert primal == pytest.approx(float(objective(w, fit.intercept_)), rel=1e-8)


@pytest.mark.parametrize("penalty", [L2(0.0), L2(3.0), L1(40.0)])
def test_a_wrong_point_is_refused_though_the_moments_are_known(penalty):
    X, y, h = data(1)
    fit = (cm.Lasso if isinstance(penalty, L1) else cm.Ridge)(penalty.lam).fit(X, y, h)
    risk = Risk(Features(X, h, True), y, SQUARED, penalty)
    risk.features.curvature.moments(y)
    assert grade(risk, Solution(fit.coef_, fit.intercept_), 1e-6).optimal
    assert not grade(risk, Solution(fit.coef_, fit.intercept_ + 0.01), 1e-6).optimal
    assert not grade(risk, Solution(fit.coef_ * 1.001, fit.intercept_), 1e-6).optimal
    assert not grade(risk, Solution(fit.coef_ * np.nan, fit.intercept_), 1e-6).optimal


def test_the_moments_prove_nothing_about_a_direction_that_they_cannot_see():
    rng = np.random.default_rng(2)
    x, hidden, h = rng.normal(size=6000), rng.normal(size=6000), np.ones(6000)
    X, y = np.column_stack([x, x + 1e-11 * hidden]), x + hidden + rng.normal(size=6000)
    blind = cm.LeastSquares().fit(X[:, :1], y)
    point = Solution(np.append(blind.coef_, 0), blind.intercept_)
    risk = Risk(Features(X, h, True), y, SQUARED, L2(0.0))
    assert bracket(risk.features.curvature.moments(y), L2(0.0), point.w, point.b)[1] == -np.inf
    assert grade(risk, point, 1e-6).gap > 0.3

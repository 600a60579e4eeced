"""Each route for a large regression finds the optimum of the declared program."""

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st

import convexml as cm
from convexml.risk import L1, L2, SQUARED, Features, Risk, curvature, grade
from convexml.solvers import Options
from convexml.solvers.lasso import columns
from convexml.solvers.routes import route
from tests.support.hard_cases import cases

LAYOUTS = [np.ascontiguousarray, np.asfortranarray, sp.csr_array]


def data(seed, m, n, density=1.0):
    rng = np.random.default_rng(seed)
    X = (rng.normal(size=(m, n)) + rng.normal(size=(m, 1)) + 1) * (rng.random((m, n)) < density)
    y = X[:, :5].sum(axis=1) + rng.normal(size=m) + 3
    return X, y, rng.uniform(0.1, 3, m)


@pytest.mark.parametrize(
    ("name", "penalty", "shape"),
    [
        ("normal", L2(0.7), (40, 9)),
        ("wide", L2(0.7), (12, 30)),
        ("wide", L2(0.0), (12, 30)),
        ("krylov", L2(0.7), (12, 30)),
        ("krylov", L2(0.0), (12, 30)),
        ("krylov", L2(0.0), (40, 9)),
        ("lasso", L1(2.0), (40, 9)),
        ("lasso", L1(0.05), (12, 30)),
    ],
)
@given(st.integers(0, 10**6), st.sampled_from(LAYOUTS), st.booleans())
def test_routes_agree_with_osqp(name, penalty, shape, seed, layout, intercept):
    X, y, s = data(seed, *shape, density=0.7)
    model = cm.Lasso if isinstance(penalty, L1) else cm.Ridge
    declared = model(penalty.lam, fit_intercept=intercept, solver="osqp").fit(X, y, s)
    risk = Risk(Features(layout(X), s, intercept), y, SQUARED, penalty)
    with np.errstate(all="ignore"):
        found = route(name)(risk, Options(program=None, tol=1e-12), None)
    assert grade(risk, found, 1e-9).optimal
    assert found.w == pytest.approx(declared.coef_, abs=1e-6)
    assert found.b == pytest.approx(declared.intercept_, abs=1e-6)
    if name == "lasso":
        assert np.array_equal(found.w == 0, declared.coef_ == 0)


@pytest.mark.parametrize("intercept", [True, False])
def test_sweeps_of_sparse_columns_agree_with_osqp(intercept):
    X, y, s = data(0, 60, 25, density=0.3)
    declared = cm.Lasso(3, fit_intercept=intercept).fit(X, y, s)
    w, _ = columns.minimize(sp.csr_array(X), s, intercept, L1(3.0), np.zeros(25), s * y, 1e-10)
    assert w == pytest.approx(declared.coef_, abs=1e-8)
    assert np.array_equal(w == 0, declared.coef_ == 0)
    assert 0 < np.count_nonzero(w) < 25


@pytest.mark.parametrize(
    ("m", "n", "density", "share"),
    [(100, 900, 1, 0.1), (100, 900, 1, 1e-3), (900, 400, 1, 1e-3), (1500, 2500, 0.004, 0.02)],
)
def test_working_sets_meet_the_conditions_on_every_column(m, n, density, share):
    X, y, s = data(1, m, n, density)
    lam = share * abs(s * (y - np.average(y, weights=s)) @ X).max()
    model = cm.Lasso(lam).fit(X if density == 1 else sp.csr_array(X), y, s)
    forces, support = s * (y - model.predict(X)) @ X / lam, model.coef_ != 0
    assert model.certificate_.optimal
    assert 0 < support.sum() < n
    assert abs(forces).max() <= 1 + 1e-4
    assert forces[support] == pytest.approx(np.sign(model.coef_[support]), abs=1e-4)


def test_the_least_lambda_that_empties_the_support_leaves_exact_zeros():
    X, y, _ = data(2, 500, 6)
    assert not cm.Lasso(abs((y - y.mean()) @ X).max()).fit(X, y).coef_.any()


@pytest.mark.parametrize(("lam", "name"), [(1.0, "krylov"), (0.0, "wide")])
def test_wide_sparse_data_match_the_pseudoinverse(lam, name):
    X, y, _ = data(3, 600, 1500, density=0.02)
    model = cm.Ridge(lam).fit(sp.csr_array(X), y)
    Z = X - X.mean(axis=0)
    beta = np.linalg.pinv(Z @ Z.T + lam * np.eye(600), hermitian=True, rtol=1e-12) @ (y - y.mean())
    assert (model.solver_, model.certificate_.optimal) == (name, True)
    assert model.coef_ == pytest.approx(beta @ Z, abs=1e-4)


def test_wide_data_with_repeated_rows_get_the_least_norm():
    X, y, _ = data(4, 30, 300)
    X[1] = X[0]
    model = cm.LeastSquares().fit(X, y)
    least = np.linalg.lstsq(X - X.mean(axis=0), y - y.mean(), rcond=1e-10)[0]
    assert model.certificate_.optimal
    assert model.coef_ == pytest.approx(least, abs=1e-11)


@pytest.mark.parametrize("model", [cm.Ridge(), cm.Lasso()])
def test_a_path_reads_the_rows_once(model, monkeypatch):
    X, y, s = data(5, 6000, 10)
    s[0], passes, moments = 0, [], curvature.moments
    monkeypatch.setattr(curvature, "moments", lambda *given: passes.append(1) or moments(*given))
    monkeypatch.setattr(Features, "pull", None)
    fits = cm.path(model, X, y + 1e6, "lam", np.logspace(4, -1, 8), s)
    assert len(passes) == 1
    assert all(fit.certificate_.optimal for fit in fits)


@pytest.mark.parametrize("case", cases([11], m=6000), ids=lambda case: case.name)
def test_hard_cases_are_certified(case):
    for model in (cm.LeastSquares(), cm.Ridge(1 / case.C), cm.Lasso(1 / case.C)):
        assert model.fit(case.X, case.target, case.weights).certificate_.optimal

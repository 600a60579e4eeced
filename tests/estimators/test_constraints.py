"""`constraints=` on the built-in models."""

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import nnls
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

import convexml as cm
from examples.gallery import SVR
from tests.support.hard_cases import FAMILIES, case
from tests.support.models import data_for, noisy

X, target, labels = noisy(60)
MODELS = [
    cm.LeastSquares(),
    cm.Ridge(2.0),
    cm.Lasso(2.0),
    cm.LogisticRegression(),
    cm.LogisticRegression(0),
    cm.SVM(),
    cm.SVM(loss="exponential"),
    SVR(),
]
CONSTRAINTS = {
    "linear": lambda w, b: {"cap": w[0] <= 0.5, "tie": w[1] + w[2] == b / 10, "idle": w >= -50},
    "absolute": lambda w: {"cap": cp.abs(w[0] - w[1]) <= 0.5, "idle": cp.norm1(w) <= 50},
    "ball": lambda w, b: {"cap": cp.norm(w, 2) <= 0.5, "idle": cp.square(b) <= 900},
    "cone": lambda w: {"cap": cp.SOC(cp.Constant(0.5), w), "idle": w <= [9, np.inf, 9]},
}


@pytest.mark.parametrize("kind", CONSTRAINTS)
@pytest.mark.parametrize("model", MODELS, ids=str)
def test_the_fit_is_the_optimum_of_the_declared_program_and_of_its_dual(model, kind):
    X, y = data_for(model, 60)
    model = clone(model).set_params(constraints=CONSTRAINTS[kind]).fit(X, y)
    value = model.certificate_.primal
    assert cm.solve(model.primal(X, y)).primal == pytest.approx(value, rel=1e-6)
    assert cm.solve(model.dual(X, y)).primal == pytest.approx(value, rel=1e-6)
    assert model.multipliers_["cap"].any()
    assert not model.multipliers_["idle"].any()
    assert {"cap", "idle"} <= model.certificate_.by_constraint.keys()
    is_bound = kind == "linear" and not isinstance(model, SVR)
    assert model.certificate_.method == ("bound" if is_bound else "kkt")
    assert cm.certify(model, X, y).optimal
    model.coef_ = model.coef_ * 1.05
    assert not cm.certify(model, X, y).optimal


def test_non_negative_least_squares_has_exact_zeros():
    X, y, _ = noisy(3000, 12)
    model = cm.LeastSquares(fit_intercept=False, constraints=lambda w: {"sign": w >= 0}).fit(X, y)
    expected = nnls(X, y)[0]
    np.testing.assert_allclose(model.coef_, expected, rtol=1e-11)
    assert np.array_equal(model.multipliers_["sign"] > 0, expected == 0)


@pytest.mark.parametrize("m", [80, 400])
@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("make", [cm.Ridge, cm.Lasso, cm.LogisticRegression, cm.SVM])
def test_signs_on_awkward_data(make, family, m):
    c = case(family, 5, m)
    model = make(c.C if make is cm.SVM else 1 / c.C, constraints=lambda w: {"sign": w[::2] >= 0})
    model.fit(c.X, c.target if make in (cm.Ridge, cm.Lasso) else c.labels, c.weights)
    assert model.certificate_.gap < 1e-8
    assert np.ravel(model.coef_)[::2].min() >= 0


@given(st.sampled_from(MODELS[:5]), st.integers(0, 2**32), st.booleans())
def test_the_route_for_tall_data_finds_osqps_optimum(model, seed, intercept):
    X, y = data_for(model, 300, seed=seed)
    A = np.random.default_rng(seed).normal(size=(6, 3))

    def sides(w, b):
        return {"rows": cp.reshape(A @ w, (2, 3), "C") <= 0.5, "tie": w[1] == w[2] + b / 9}

    model = clone(model).set_params(constraints=sides, fit_intercept=intercept)
    fast, declared = (clone(model).set_params(solver=name).fit(X, y) for name in ("auto", "osqp"))
    assert fast.solver_ == ("osqp" if isinstance(model, cm.Lasso) else "projected")
    np.testing.assert_allclose(fast.coef_, declared.coef_, atol=1e-9)
    for label, prices in declared.multipliers_.items():
        np.testing.assert_allclose(fast.multipliers_[label], prices, rtol=1e-7, atol=1e-7)
    is_slack = (A @ np.ravel(fast.coef_)).reshape(2, 3) < 0.5 - 1e-9
    assert not fast.multipliers_["rows"][is_slack].any()


@pytest.mark.parametrize("limit", [lambda b: b >= 0, lambda b: cp.abs(b - 1) <= 1])
def test_a_bound_on_b_refers_to_the_users_intercept(limit):
    far = X[:, :1] + 1e4
    model = cm.LeastSquares(constraints=lambda b: {"level": limit(b)}).fit(far, target + 1e3)
    assert model.intercept_ == pytest.approx(0, abs=1e-7)
    np.testing.assert_allclose(model.coef_, np.linalg.lstsq(far, target + 1e3)[0], rtol=1e-9)


@given(st.sampled_from(MODELS), st.integers(0, 2**32), st.floats(-1, 0.5))
def test_a_price_is_the_slope_of_the_optimum(model, seed, limit):
    X, y = data_for(model, 60, seed=seed)

    def fitted(limit):
        cap = {"constraints": lambda w: {"cap": w[0] - w[1] <= limit}}
        return clone(model).set_params(**cap).fit(X, y)

    step, middle = 1e-4, fitted(limit)
    below, at, above = (
        m.certificate_.primal for m in (fitted(limit - step), middle, fitted(limit + step))
    )
    # The optimum is convex in the limit, so its slope lies between the two one-sided differences.
    rounding = 1e-12 * at / step
    assert (at - above) / step - rounding <= middle.multipliers_["cap"]
    assert middle.multipliers_["cap"] <= (below - at) / step + rounding


@pytest.mark.parametrize("model", [*MODELS, cm.HardMarginSVM()], ids=str)
@pytest.mark.parametrize("low", [lambda w: w[0] <= 0, lambda w: cp.norm(w) <= 0.5])
@pytest.mark.parametrize("m", [40, 300])
def test_conflicting_constraints_are_named(model, low, m):
    def conflict(w):
        return {"high": w[0] >= 1, "bystander": w[1] <= 5, "low": low(w)}

    with pytest.raises(cm.InfeasibleError) as caught:
        clone(model).set_params(constraints=conflict).fit(*data_for(model, m))
    assert set(caught.value.constraints) == {"high", "low"}


def test_a_constraint_can_conflict_with_the_hard_margin():
    model = cm.HardMarginSVM(constraints=lambda w: {"wrong way": w[0] <= -1})
    with pytest.raises(cm.InfeasibleError) as caught:
        model.fit(*data_for(model))
    assert set(caught.value.constraints) == {"alpha", "wrong way"}


def test_a_constraint_can_stop_separation_or_leave_it():
    X, y = [[0], [1], [2], [3]], [0, 0, 1, 1]
    for cap in (lambda w: w <= 2, lambda w: cp.norm(w) <= 2):
        model = cm.LogisticRegression(0, constraints=lambda w, cap=cap: {"cap": cap(w)}).fit(X, y)
        assert model.coef_[0, 0] == pytest.approx(2, rel=1e-6)
    for floor in (lambda w: w >= 0, lambda w: cp.sqrt(w) >= 1):
        with pytest.raises(cm.SeparationError):
            cm.LogisticRegression(0, constraints=lambda w, f=floor: {"floor": f(w)}).fit(X, y)


def by_name(X, w, column):
    group = X.value[:, column["c"]]
    covariance = (group - group.mean()) @ X.value / group.size
    return {"sign": w[column["b"]] >= 0, "fair": cp.abs(covariance @ w) <= 0.01}


def test_names_pass_through_a_pipeline_and_a_search():
    frame = pd.DataFrame(X, columns=["a", "b", "c"])
    scaler = cm.FeatureScaler().set_output(transform="pandas")
    pipeline = make_pipeline(scaler, cm.LogisticRegression(constraints=by_name))
    search = GridSearchCV(pipeline, {"logisticregression__lam": [1, 10]}, cv=2, error_score="raise")
    search.fit(frame, labels)
    assert search.best_estimator_[-1].coef_[0, 1] == 0
    covariance = np.cov(search.decision_function(frame), scaler.fit_transform(frame)["c"], ddof=0)
    assert abs(covariance[0, 1]) == pytest.approx(0.01)
    assert cm.constraint_costs(search, frame, labels)["fair"].active
    with pytest.raises(ValueError, match=r"no column 'c'.*set_output"):
        make_pipeline(cm.FeatureScaler(), clone(pipeline[-1])).fit(frame, labels)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (cm.SVM(kernel=cm.Gaussian(1), constraints=lambda w: {"a": w >= 0}), "no coefficients"),
        (cm.SVM(constraints=lambda w: {"alpha": w >= 0}), "own constraint 'alpha'"),
        (cm.SVM(constraints=lambda w: [w >= 0]), "must return a dictionary"),
        (cm.SVM(constraints=lambda w: {"a": True}), "not a cvxpy constraint"),
        (cm.SVM(constraints=lambda v: {"a": v >= 0}), "asks for 'v'"),
        (cm.SVM(constraints=lambda w: {"a": cp.norm(w) >= 1}), "not convex"),
        (cm.SVM(constraints=lambda w: {"a": w >= np.nan}), "NaN"),
        (cm.SVM(constraints={"a": 1}), "a function"),
        (cm.Ridge(constraints=lambda w: {"a": w >= 0}, solver="normal"), "with constraints"),
        (cm.Ridge(constraints=lambda w: {"a": cp.norm(w) <= 1}, solver="osqp"), "OSQP takes only"),
    ],
)
def test_bad_constraints_are_refused(model, message):
    with pytest.raises(ValueError, match=message):
        model.fit(X, labels)


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("n", [3, 60])
def test_linear_constraints_are_read_exactly_on_few_columns_and_on_many(n, intercept):
    def constraints(w, b):
        return {
            "far": 0.1 * w[0] + 0.3 * b <= 1e20,
            "open": w[:2] >= np.array([-np.inf, 1e-20]),
            "tie": w[1] == 3 * w[2] + 1,
        }

    model = cm.Ridge(constraints=constraints, fit_intercept=intercept)
    sides = model._side_constraints(model._sample(*noisy(10, n)[:2], None))[0].sides()
    expected = np.zeros((4, n))
    expected[:, :3] = [[0.1, 0, 0], [0, 0, 0], [0, -1, 0], [0, 1, -3]]
    np.testing.assert_array_equal(sides.A, expected)
    np.testing.assert_array_equal(sides.a, [0.3 * intercept, 0, 0, 0])
    np.testing.assert_array_equal(sides.h, [1e20, 1, -1e-20, 1])

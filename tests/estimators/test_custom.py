"""Models written with the decorators."""

import pickle
import subprocess
import sys

import cvxpy as cp
import numpy as np
import pytest
from sklearn import linear_model, svm
from sklearn.base import clone
from sklearn.datasets import load_iris
from sklearn.utils.estimator_checks import check_estimator

import convexml as cm
from examples.gallery import SVR, ElasticNet, NuSVM, Quantile, RobustSVM
from tests.support.hard_cases import FAMILIES, case
from tests.support.models import Hinge, noisy

X, target, labels = noisy(60)
NEW = noisy(20, seed=1)[0]


def test_kernel_svr_predicts_as_scikit_learn_does():
    ours = SVR(C=3, epsilon=0.2, kernel=cm.Gaussian(1.5)).fit(X, target)
    theirs = svm.SVR(C=3, epsilon=0.2, gamma=1 / 4.5, tol=1e-10).fit(X, target)
    assert ours.certificate_.optimal
    np.testing.assert_allclose(ours.predict(NEW), theirs.predict(NEW), atol=1e-5)


def test_kernel_nu_svm_predicts_as_scikit_learn_does_after_dividing_by_rho():
    ours = NuSVM(nu=0.4, kernel=cm.Gaussian(1.5)).fit(X, labels)
    theirs = svm.NuSVC(nu=0.4, gamma=1 / 4.5, tol=1e-10).fit(X, labels)
    scaled = ours.decision_function(NEW) / ours.variables_["rho"]
    np.testing.assert_allclose(scaled, theirs.decision_function(NEW), atol=1e-4)
    assert ours.multipliers_["alpha"].sum() == pytest.approx(0.4)


def test_quantile_reaches_scikit_learns_objective():
    theirs = linear_model.QuantileRegressor(quantile=0.8, alpha=0.05).fit(X, target)
    error = target - theirs.predict(X)
    value = np.maximum(0.8 * error, -0.2 * error).mean() + 0.05 * abs(theirs.coef_).sum()
    assert Quantile(0.8, 0.05).fit(X, target).certificate_.primal == pytest.approx(value, rel=1e-9)


def test_elastic_net_reaches_scikit_learns_objective():
    theirs = linear_model.ElasticNet(alpha=0.5, l1_ratio=0.6, tol=1e-14).fit(X, target)
    w = theirs.coef_
    value = ((target - theirs.predict(X)) ** 2).mean() / 2 + 0.3 * abs(w).sum() + 0.1 * w @ w
    ours = ElasticNet(0.3, 0.2).fit(X, target)
    assert ours.certificate_.primal == pytest.approx(value, rel=1e-10)
    np.testing.assert_allclose(ours.coef_, w, atol=1e-9)


@pytest.mark.parametrize("family", FAMILIES)
def test_a_written_hinge_meets_the_built_in_bound_on_awkward_data(family):
    c = case(family, 3)
    written = Hinge(c.C).fit(c.X, c.labels, c.weights)
    built_in = cm.SVM(c.C).fit(c.X, c.labels, c.weights)
    assert written.certificate_.primal == pytest.approx(built_in.certificate_.dual, rel=1e-6)
    margins = c.labels * written.decision_function(c.X)
    value = (written.coef_**2).sum() / 2 + c.C * c.weights @ np.maximum(1 - margins, 0)
    assert value == pytest.approx(built_in.certificate_.dual, rel=1e-6)


def test_the_function_sees_the_users_units_and_a_bound_on_b_is_not_centred_away():
    seen = []

    @cm.regressor
    def Lifted(X, y, w, b):
        seen.append(X.value.copy())
        return cp.Problem(cp.Minimize(cp.sum_squares(X @ w + b - y)), [b >= 0])

    far = X[:, :1] + 1e4
    model = Lifted().fit(far, target)
    np.testing.assert_array_equal(seen[0], far)
    through_origin = np.linalg.lstsq(far, target)[0]
    assert model.intercept_ == pytest.approx(0, abs=1e-9)
    np.testing.assert_allclose(model.coef_, through_origin, rtol=1e-8)


def test_offsets_in_x_and_y_move_only_the_intercept():
    grid, heights = np.round(X * 64) / 64, np.round(target * 64) / 64
    plain, far = SVR().fit(grid, heights), SVR().fit(grid + 1e9, heights + 1e10)
    np.testing.assert_allclose(far.coef_, plain.coef_, rtol=1e-9)
    np.testing.assert_allclose(far.predict(grid + 1e9) - 1e10, plain.predict(grid), atol=1e-5)


def test_one_vs_all_stacks_variables_and_multipliers():
    X, y = load_iris(return_X_y=True)
    model = NuSVM(nu=0.2, kernel=cm.Gaussian(1.0), n_jobs=2).fit(X, y)
    assert model.score(X, y) > 0.95
    assert model.variables_["rho"].shape == (3,)
    assert model.multipliers_["alpha"].shape == (3, 150)
    assert model.estimators_[1].variables_["rho"] == model.variables_["rho"][1]


@pytest.mark.parametrize("model", [Hinge(), SVR()], ids=str)
def test_scikit_learns_checks(model):
    check_estimator(model, on_skip=None)


def test_weights_are_refused_by_a_function_without_s():
    with pytest.raises(ValueError, match="has no argument s"):
        NuSVM().fit(X, labels, sample_weight=np.ones(60))


def test_a_cone_in_w_can_be_kernelized():
    linear = RobustSVM(radius=0.2).fit(X, labels)
    kernel = RobustSVM(radius=0.2, kernel=cm.Polynomial(1, offset=0)).fit(X, labels)
    assert linear.solver_ == "clarabel"
    np.testing.assert_allclose(
        kernel.decision_function(NEW), linear.decision_function(NEW), atol=1e-4
    )


def with_penalty(penalty, sides=lambda w: []):
    @cm.regressor
    def Model(X, y, w, b):
        return cp.Problem(cp.Minimize(cp.sum_squares(y - X @ w - b) + penalty(w)), sides(w))

    return Model(kernel=cm.Gaussian(1.0))


@pytest.mark.parametrize(
    ("model", "term"),
    [
        (with_penalty(cp.norm1), "‖w‖₁"),
        (with_penalty(lambda w: cp.sum_squares(w) + cp.norm(w[:2])), r"w\[:2\]"),
        (with_penalty(lambda w: cp.sum_squares(w - 1)), "w - 1"),
        (with_penalty(lambda w: cp.sum_squares(w) + cp.sum(cp.pos(w - 100))), "w - 100"),
        (with_penalty(cp.sum_squares, lambda w: [w >= 0]), "w ≥ 0"),
        (with_penalty(lambda w: 0), "nothing limits"),
    ],
)
def test_the_term_that_prevents_a_kernel_is_named(model, term):
    with pytest.raises(ValueError, match=term):
        model.fit(X, target)
    with pytest.raises(ValueError, match=term):
        model.primal(X[:, :1], target)


@pytest.mark.parametrize(
    "square", [cp.sum_squares, lambda w: cp.norm(w) ** 2, lambda w: cp.sum(cp.square(w))]
)
def test_kernel_ridge_in_any_spelling(square):
    K = cm.Gaussian(1.0)(X)
    system = np.block([[K + np.eye(60), np.ones((60, 1))], [np.ones(60), 0]])
    solution = np.linalg.solve(system, np.append(target, 0))
    expected = cm.Gaussian(1.0)(NEW, X) @ solution[:-1] + solution[-1]
    model = with_penalty(square).fit(X, target)
    np.testing.assert_allclose(model.predict(NEW), expected, atol=1e-5)


@pytest.mark.parametrize("misuse", [lambda X, y: len(y), lambda X, y: X[y == 1]])
def test_treating_a_constant_as_an_array_names_the_remedy(misuse):
    @cm.classifier
    def Model(X, y, w):
        return misuse(X, y)

    with pytest.raises(ValueError, match=r"y\.value"):
        Model().fit(X, labels)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda X, y, w, nu: None, "Give it a default"),
        (lambda X, y, w, tol=1: None, "Rename it"),
        (lambda X, y, w: cp.sum_squares(w), "must return a cvxpy Problem"),
        (lambda b: cp.Problem(cp.Minimize(b**2)), "does not use w"),
        (lambda w: cp.Problem(cp.Minimize(-cp.norm1(w))), "not convex"),
    ],
)
def test_a_bad_function_is_refused(function, message):
    with pytest.raises(ValueError, match=message):
        cm.regressor(function)().fit(X, target)


def test_an_unbounded_program_says_so():
    with pytest.raises(cm.UnboundedError):
        NuSVM(nu=1.5).fit(X, labels)


def chebyshev(X, y, w, b, powers=np.ones(3)):  # noqa: B008
    return cp.Problem(cp.Minimize(cp.norm_inf(X @ cp.multiply(powers, w) + b - y)))


@pytest.mark.parametrize(
    "model", [SVR(C=2), cm.regressor(chebyshev)()], ids=["decorated", "called"]
)
def test_pickle_and_clone(model):
    model = clone(model).fit(X, target)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(model)).predict(X), model.predict(X))


def test_a_model_defined_in_a_script_runs_in_other_processes():
    script = """
import cvxpy as cp, numpy as np, convexml as cm
from sklearn.model_selection import GridSearchCV
@cm.regressor
def Model(X, y, w, b, lam=1.0):
    return cp.Problem(cp.Minimize(cp.sum_squares(X @ w + b - y) + lam * cp.sum_squares(w)))
x = np.arange(12.0) % 5
search = GridSearchCV(Model(), {"lam": [100.0, 0.01]}, cv=2, n_jobs=2, error_score="raise")
print(search.fit(x[:, None], 2 * x).best_params_)
"""
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert run.stdout == "{'lam': 0.01}\n"


def test_annotations_may_name_what_is_not_imported():
    def nonnegative(w: Unknown) -> Unknown:  # noqa: F821
        return {"signs": w >= 0}

    def squares(X: Unknown, y, w, b, lam: Unknown = 1.0):  # noqa: F821
        return cp.Problem(cp.Minimize(cp.sum_squares(X @ w + b - y) + lam * cp.sum_squares(w)))

    own = cm.regressor(squares)(constraints=nonnegative).fit(X, target)
    assert own.coef_ == pytest.approx(cm.Ridge(constraints=nonnegative).fit(X, target).coef_)


def test_a_kernel_fit_whose_factor_is_wrong_is_not_certified(monkeypatch):
    factor = cm.kernels.Gram.factor
    monkeypatch.setattr(cm.kernels.Gram, "factor", lambda gram: 1.001 * factor(gram))
    with pytest.warns(UserWarning, match="leaves errors"):
        assert not SVR(kernel=cm.Gaussian(1.0)).fit(X, target).certificate_.optimal

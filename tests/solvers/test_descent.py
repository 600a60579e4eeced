"""Descent by hand, on awkward and on real data, and when it fails."""

import numpy as np
import pytest
from scipy import sparse
from scipy.special import expit
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

import convexml as cm
from convexml.solvers.descent import rows, run
from tests.support.data import course, data_file
from tests.support.hard_cases import FAMILIES, case
from tests.support.models import data_for, noisy, scores

both = pytest.mark.parametrize("solver", ["gd", "sgd"])
may_stop_short = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

# Each model, with ℓ′(f, y) for y as the user gives it, and the λ of each kind of penalty.
BY_HAND = {
    "least_squares": (cm.LeastSquares(), lambda f, y: f - y, 0, 0),
    "ridge": (cm.Ridge(3), lambda f, y: f - y, 3, 0),
    "lasso": (cm.Lasso(9), lambda f, y: f - y, 0, 9),
    "logistic": (cm.LogisticRegression(2), lambda f, y: expit(f) - y, 2, 0),
    "svm": (cm.SVM(0.5), lambda f, y: (1 - 2 * y) * ((2 * y - 1) * f < 1), 2, 0),
}


def by_hand(name, X, y, s, rate, batches, intercept):
    _, slope, l2, l1 = BY_HAND[name]
    b, w = 0.0, np.zeros(X.shape[1])
    for batch in batches:
        errors = s[batch] * slope(X[batch] @ w + b, y[batch]) * y.size / len(batch) / s.sum()
        w = w * (1 - rate * l2 / s.sum()) - rate * errors @ X[batch]
        w = np.sign(w) * np.maximum(abs(w) - rate * l1 / s.sum(), 0)
        b -= intercept * rate * errors.sum()
    return np.append(b, w)


@may_stop_short
@both
@pytest.mark.parametrize("name", BY_HAND)
@pytest.mark.parametrize("variant", ["plain", "sparse", "weights", "no_intercept", "offsets"])
def test_a_given_rate_is_the_textbook_iteration(name, solver, variant):
    model = clone(BY_HAND[name][0])
    X, y = data_for(model, m=12)
    X[abs(X) < 0.5], s, rate = 0, 1 + np.arange(12) % 3 * (variant == "weights"), 0.05
    if variant == "offsets":
        X[:, 0], rate = X[:, 0] + 1000, 1e-7
        y = y if name in ("logistic", "svm") else y + 5000
    intercept, random = variant != "no_intercept", np.random.RandomState(0)
    model.set_params(solver=solver, learning_rate=rate, max_iter=3, random_state=0)
    model.set_params(fit_intercept=intercept)
    model.fit(sparse.csr_array(X) if variant == "sparse" else X, y, s)
    single_rows = np.concatenate([random.permutation(12) for _ in range(3)])[:, None]
    batches = [np.arange(12)] * 3 if solver == "gd" else single_rows
    theta = np.append(model.intercept_, model.coef_)
    expected = by_hand(name, X, y, s, rate, batches, intercept)
    np.testing.assert_allclose(theta, expected, rtol=1e-10, atol=1e-12 * (variant == "offsets"))
    assert model.history_["theta"][[0, -1]].tolist() == [[0] * 4, theta.tolist()]


def test_the_first_exercise_of_the_course():
    model = cm.LeastSquares(solver="gd", learning_rate=0.01, max_iter=1500)
    with pytest.warns(ConvergenceWarning, match="1500 iterations"):
        model.fit(*course("ex1data1"))
    assert model.history_["theta"][-1].round(4).tolist() == [-3.6303, 1.1664]
    assert not model.certificate_.optimal
    iterations = model.history_["iteration"]
    assert iterations[[0, 1, 64, -1]].tolist() == [0, 1, 64, 1500]
    assert iterations.size < 300


@both
@pytest.mark.parametrize("loss", ["hinge", "logistic"])
def test_a_given_rate_with_a_kernel_nears_the_optimum(solver, loss):
    X, _, y = noisy(20)
    best = cm.SVM(kernel=cm.Gaussian(2.0), loss=loss).fit(X, y)
    model = clone(best).set_params(solver=solver, learning_rate=0.05, tol=0.02, random_state=0)
    assert model.fit(X, y).certificate_.dual <= best.certificate_.primal
    assert model.certificate_.primal <= best.certificate_.primal / 0.98


@both
@pytest.mark.parametrize("family", FAMILIES)
def test_awkward_data_is_certified_by_default(family, solver):
    data = case(family, seed=3)
    lam = 1 / data.C
    for model in cm.LeastSquares(), cm.Lasso(lam), cm.LogisticRegression(lam), cm.SVM(data.C):
        y = data.labels if hasattr(model, "decision_function") else data.target
        model.set_params(solver=solver, random_state=0).fit(data.X, y, data.weights)
        assert cm.certify(model, data.X, y, data.weights).optimal


@both
@pytest.mark.parametrize("name", ["spambase", "california"])
@pytest.mark.parametrize("model", BY_HAND)
def test_raw_real_data_is_certified(model, name, solver):
    data, model = np.load(data_file(f"bench/{name}.npz")), clone(BY_HAND[model][0])
    X, y = data["X"][:2000], data["y"][:2000]
    y = y > y.mean() if hasattr(model, "decision_function") else y
    model.set_params(solver=solver, random_state=0, tol=1e-4 if hasattr(model, "C") else 1e-6)
    assert model.fit(X, y).certificate_.optimal


@both
def test_dependent_columns_get_the_least_norm(solver):
    X, y, _ = noisy()
    X = np.column_stack([X, 10 * X[:, 0]])
    model = cm.LeastSquares(solver=solver, random_state=0).fit(X, y)
    np.testing.assert_allclose(model.coef_, cm.LeastSquares().fit(X, y).coef_, rtol=1e-6)


@both
def test_history_ends_at_the_fit_with_a_kernel_and_a_dropped_row(solver):
    X, _, y = noisy()
    model = cm.SVM(kernel=cm.Gaussian(2.0), solver=solver, random_state=0)
    history = model.fit(X, y, np.arange(40) > 0).history_
    assert history["iteration"][-1] == model.n_iter_
    assert history["primal"][-1] == pytest.approx(model.certificate_.primal, rel=1e-12)
    b, beta = history["theta"][-1, 0], history["theta"][-1, 1:]
    np.testing.assert_allclose(model.kernel(X) @ beta + b, scores(model, X))


@may_stop_short
def test_the_history_of_a_wide_problem_is_bounded(monkeypatch):
    monkeypatch.setattr(run, "_MAX_RECORDED", 30)
    model = cm.Ridge(solver="gd", learning_rate=1e-3, max_iter=100).fit(*noisy()[:2])
    assert model.history_["theta"].shape[0] <= 12
    assert model.history_["iteration"][[0, -1]].tolist() == [0, 100]


@may_stop_short
@pytest.mark.parametrize("rate", [None, 0.01])
def test_an_epoch_split_for_ctrl_c_is_the_same_epoch(monkeypatch, rate):
    X, y, _ = noisy()
    model = cm.Ridge(solver="sgd", learning_rate=rate, max_iter=3, random_state=0)
    whole = model.fit(X, y).coef_
    monkeypatch.setattr(rows, "_ENTRIES_IN_A_CALL", 10)
    assert model.fit(X, y).coef_.tolist() == whole.tolist()


@may_stop_short
@both
@pytest.mark.parametrize("name", BY_HAND)
def test_divergence_names_a_rate_that_descends(name, solver):
    model = clone(BY_HAND[name][0]).set_params(solver=solver, max_iter=50, random_state=0)
    X, y = data_for(model)
    with pytest.raises(cm.DivergenceError, match="learning_rate=5 diverges") as caught:
        model.set_params(learning_rate=5).fit(100 * X, y)
    assert f"learning_rate={caught.value.safe_rate:g} is safe" in str(caught.value)
    history = model.set_params(learning_rate=caught.value.safe_rate).fit(100 * X, y).history_
    assert history["primal"][-1] < history["primal"][0]


@both
def test_descent_refuses_what_it_cannot_keep(solver):
    X, target, y = noisy()
    with pytest.raises(ValueError, match="cannot keep a hard margin"):
        cm.HardMarginSVM(solver=solver).fit(X, y)
    with pytest.raises(ValueError, match="cannot keep `constraints`"):
        cm.Ridge(solver=solver, constraints=lambda w: {"signs": w >= 0}).fit(X, target)


@both
def test_verbose_shows_the_gap(solver, capsys):
    cm.Ridge(solver=solver, verbose=True).fit(*noisy()[:2])
    assert "gap " in capsys.readouterr().err

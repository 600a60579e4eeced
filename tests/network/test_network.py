import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.datasets import load_iris, make_circles
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.utils.estimator_checks import parametrize_with_checks

import convexml as cm
from convexml.network.objective import Objective
from tests.support.containers import CONTAINERS
from tests.support.data import data_file, published

X, y = load_iris(return_X_y=True)
X, y = np.round(10 * X[::3]), y[::3]
architectures = given(
    hidden=st.lists(st.integers(1, 4), max_size=3),
    classes=st.integers(2, 4),
    lam=st.sampled_from([0, 0.1, 30]),
    seed=st.integers(0, 2**32 - 1),
)


def network(**parameters):
    return cm.NeuralNetwork(**{"hidden": (4,), "random_state": 0, **parameters})


def digits():
    data = np.load(data_file("course/ex4digits.npz"))
    return data["X"] / 255, data["y"].ravel()


@parametrize_with_checks([network()])
def test_scikit_learn_protocol(estimator, check):
    check(estimator)


@architectures
def test_backpropagation_agrees_with_central_differences(hidden, classes, lam, seed):
    random = np.random.default_rng(seed)
    sizes = [random.integers(1, 4), *hidden, classes if classes > 2 else 1]
    rows, labels, s = random.normal(size=(8, sizes[0])), np.arange(8) % classes, random.random(8)
    weights = [random.normal(size=(sizes[i + 1], 1 + sizes[i])) for i in range(len(hidden) + 1)]
    model = network(lam=lam)
    model.weights_ = list(weights)
    for layer, gradient in enumerate(model.gradient(rows, labels, s)):

        def cost(theta, layer=layer):
            model.weights_ = [*weights[:layer], theta, *weights[layer + 1 :]]
            return model.cost(rows, labels, s)

        assert cm.check_gradient(cost, gradient, weights[layer])


@architectures
def test_the_solvers_coordinates_keep_the_cost_and_its_gradient(hidden, classes, lam, seed):
    random = np.random.RandomState(seed)
    rows, labels, s = np.c_[X[:8], np.full(8, 3.0)], np.arange(8) % classes, random.random(8)
    Y = np.eye(classes)[labels][:, classes == 2 :]
    J = Objective(hidden, sparse.csr_array(rows) if seed % 2 else rows, Y, s, lam)
    v = J.start(None, random)
    cost, gradient = J(v)
    assert cm.check_gradient(lambda v: J(v)[0], gradient, v)
    assert not cm.check_gradient(lambda v: J(v)[0], 1.001 * gradient, v)
    model = network(lam=lam)
    model.weights_ = J.weights(v)
    assert model.cost(rows, labels, s) == pytest.approx(cost)
    plain = np.concatenate(model.gradient(rows, labels, s), axis=None)
    assert J.gradient_norm(gradient) == pytest.approx(np.linalg.norm(plain))


def test_the_start_fills_the_interval():
    v = Objective([50], X, np.eye(3)[y], np.ones(50), 1).start(0.12, np.random.RandomState(0))
    assert -0.12 <= v.min() < -0.11
    assert 0.11 < v.max() <= 0.12


def test_the_courses_weights_give_its_figures():
    rows, labels = digits()
    model, saved = cm.NeuralNetwork(), np.load(data_file("course/ex4weights.npz"))
    model.weights_ = [saved["Theta1"], saved["Theta2"]]
    regularized, plain = (published(name) for name in ("ex4_cost_regularised", "ex4_cost"))
    assert model.cost(rows, labels) == pytest.approx(regularized["computed"], abs=1e-12)
    assert model.cost(rows, labels, penalized=False) == pytest.approx(plain["computed"], abs=1e-12)
    model.classes_ = np.arange(1, 11)
    assert model.score(rows, labels) == published("ex3_network_accuracy")["computed"]


@pytest.mark.parametrize(("solver", "iterations"), [("lbfgs", 15), ("sgd", 4), ("gd", 60)])
def test_a_few_iterations_read_nine_held_out_digits_in_ten(solver, iterations):
    train, test, known, unknown = train_test_split(*digits(), test_size=1000, random_state=0)
    model = cm.NeuralNetwork(solver=solver, max_iter=iterations, random_state=0)
    with pytest.warns(ConvergenceWarning, match="Raise max_iter"):
        model.fit(train, known)
    assert model.score(test, unknown) > 0.9
    assert [theta.shape for theta in model.weights_] == [(25, 401), (10, 26)]


@pytest.mark.parametrize(
    "solver",
    [
        {},
        {"solver": "gd"},
        {"solver": "sgd", "batch_size": 1},
        {"solver": "gd", "learning_rate": 1e200},
    ],
    ids=str,
)
def test_without_hidden_layers_every_solver_reaches_logistic_regression(solver):
    model = network(hidden=(), lam=4, tol=1e-6, **solver).fit(X, y == 1)
    peer = LogisticRegression(alpha=4, solver="newton-cholesky", tol=1e-12).fit(X, y == 1)
    assert_allclose(model.predict_proba(X), peer.predict_proba(X), atol=1e-4)
    assert (np.diff(model.history_) <= 0).all()
    assert model.history_[-1] == pytest.approx(model.cost(X, y == 1))
    assert model.gradient_norm_ < 1e-3
    assert not hasattr(model, "certificate_")


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("hidden", "lam"), [((25,), 1), ((8, 8, 8, 8), 0.1)])
def test_the_default_start_escapes_the_constant_network(hidden, lam, seed):
    rows, labels = make_circles(300, noise=0.05, factor=0.5, random_state=0)
    model = cm.NeuralNetwork(hidden, lam, random_state=seed).fit(rows, labels)
    assert model.score(rows, labels) > 0.95


def test_units_and_offsets_do_not_change_an_unpenalized_fit():
    moved = (X + np.array([0, 1e9, 0, 0])) * [1e-200, 1, 1e200, 1e6]
    clean = network(lam=0, tol=1e-2).fit(X, y).predict_proba(X)
    assert_allclose(network(lam=0, tol=1e-2).fit(moved, y).predict_proba(moved), clean, atol=1e-3)


@pytest.mark.parametrize("container", CONTAINERS)
def test_every_container_gives_the_clean_result(container):
    held, names = CONTAINERS[container](X), np.array(["a", "b", "c"])[y].tolist()
    clean = network().fit(X, y).predict_proba(X)
    assert_allclose(network().fit(held, names).predict_proba(held), clean, atol=1e-6)


def test_pickles_name_the_public_class():
    model = network().fit(X, y)
    saved = pickle.dumps(model)
    assert b"convexml.network" not in saved
    assert_array_equal(pickle.loads(saved).predict_proba(X), model.predict_proba(X))


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("hidden", (3, 0)),
        ("hidden", (2.5,)),
        ("hidden", None),
        ("lam", -1),
        ("lam", np.nan),
        ("solver", "adam"),
        ("epsilon", 0),
        ("learning_rate", np.inf),
        ("batch_size", 0),
        ("tol", 0),
        ("max_iter", 1.5),
    ],
)
def test_a_bad_parameter_is_named(name, value):
    with pytest.raises(ValueError, match=f"needs {name} to be"):
        network(**{name: value}).fit(X, y)


def test_cost_refuses_unknown_labels_and_weights_that_do_not_fit():
    model = network().fit(X, y)
    with pytest.raises(ValueError, match="label 3"):
        model.cost(X, y + 1)
    model.weights_[1] = model.weights_[1][:, 1:]
    with pytest.raises(ValueError, match=r"weights_\[1\] must be .* 5 columns"):
        model.cost(X, y)


@pytest.mark.parametrize("solver", ["lbfgs", "gd", "sgd"])
def test_every_solver_converges_by_default(solver):
    model = cm.NeuralNetwork(solver=solver, random_state=0).fit(X, y)
    assert model.score(X, y) > 0.95
    assert model.gradient_norm_ < 0.1


def test_a_failed_refit_leaves_the_earlier_fit():
    model = network().fit(X, y)
    before = model.predict(X)
    with pytest.raises(ValueError, match="one class"):
        model.fit(X[:, :2], np.full(len(y), 7))
    assert_array_equal(model.predict(X), before)


def test_an_oversized_network_is_refused():
    with pytest.raises(ValueError, match="fewer hidden units"):
        network(hidden=(10**6, 10**6)).fit(X, y)


@pytest.mark.parametrize("gap", [None, np.nan, pd.NA])
@pytest.mark.parametrize("hold", [list, pd.Series])
def test_a_missing_label_is_named(hold, gap):
    for use in (network().fit, cm.diagnostics.split):
        with pytest.raises(ValueError, match=r"missing value.* row 2"):
            use(X[:3], hold(["a", "b", gap]))

import pickle

import joblib
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.datasets import load_iris
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import mean_absolute_error
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, PolynomialFeatures

import convexml as cm
from convexml.diagnostics import running, select, selection, split
from tests.support.data import course, published

random = np.random.default_rng(0)
x = random.uniform(-2, 2, (40, 1))
CUBIC = split(x, x[:, 0] ** 3 - x[:, 0] + 0.3 * random.normal(size=40), 0)
SEPARABLE = split(x + np.sign(x), x[:, 0] > 0, 0)
IRIS = split(*load_iris(return_X_y=True), 0)
GRID = {"polynomialfeatures__degree": [1, 3], "ridge__lam": [0.01, 1, 100]}


def polynomial(degree=1):
    return make_pipeline(
        PolynomialFeatures(degree, include_bias=False), cm.FeatureScaler(), cm.Ridge()
    )


def costs(result):
    return [(trial.train_cost, trial.validation_cost) for trial in result.table]


def test_the_course_chooses_lambda_on_ex5():
    best, test = published("ex5_best_lambda"), published("ex5_test_error")
    parts = map(course, ["ex5_train", "ex5_cv", "ex5_test"])
    result = select(polynomial(8), {"ridge__lam": best["params"]["grid"]}, *parts)
    assert result.params == {"ridge__lam": best["value"]}
    assert result.test_cost == pytest.approx(test["computed"], abs=1e-8)
    assert result.model[-1].certificate_.optimal


def test_the_course_chooses_c_and_sigma_on_ex6():
    figure, held = published("ex6_grid"), course("ex6data3_cv")
    grid = dict.fromkeys(["C", "kernel__sigma"], figure["params"]["grid"])
    result = select(cm.SVM(kernel=cm.Gaussian(1.0)), grid, course("ex6data3"), held, held)
    assert list(result.params.values()) == figure["value"]
    assert result.test_cost == pytest.approx(7 / 200)
    tied = [list(t.params.values()) for t in result.table if t.validation_cost == result.test_cost]
    assert tied == [[1, 0.1], [1, 0.3], [3, 0.1]]


def test_the_table_holds_the_unpenalized_costs_of_separate_fits():
    model = polynomial()
    result = select(model, GRID, *CUBIC)
    for trial in result.table:
        fit = clone(model).set_params(**trial.params).fit(*CUBIC[0])
        expected = [np.mean((fit.predict(X) - y) ** 2) / 2 for X, y in CUBIC]
        assert_allclose([trial.train_cost, trial.validation_cost], expected[:2])
        if trial.params == result.params:
            assert result.test_cost == pytest.approx(expected[2])
    assert result.params == {"polynomialfeatures__degree": 3, "ridge__lam": 0.01}
    assert not hasattr(model[-1], "coef_")


def test_each_degree_is_one_path_even_in_nested_pipelines(monkeypatch):
    calls = []

    def counted(model, X, y, name, values, s):
        calls.append((X.shape[1], name, values))
        return cm.path(model, X, y, name, values, s)

    monkeypatch.setattr(selection, "path", counted)
    nested = Pipeline([("skip", "passthrough"), ("inner", polynomial())])
    result = select(nested, {f"inner__{k}": np.array(v) for k, v in GRID.items()}, *CUBIC)
    assert calls == [(1, "lam", [0.01, 1, 100]), (3, "lam", [0.01, 1, 100])]
    assert result.model.score(*CUBIC[2]) > 0.8


def test_the_test_part_is_used_once():
    seen = []
    spy = FunctionTransformer(lambda X: seen.append(len(X)) or X)
    test = CUBIC[2][0][:3], CUBIC[2][1][:3]
    select(make_pipeline(spy, cm.Ridge()), {"ridge__lam": [1, 2]}, *CUBIC[:2], test)
    assert seen.count(3) == 1


@pytest.mark.parametrize(
    ("model", "grid", "chosen"),
    [
        (cm.SVM(), {"C": [10, 1, 3]}, {"C": 1}),
        (cm.LogisticRegression(), {"lam": [1, 3, 2]}, {"lam": 3}),
    ],
)
def test_ties_go_to_the_strongest_penalty(model, grid, chosen):
    assert select(model, grid, *SEPARABLE, cost="error").params == chosen


def test_a_program_without_a_solution_is_listed_and_passed_over():
    result = select(cm.LogisticRegression(), {"lam": [1, 0, 0.1]}, *SEPARABLE)
    assert result.params == {"lam": 0.1}
    assert np.isnan(costs(result)).tolist() == [[False] * 2, [True] * 2, [False] * 2]
    assert "SeparationError" in repr(result)
    with pytest.raises(cm.SeparationError):
        select(cm.LogisticRegression(), {"lam": [0]}, *SEPARABLE)


@pytest.mark.parametrize("classes", [2, 3])
def test_cross_entropy_is_the_same_cost_for_every_kind_of_model(classes):
    parts = [(X, np.minimum(y, classes - 1)) for X, y in IRIS]
    models = [cm.LogisticRegression(), cm.NeuralNetwork((), tol=1e-7, random_state=0)]
    models += [LogisticRegression(solver="newton-cholesky", tol=1e-10)] * (classes == 2)
    result = select(Pipeline([("model", models[0])]), {"model": models}, *parts)
    assert result.cost == "cross-entropy"
    assert_allclose(costs(result), [costs(result)[0]] * len(models), rtol=1e-4)


def test_models_with_and_without_probabilities_are_compared_by_error():
    models = [cm.LogisticRegression(), cm.SVM()]
    assert select(Pipeline([("m", models[0])]), {"m": models}, *SEPARABLE).cost == "0/1 error"


@pytest.mark.parametrize("cost", ["auto", mean_absolute_error])
def test_weights_count_as_repeated_rows(cost):
    weighted = [(pd.DataFrame(X), pd.Series(y), np.arange(len(y)) % 3) for X, y in CUBIC]
    repeated = [(np.repeat(X, s, axis=0), np.repeat(y, s)) for X, y, s in weighted]
    left, right = (select(cm.Ridge(), {"lam": [1, 9]}, *p, cost=cost) for p in (weighted, repeated))
    assert_allclose(costs(left), costs(right))
    assert left.test_cost == pytest.approx(right.test_cost)


def test_a_dask_cluster_gives_the_serial_answer():
    distributed = pytest.importorskip("distributed")
    serial = select(polynomial(), GRID, *CUBIC)
    local = {"host": "127.0.0.1", "dashboard_address": None, "protocol": "tcp://"}
    local["scheduler_kwargs"] = {"dashboard_address": "127.0.0.1:0"}
    with (
        distributed.LocalCluster(
            n_workers=2, threads_per_worker=1, processes=False, **local
        ) as cluster,
        distributed.Client(cluster) as client,
        joblib.parallel_config(backend="dask"),
    ):
        result = select(polynomial(), GRID, *CUBIC)
        executed = client.run(lambda dask_worker: dask_worker.state.executed_count)
    assert len(executed) == 2
    assert sum(executed.values()) >= 2
    assert result.params == serial.params
    assert_allclose(costs(result), costs(serial))
    assert result.model[-1].certificate_.optimal


def test_one_path_is_shared_among_workers():
    grid = {"lam": [0.01, 1, 100]}
    with joblib.parallel_config(backend="threading"):
        shared = select(cm.Ridge(), grid, *CUBIC, n_jobs=2)
    assert_allclose(costs(shared), costs(select(cm.Ridge(), grid, *CUBIC)))


def test_only_a_long_search_shows_a_bar(monkeypatch, capsys):
    for seconds, shown in [(np.inf, False), (0, True)]:
        monkeypatch.setattr(running, "QUIET_SECONDS", seconds)
        select(cm.Ridge(), {"lam": [1]}, *CUBIC)
        assert ("select" in capsys.readouterr().err) == shown


def test_a_selection_prints_and_pickles():
    model = Pipeline([("<b>", cm.Ridge())])
    saved = pickle.dumps(select(model, {"<b>__lam": [1, 900]}, *CUBIC))
    assert b"diagnostics.selection" not in saved
    html = pickle.loads(saved)._repr_html_()
    assert "&lt;b&gt;__lam" in html
    assert html.count("chosen") == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"grid": []}, "empty"),
        ({"grid": {"alpha": [1]}}, "Invalid parameter"),
        ({"grid": {"lam": [1, -1]}}, "lam"),
        ({"train": x}, "train must be a pair"),
        ({"cost": "error"}, "cost must be"),
        ({"cost": lambda y, h: np.nan}, "finite validation cost"),
    ],
)
def test_bad_input_is_refused(arguments, message):
    good = dict(zip(["train", "validation", "test"], CUBIC, strict=True), grid={"lam": [1]})
    with pytest.raises(ValueError, match=message):
        select(cm.Ridge(), **good | arguments)

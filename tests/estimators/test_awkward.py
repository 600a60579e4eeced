"""Small cases from public bug reports: on every route, and tiled to where "auto" changes route."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.exceptions import DataConversionWarning

import convexml as cm

CASES = json.loads((Path(__file__).parents[1] / "support" / "awkward_cases.json").read_text())
SOLVERS = {
    "LeastSquares": ["normal", "gd", "sgd"],
    "Ridge": ["normal", "gd", "sgd"],
    "Lasso": ["gd", "sgd"],
    "LogisticRegression": ["gd", "sgd"],
    "SVM": ["gd", "sgd"],
    "HardMarginSVM": [],
}


def variants(case):
    if "solver" in case["params"]:
        return [({}, 1), ({}, 300)]
    routes = [({"solver": name}, 1) for name in ["osqp", "clarabel", *SOLVERS[case["model"]]]]
    if "SVM" in case["model"] and "kernel" not in case["params"]:
        routes.append(({"form": "dual"}, 1))
    return [*routes, ({}, 1), ({}, 70), ({}, 300 if "kernel" in case["params"] else 20_000)]


def held(case, X, y, columns=None):
    match case.get("container"):
        case "csr":
            return sparse.csr_matrix(X), y
        case "dataframe":
            return pd.DataFrame(X, columns=columns or case["columns"]), y
        case "nullable":
            return pd.DataFrame(X).convert_dtypes(), pd.Series(y).convert_dtypes()
        case "column_y":
            return X, np.reshape(y, (-1, 1))
        case dtype:
            return np.asarray(X, dtype=dtype), y


def fit(case, parameters, copies):
    """Fit `copies` of each row, at a weight that leaves the objective as it is."""
    m = len(case["y"])
    X = np.tile(case["X"], (copies, copies if "kernel" in case["params"] else 1))
    weights = np.tile(case.get("sample_weight", np.ones(m)), copies) / copies
    model = getattr(cm, case["model"])(**case["params"], **parameters)
    if "random_state" in model.get_params():
        model.set_params(random_state=0)
    is_weighted = copies > 1 or "sample_weight" in case
    return model.fit(*held(case, X, case["y"] * copies), weights if is_weighted else None)


@pytest.mark.filterwarnings("ignore", category=DataConversionWarning)
@pytest.mark.parametrize(
    ("case", "parameters", "copies"),
    [
        pytest.param(
            case, parameters, copies, id=f"{case['id']}-{'-'.join(parameters.values()) or copies}"
        )
        for case in CASES
        for parameters, copies in variants(case)
    ],
)
def test_case(case, parameters, copies):
    expect = case["expect"]
    if "raises" in expect and "raises_at" not in expect:
        with pytest.raises(getattr(cm, expect["raises"], ValueError)):
            fit(case, parameters, copies)
        return
    model = fit(case, parameters, copies)
    assert model.certificate_.optimal
    if "raises_at" in expect:
        with pytest.raises(ValueError, match="same order"):
            model.predict(held(case, expect["predict"]["X"], [], expect["predict"]["columns"])[0])
        return
    close = {"rtol": expect["rtol"], "atol": expect["atol"]}
    for name in expect.keys() & {"coef", "intercept"}:
        np.testing.assert_allclose(np.ravel(getattr(model, name + "_")), expect[name], **close)
    if "support" in expect:
        assert np.unique(model.support_ % len(case["y"])).tolist() == expect["support"]
    if "zeros" in expect:
        assert np.flatnonzero(model.coef_ == 0).tolist() == expect["zeros"]
    if "predict" in expect:
        predicted = model.predict(held(case, expect["predict"]["X"], [])[0])
        if hasattr(model, "classes_"):
            assert predicted.tolist() == expect["predict"]["y"]
            assert type(predicted.tolist()[0]) is type(expect["predict"]["y"][0])
        else:
            np.testing.assert_allclose(predicted, expect["predict"]["y"], **close)

"""Saves each model below that has no file yet: `python -m tests.saved.write`.

A file holds a fitted model, its training data and its outputs on those. The user's functions that
it names are here, so they keep their names. A change of format takes a new `VERSION`.
"""

import pickle
from pathlib import Path

import cvxpy as cp
import numpy as np

import convexml as cm
from tests.support.models import data_for

VERSION = 1
FOLDER = Path(__file__).parent
METHODS = ("predict", "decision_function", "predict_proba", "transform")


@cm.classifier
def SquaredHinge(X, y, w, b, C=1.0):
    slack = cp.pos(1 - cp.multiply(y, X @ w + b))
    return cp.Problem(cp.Minimize(cp.sum_squares(w) / 2 + C * cp.sum_squares(slack)))


def huber(X, y, w, b):
    return cp.Problem(cp.Minimize(cp.sum(cp.huber(X @ w + b - y))))


def signs(w):
    return {"signs": w >= 0}


def inner_products(X, Z):
    return X @ Z.T


def size(X):
    return 1 + abs(X[:, 0])


def examples():
    """Yield each name, with a model and its data."""
    composed = (cm.Laplacian(2.0) * cm.Polynomial(2)).scaled(size) + 0.5 * cm.Linear()
    plain = {
        "least_squares": cm.LeastSquares(),
        "ridge": cm.Ridge(2.0),
        "constrained_ridge": cm.Ridge(constraints=signs),
        "lasso": cm.Lasso(3.0),
        "logistic": cm.LogisticRegression(0.5),
        "descent": cm.Ridge(solver="gd"),
        "svm": cm.SVM(2.0),
        "gaussian_svm": cm.SVM(2.0, cm.Gaussian(1.5)),
        "composed_svm": cm.SVM(kernel=composed, loss="logistic"),
        "function_svm": cm.SVM(kernel=inner_products),
        "zero_one_svm": cm.SVM(loss="zero_one"),
        "hard_margin": cm.HardMarginSVM(),
        "own_classifier": SquaredHinge(2.0, cm.Gaussian(1.5)),
        "own_regressor": cm.regressor(huber)(),
        "network": cm.NeuralNetwork((3,), random_state=0),
        "scaler": cm.FeatureScaler(by="range"),
        "landmarks": cm.Landmarks(cm.Gaussian(1.5)),
    }
    for name, model in plain.items():
        yield name, model, *data_for(model, m=12)
    X, y = data_for(cm.SVM(), m=12)
    yield "one_vs_all", cm.SVM(), X, np.array(["a", "b", "c"])[y + (X[:, 2] > 0)]
    yield "precomputed_svm", cm.SVM(kernel="precomputed"), X @ X.T, y
    yield "offset_logistic", cm.LogisticRegression(), X + 1e9, y


def outputs(model, X):
    return {name: getattr(model, name)(X) for name in METHODS if hasattr(model, name)}


def write():
    for name, model, X, y in examples():
        file = FOLDER / f"v{VERSION}" / f"{name}.pickle"
        if not file.exists():
            file.parent.mkdir(exist_ok=True)
            file.write_bytes(pickle.dumps((model.fit(X, y), X, y, outputs(model, X)), protocol=5))


if __name__ == "__main__":
    from tests.saved import write as importable  # a function of __main__ could not be loaded

    importable.write()

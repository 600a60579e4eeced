"""Models and small seeded data, for the tests to share. `examples.gallery` has more models."""

import cvxpy as cp
import numpy as np

import convexml as cm


@cm.classifier
def Hinge(X, y, s, w, b, C=1.0):
    losses = cp.pos(1 - cp.multiply(y, X @ w + b))
    return cp.Problem(cp.Minimize(cp.sum_squares(w) / 2 + C * (s @ losses)))


def noisy(m=40, n=3, seed=0):
    """Return X, a target, and labels of two overlapping classes."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(m, n))
    target = X @ np.resize([2.0, -1.0, 0.5], n) + rng.normal(size=m)
    return X, target + 3, (target > 0).astype(int)


def data_for(model, m=40, n=3, seed=0):
    """Return data that the model can fit: separable for a hard margin."""
    X, target, labels = noisy(m, n, seed)
    if isinstance(model, cm.HardMarginSVM):
        return X, (X[:, 0] - X[:, 1] > 0).astype(int)
    return X, labels if hasattr(model, "decision_function") else target


def scores(model, X):
    return getattr(model, "decision_function", model.predict)(X)


def built_in_models():
    kernel = cm.Gaussian(2.0)
    return [
        cm.LeastSquares(),
        cm.Ridge(3.0),
        cm.Lasso(3.0),
        cm.LogisticRegression(0.5),
        cm.SVM(2.0),
        cm.SVM(2.0, form="dual"),
        cm.SVM(2.0, kernel),
        cm.SVM(2.0, kernel, form="primal"),
        cm.SVM(2.0, loss="exponential"),
        cm.SVM(2.0, kernel, loss="exponential"),
        cm.SVM(2.0, loss="logistic"),
        cm.SVM(2.0, kernel, loss="logistic"),
        cm.HardMarginSVM(),
        cm.HardMarginSVM(form="dual"),
        cm.HardMarginSVM(kernel),
    ]

"""Models written with the decorators, and small seeded data, for the tests to share."""

import cvxpy as cp
import numpy as np

import convexml as cm


@cm.classifier
def NuSVM(X, y, w, b, nu=0.5):
    rho, xi = cp.Variable(name="rho"), cp.Variable(y.size, name="xi")
    margin = (cp.multiply(y, X @ w + b) >= rho - xi).set_label("alpha")
    cost = cp.sum_squares(w) / 2 - nu * rho + cp.mean(xi)
    return cp.Problem(cp.Minimize(cost), [margin, xi >= 0, rho >= 0])


@cm.classifier
def Hinge(X, y, s, w, b, C=1.0):
    losses = cp.pos(1 - cp.multiply(y, X @ w + b))
    return cp.Problem(cp.Minimize(cp.sum_squares(w) / 2 + C * (s @ losses)))


@cm.regressor
def SVR(X, y, s, w, b, C=1.0, epsilon=0.1):
    losses = cp.pos(cp.abs(X @ w + b - y) - epsilon)
    return cp.Problem(cp.Minimize(cp.sum_squares(w) / 2 + C * (s @ losses)))


@cm.regressor
def Quantile(X, y, w, b, q=0.5, lam=0.0):
    error = y - (X @ w + b)
    return cp.Problem(
        cp.Minimize(cp.mean(cp.maximum(q * error, (q - 1) * error)) + lam * cp.norm1(w))
    )


@cm.regressor
def ElasticNet(X, y, w, b, l1=0.1, l2=0.1):
    fit = cp.sum_squares(X @ w + b - y) / (2 * y.size)
    return cp.Problem(cp.Minimize(fit + l1 * cp.norm1(w) + l2 / 2 * cp.sum_squares(w)))


@cm.classifier
def RobustSVM(X, y, w, b, C=1.0, radius=0.1):
    losses = cp.pos(1 - cp.multiply(y, X @ w + b) + radius * cp.norm(w, 2))
    return cp.Problem(cp.Minimize(cp.sum_squares(w) / 2 + C * cp.sum(losses)))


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

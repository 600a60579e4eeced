"""Six models that convexml does not ship, each written as the program that defines it.

Run this file to fit, certify and dualize them all, or copy one as the start of your own. X, y and
the weights s are cvxpy constants, and a classifier's y is ±1.
"""

import cvxpy as cp
from sklearn.base import is_classifier
from sklearn.datasets import load_diabetes

import convexml as cm


@cm.regressor
def SVR(X, y, s, w, b, C=1.0, epsilon=0.1):
    """Support vector regression: errors up to ε are free, so only rows outside that tube count."""
    losses = cp.pos(cp.abs(X @ w + b - y) - epsilon)
    return cp.Problem(cp.Minimize(cp.sum_squares(w) / 2 + C * (s @ losses)))


@cm.classifier
def NuSVM(X, y, w, b, nu=0.5):
    """ν-SVM: at most a share ν of the rows violate the margin ρ, and at least ν support it."""
    rho, xi = cp.Variable(name="rho"), cp.Variable(y.size, name="xi")
    margin = (cp.multiply(y, X @ w + b) >= rho - xi).set_label("alpha")
    cost = cp.sum_squares(w) / 2 - nu * rho + cp.mean(xi)
    return cp.Problem(cp.Minimize(cost), [margin, xi >= 0, rho >= 0])


@cm.regressor
def Huber(X, y, s, w, b, delta=1.0, lam=1.0):
    """Huber regression: squared loss up to δ and linear beyond, so no row pulls harder than δ."""
    losses = cp.huber(X @ w + b - y, delta) / 2
    return cp.Problem(cp.Minimize(s @ losses + lam / 2 * cp.sum_squares(w)))


@cm.regressor
def Quantile(X, y, w, b, q=0.5, lam=0.0):
    """Quantile regression: the pinball loss leaves a share q of the targets below the fit."""
    error = y - (X @ w + b)
    losses = cp.maximum(q * error, (q - 1) * error)
    return cp.Problem(cp.Minimize(cp.mean(losses) + lam * cp.norm1(w)))


@cm.regressor
def ElasticNet(X, y, w, b, l1=0.1, l2=0.1):
    """Elastic net: the lasso's exact zeros, with ridge's even shares for like columns."""
    fit = cp.sum_squares(X @ w + b - y) / (2 * y.size)
    return cp.Problem(cp.Minimize(fit + l1 * cp.norm1(w) + l2 / 2 * cp.sum_squares(w)))


@cm.classifier
def RobustSVM(X, y, w, b, C=1.0, radius=0.1):
    """Robust SVM: each row pays the hinge loss of the worst point within `radius` of it."""
    losses = cp.pos(1 - cp.multiply(y, X @ w + b) + radius * cp.norm(w, 2))
    return cp.Problem(cp.Minimize(cp.sum_squares(w) / 2 + C * cp.sum(losses)))


if __name__ == "__main__":
    X, progression = load_diabetes(return_X_y=True)
    X, progression = cm.FeatureScaler().fit_transform(X), progression / progression.std()
    for model in [SVR(), NuSVM(nu=0.7), Huber(), Quantile(q=0.75), ElasticNet(), RobustSVM()]:
        y = progression > progression.mean() if is_classifier(model) else progression
        certificate = model.fit(X, y).certificate_
        print(f"{model}: certified optimal: {certificate.optimal}, at {certificate.primal:.6g}")
        print(f"{cm.show(model.primal(X, y))}\nhas the dual\n{cm.show(model.dual(X, y))}\n")

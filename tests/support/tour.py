"""A model and small data for each kind of route, by name. Entries are small whole numbers."""

import numpy as np
from sklearn.base import clone

import convexml as cm
from tests.support.models import Hinge


def signs(w):
    return {"signs": w >= 0}


TOUR = {
    "declared": (cm.SVM(0.1), 40, 3),
    "cones": (cm.LogisticRegression(solver="clarabel"), 40, 3),
    "own": (Hinge(0.1), 40, 3),
    "tall ridge": (cm.Ridge(), 300, 5),
    "wide ridge": (cm.Ridge(), 20, 250),
    "lasso": (cm.Lasso(5.0), 300, 5),
    "wide lasso": (cm.Lasso(5.0), 20, 250),
    "constrained": (cm.Ridge(constraints=signs), 300, 5),
    "logistic": (cm.LogisticRegression(), 300, 5),
    "large logistic": (cm.LogisticRegression(), 900, 40),
    "hinge": (cm.SVM(0.1), 300, 5),
    "hard margin": (cm.HardMarginSVM(), 20, 250),
    "kernel": (cm.SVM(kernel=cm.Gaussian(5.0)), 300, 5),
    "smooth kernel": (cm.SVM(kernel=cm.Gaussian(5.0), loss="logistic"), 350, 5),
    "gd": (cm.LogisticRegression(solver="gd"), 40, 3),
    "sgd": (cm.Ridge(solver="sgd", random_state=0), 40, 3),
}


def stop(name):
    """Return a fresh model, X and y."""
    model, m, n = TOUR[name]
    rng = np.random.default_rng(0)
    X = np.round(3 * rng.normal(size=(m, n)))
    return clone(model), X, 1 * (X[:, 0] - X[:, 1] + 3 * rng.normal(size=m) > 0)

"""Derive the KKT conditions of ridge regression, and check that they are the normal equation."""

import numpy as np
from sklearn.datasets import load_diabetes

import convexml as cm

X, y = load_diabetes(return_X_y=True)
ridge = cm.Ridge(lam=0.1).fit(X, y)
print(cm.dualize(ridge.primal(X, y)).conditions)

u = y - ridge.predict(X)
print("\nThe residuals u sum to 0:", np.isclose(u.sum(), 0))
print("The coefficients are Xᵀu/λ:", np.allclose(ridge.coef_, X.T @ u / ridge.lam))

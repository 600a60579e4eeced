"""Kernels of every kind, each with its formula in extended precision."""

import numpy as np

import convexml as cm
from convexml.kernels import Function


def _dots(X, Z):
    return X.astype(np.longdouble) @ Z.astype(np.longdouble).T


def _squares(X, Z):
    return ((X.astype(np.longdouble)[:, None] - Z) ** 2).sum(axis=2)


def gaussian(sigma):
    return lambda X, Z: np.exp(-_squares(X, Z) / (2 * np.longdouble(sigma) ** 2))


def laplacian(sigma):
    return lambda X, Z: np.exp(-np.sqrt(_squares(X, Z)) / sigma)


def _weight(X):
    return 1 / (1 + abs(X) @ np.ones(X.shape[1]))


def _quadratic(X, Z):
    return cm.Polynomial(2)(X, Z)


KERNELS = {
    "gaussian": (cm.Gaussian(1.5), gaussian(1.5)),
    "laplacian": (cm.Laplacian(2.0), laplacian(2.0)),
    "polynomial": (cm.Polynomial(3, offset=0.5), lambda X, Z: (_dots(X, Z) + 0.5) ** 3),
    "homogeneous": (cm.Polynomial(2, offset=0), lambda X, Z: _dots(X, Z) ** 2),
    "sum": (
        2 * cm.Gaussian(1.0) + cm.Linear(),
        lambda X, Z: 2 * gaussian(1.0)(X, Z) + _dots(X, Z),
    ),
    "product": (
        cm.Gaussian(2.0) * cm.Polynomial(2, offset=2.0),
        lambda X, Z: gaussian(2.0)(X, Z) * (_dots(X, Z) + 2) ** 2,
    ),
    "scaled": (
        cm.Laplacian(1.0).scaled(_weight),
        lambda X, Z: np.outer(_weight(X), _weight(Z)) * laplacian(1.0)(X, Z),
    ),
    "function": (
        Function(_quadratic) + cm.Gaussian(1.0),
        lambda X, Z: (_dots(X, Z) + 1) ** 2 + gaussian(1.0)(X, Z),
    ),
}

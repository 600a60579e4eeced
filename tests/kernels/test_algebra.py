import pickle

import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.base import clone

import convexml as cm
from convexml.kernels import Function, as_kernel
from tests.support.kernels import KERNELS

rng = np.random.default_rng(0)
X, Z = (rng.normal(size=(m, 4)) * (rng.random((m, 4)) < 0.7) for m in (9, 6))


@pytest.mark.parametrize("container", [np.asarray, sp.csr_array, sp.coo_matrix, np.ndarray.tolist])
@pytest.mark.parametrize("name", KERNELS)
def test_a_kernel_is_its_formula(name, container):
    kernel, formula = KERNELS[name]
    assert np.allclose(kernel(container(X), container(Z)), formula(X, Z), rtol=1e-13, atol=1e-14)


@pytest.mark.parametrize("name", KERNELS)
def test_copies_are_the_same_kernel(name):
    kernel = KERNELS[name][0]
    for copy in clone(kernel), pickle.loads(pickle.dumps(kernel)):
        assert np.array_equal(copy(X), kernel(X))


def test_nested_parameters_can_be_set_and_are_checked():
    kernel = np.float64(3) * (cm.Gaussian(1.0) + cm.Linear())
    kernel.set_params(kernel__left__sigma=2.0)
    assert np.allclose(kernel(X), 3 * (cm.Gaussian(2.0)(X) + X @ X.T))
    with pytest.raises(ValueError, match="sigma to be a finite number above 0; got -1"):
        kernel.set_params(kernel__left__sigma=-1)(X)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: cm.Gaussian(0), "sigma"),
        (lambda: cm.Laplacian(np.nan), "sigma"),
        (lambda: cm.Polynomial(2.5), "whole number"),
        (lambda: cm.Polynomial(2, offset=-1), "offset"),
        (lambda: -2 * cm.Linear(), "factor"),
        (lambda: as_kernel(cm.Gaussian), "kernel must be"),
        (lambda: cm.Linear()(X, Z[:, :3]), "same features"),
        (lambda: cm.Linear().scaled(lambda X: X)(X), "one number for each"),
        (lambda: Function(lambda X, Z: X[0])(X), r"of shape \(9, 9\)"),
        (lambda: cm.Polynomial(200)(1e3 * X), "scale the features"),
    ],
)
def test_what_is_no_kernel_is_refused(make, message):
    with pytest.raises(ValueError, match=message):
        make()

"""The compiled sweep and NumPy, both against the formulas in extended precision."""

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st

import convexml as cm
from convexml import threads
from convexml.kernels import expand
from convexml.kernels.tiled import compile_kernel
from tests.support.kernels import KERNELS, gaussian, laplacian

ENGINES = {"numpy": lambda kernel, X: kernel, "compiled": lambda k, X: compile_kernel(k, X, float)}
CONTAINERS = [np.asarray, np.asfortranarray, sp.csr_array, sp.csr_matrix]


@pytest.mark.parametrize("name", KERNELS)
@given(
    shape=st.tuples(st.integers(1, 150), st.integers(1, 110), st.integers(1, 20)),
    containers=st.tuples(st.sampled_from(CONTAINERS), st.sampled_from(CONTAINERS)),
    dtype=st.sampled_from([np.float32, np.float64]),
    shifted=st.booleans(),
)
def test_blocks_and_products_of_any_shape_are_right(name, shape, containers, dtype, shifted):
    (kernel, formula), (m, k, n), rng = KERNELS[name], shape, np.random.default_rng(shape)
    Z, X, B = (rng.normal(size=s) * (rng.random(s) < 0.5) for s in [(m, n), (k, n), (k, 3)])
    expected = formula(Z, X) - shifted * kernel._constant()
    bound = 300 * np.finfo(dtype).eps * (1 + abs(expected).max())
    Z, X = containers[0](Z), containers[1](X)
    engine = compile_kernel(kernel, X, dtype)
    assert abs(engine._block(Z, X, shifted) - expected).max() < bound
    for ready in engine, engine._against(Z):
        assert abs(ready._times(Z, X, B, shifted) - expected @ B).max() < bound * np.sqrt(k)


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("container", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("distance", [1e3, 1e9, 1e200])
@pytest.mark.parametrize(("kind", "formula"), [(cm.Gaussian, gaussian), (cm.Laplacian, laplacian)])
def test_far_clusters_and_near_copies_keep_their_digits(kind, formula, distance, container, engine):
    X = np.random.default_rng(0).normal(size=(40, 3))
    X[::2, 0] += distance
    X = np.vstack([X, X[:10], X[:10] + 1e-9])
    with np.errstate(all="ignore"):
        block = ENGINES[engine](kind(1.0), container(X))._block(container(X), container(X), False)
        assert abs(block - formula(1.0)(X, X)).max() < 1e-13


@pytest.mark.parametrize("engine", ENGINES)
def test_a_very_wide_gaussian_keeps_the_digits_of_its_distance_from_one(engine):
    X = np.random.default_rng(0).normal(size=(40, 3))
    block = ENGINES[engine](cm.Gaussian(1e10), X)._block(X, X, True)
    assert np.allclose(-2e20 * block, ((X[:, None] - X) ** 2).sum(axis=2), rtol=0, atol=1e-13)


def test_the_exponential_is_accurate_to_rounding_until_it_underflows():
    X, origin = np.linspace(0, 800, 20001)[:, None], np.zeros((1, 1))
    values = compile_kernel(cm.Laplacian(1.0), origin, float)._block(origin, X, False)[0]
    exact = np.exp(-X[:, 0].astype(np.longdouble))
    assert (abs(values - exact) <= 4 * np.finfo(float).eps * (1 + X[:, 0]) * exact + 1e-307).all()


def test_unsorted_and_repeated_sparse_entries_are_summed_and_left_alone():
    X = sp.csr_array(([1.0, 2.0, 3.0, 4.0], [2, 0, 2, 1], [0, 3, 3, 4]), shape=(3, 3))
    block = compile_kernel(cm.Laplacian(3.0), X, float)._block(X, X, False)
    assert X.indices.tolist() == [2, 0, 2, 1]
    assert np.allclose(block, cm.Laplacian(3.0)(X.toarray()))


def test_an_overflow_in_a_large_product_is_refused():
    X = np.full((600, 2), 1e100)
    with pytest.raises(ValueError, match=r"Polynomial.* is NaN or infinite"):
        expand(cm.Polynomial(3), X, X, np.ones(600), intercept=True)


def test_threads_change_no_bit(monkeypatch):
    X = np.random.default_rng(0).normal(size=(700, 5))
    alone = expand(cm.Gaussian(1.0), X, X, X, intercept=True)
    monkeypatch.setattr(threads, "thread_count", lambda: 3)
    monkeypatch.setattr(threads, "_LEAST_WORK", 1)
    assert np.array_equal(expand(cm.Gaussian(1.0), X, X, X, intercept=True), alone)

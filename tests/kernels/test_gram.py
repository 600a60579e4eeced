import numpy as np
import pytest

import convexml as cm
from convexml.kernels import Function, Gram, expand, gram
from tests.support.kernels import KERNELS

rng = np.random.default_rng(0)
X = rng.normal(size=(30, 3))
K = cm.Gaussian(1.0)(X)


@pytest.mark.parametrize("rows", [30, 520])
@pytest.mark.parametrize("name", KERNELS)
def test_the_constant_left_out_changes_no_balanced_product(name, rows):
    kernel, formula = KERNELS[name]
    rng = np.random.default_rng(rows)
    X, B = rng.normal(size=(rows, 3)), rng.normal(size=(rows, 2))
    B -= B.mean(axis=0)
    expected = formula(X, X) @ B
    for intercept in True, False:
        operator = Gram(kernel, X, intercept=intercept)
        assert abs(operator @ B - expected).max() < 1e-13 * abs(expected).max()
        assert (operator @ B[:, 0]).shape == (rows,)


def test_a_product_is_the_same_in_pieces(monkeypatch):
    B = np.random.default_rng(1).normal(size=(30, 2)) * (np.arange(30) % 3 > 0)[:, None]
    monkeypatch.setattr(gram, "_NUMBERS_AT_ONCE", 20)
    monkeypatch.setattr(gram, "_COLUMNS_AT_ONCE", 7)
    assert np.allclose(expand(cm.Gaussian(1.0), X, X, B, intercept=False), K @ B)


def test_no_support_vectors_score_zero():
    assert not expand(cm.Gaussian(1.0), X, X[:0], np.zeros((0, 1)), intercept=True).any()


@pytest.mark.parametrize("intercept", [True, False])
def test_the_factor_has_the_kernels_inner_products_and_rank(intercept):
    factor = Gram(cm.Polynomial(2), X, intercept=intercept).factor()
    centring = np.eye(30) - intercept / 30
    assert np.allclose(factor @ factor.T, centring @ cm.Polynomial(2)(X) @ centring)
    assert factor.shape[1] == 10 - intercept


@pytest.mark.parametrize(
    ("kernel", "data", "message"),
    [
        ("precomputed", K - 0.01 * np.eye(30), "not positive semidefinite"),
        ("precomputed", np.triu(K), "not symmetric"),
        ("precomputed", K[:5], "square"),
        ("precomputed", K * np.nan, "NaN"),
        (lambda X, Z: np.tanh(X @ Z.T), X, "not positive semidefinite"),
    ],
)
def test_what_is_no_gram_matrix_is_refused(kernel, data, message):
    with pytest.raises(ValueError, match=message):
        Gram(kernel, data, intercept=True)


def test_a_matrix_that_only_rounding_made_indefinite_is_accepted():
    rounded = (X.astype(np.float32) @ X.T.astype(np.float32)).astype(float)
    assert np.linalg.eigvalsh(rounded)[0] < -1e-9
    assert Gram("precomputed", rounded, intercept=True).assumptions == ()


def test_past_the_checked_size_semidefiniteness_is_a_stated_assumption():
    many = np.ones((gram.MAX_STORED_ROWS + 1, 1))
    assert Gram(cm.Gaussian(1.0), many, intercept=True).assumptions == ()
    operator = Gram(lambda X, Z: X @ Z.T, many, intercept=True)
    assert "assumed to be positive semidefinite" in operator.assumptions[0]
    with pytest.raises(ValueError, match="whole Gram matrix"):
        operator.matrix()


def test_rounding_is_not_taken_for_asymmetry_once_the_constant_is_left_out():
    X = np.random.default_rng(0).normal(size=(200, 6))
    for kernel in cm.Gaussian(2.5), cm.Gaussian(2.5) + Function(lambda X, Z: 0 * X @ Z.T):
        K = Gram(kernel, X, intercept=True).matrix()
        assert np.array_equal(K, K.T)

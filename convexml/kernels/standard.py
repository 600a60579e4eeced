"""The four standard kernels."""

import numpy as np

from convexml.arrays import Array, Matrix
from convexml.kernels.base import Kernel, is_number
from convexml.kernels.geometry import inner_products, squared_distances


class Linear(Kernel):
    """κ(x, z) = x·z.

    Examples
    --------
    >>> Linear()([[1, 2]], [[3, 4], [0, 1]])
    array([[11.,  2.]])
    """

    def _block(self, X: Matrix, Z: Matrix, shifted: bool) -> Array:
        return inner_products(X, Z)


class Polynomial(Kernel):
    """κ(x, z) = (x·z + c)ᵈ.

    Parameters
    ----------
    degree : int
        d, a whole number from 1 up.
    offset : float, default 1.0
        c, at least 0. With 0, every term has degree exactly d.

    Examples
    --------
    >>> Polynomial(degree=2)([[1, 2]], [[3, 4], [0, 1]])
    array([[144.,   9.]])
    """

    def __init__(self, degree: int, offset: float = 1.0) -> None:
        self.degree = degree
        self.offset = offset
        self._validate()

    def _validate(self) -> None:
        whole = is_number(self.degree) and self.degree >= 1 and self.degree % 1 == 0
        self._require("degree", whole, "a whole number from 1 up")
        self._require("offset", is_number(self.offset) and self.offset >= 0, "a finite number ≥ 0")

    def _constant(self) -> float:
        return float(np.float64(self.offset) ** self.degree)

    def _block(self, X: Matrix, Z: Matrix, shifted: bool) -> Array:
        products = inner_products(X, Z)
        base, block = products + self.offset, products.copy()
        # δₖ = (t + c)ᵏ − cᵏ obeys δₖ₊₁ = (t + c) δₖ + cᵏ t, which never subtracts cᵏ.
        for k in range(1, int(self.degree)):
            block *= base
            block += np.float64(self.offset) ** k * products
        return block if shifted else block + self._constant()


class _Radial(Kernel):
    """exp of a function of ‖x − z‖/σ."""

    def __init__(self, sigma: float) -> None:
        self.sigma = sigma
        self._validate()

    def _validate(self) -> None:
        self._require_positive("sigma")

    def _constant(self) -> float:
        return 1.0

    def _is_definite(self) -> bool:
        return True

    def _exponent(self, squares: Array) -> Array:
        raise NotImplementedError

    def _block(self, X: Matrix, Z: Matrix, shifted: bool) -> Array:
        exponent = self._exponent(squared_distances(X, Z, unit=float(self.sigma)))
        block: Array = (np.expm1 if shifted else np.exp)(exponent, out=exponent)
        return block


class Gaussian(_Radial):
    """κ(x, z) = exp(−‖x − z‖² / 2σ²).

    Parameters
    ----------
    sigma : float
        The width σ > 0, in the units of X. scikit-learn's `gamma` is 1 / 2σ².

    Examples
    --------
    >>> Gaussian(sigma=2.0)([[1, 2, 1]], [[0, 4, -1]]).round(6)
    array([[0.324652]])
    """

    def _exponent(self, squares: Array) -> Array:
        return -0.5 * squares


class Laplacian(_Radial):
    """κ(x, z) = exp(−‖x − z‖ / σ), with the Euclidean norm.

    Parameters
    ----------
    sigma : float
        The width σ > 0, in the units of X.

    Examples
    --------
    >>> Laplacian(sigma=5.0)([[0, 0]], [[3, 4]]).round(6)
    array([[0.367879]])
    """

    def _exponent(self, squares: Array) -> Array:
        return -np.sqrt(squares)

"""The operations that make new kernels from old ones, and from a user's function."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from convexml.arrays import Array, Matrix
from convexml.kernels.base import Kernel
from convexml.threads import blas_threads


class _Pair(Kernel):
    def __init__(self, left: Kernel, right: Kernel) -> None:
        self.left = left
        self.right = right
        self._validate()

    def _validate(self) -> None:
        self._require_kernel("left")
        self._require_kernel("right")


class Sum(_Pair):
    """κ₁(x, z) + κ₂(x, z), written `left + right`.

    Examples
    --------
    >>> import convexml as cm
    >>> (cm.Linear() + cm.Polynomial(2))([[2.0]])
    array([[29.]])
    """

    def _constant(self) -> float:
        return self.left._constant() + self.right._constant()

    def _is_definite(self) -> bool:
        return self.left._is_definite() or self.right._is_definite()

    def _block(self, X: Matrix, Z: Matrix, shifted: bool) -> Array:
        block = self.left._block(X, Z, shifted)
        block += self.right._block(X, Z, shifted)
        return block

    def _times(self, Z: Matrix, X: Matrix, B: Array, shifted: bool) -> Array:
        return self.left._times(Z, X, B, shifted) + self.right._times(Z, X, B, shifted)


class Product(_Pair):
    """κ₁(x, z) κ₂(x, z), written `left * right`.

    Examples
    --------
    >>> import convexml as cm
    >>> (cm.Linear() * cm.Polynomial(2))([[2.0]])
    array([[100.]])
    """

    def _constant(self) -> float:
        return self.left._constant() * self.right._constant()

    def _is_definite(self) -> bool:
        return self.left._is_definite() and self.right._is_definite()

    def _block(self, X: Matrix, Z: Matrix, shifted: bool) -> Array:
        shifted = shifted and self._constant() != 0
        left, right = self.left._block(X, Z, shifted), self.right._block(X, Z, shifted)
        if not shifted:
            left *= right
            return left
        # (c₁ + δ₁)(c₂ + δ₂) − c₁c₂ = δ₁(c₂ + δ₂) + c₁δ₂
        left *= right + self.right._constant()
        left += self.left._constant() * right
        return left


class Multiple(Kernel):
    """γ κ(x, z) for a number γ > 0, written `factor * kernel`.

    Examples
    --------
    >>> import convexml as cm
    >>> (3 * cm.Linear())([[2.0]])
    array([[12.]])
    """

    def __init__(self, factor: float, kernel: Kernel) -> None:
        self.factor = factor
        self.kernel = kernel
        self._validate()

    def _validate(self) -> None:
        self._require_positive("factor")
        self._require_kernel("kernel")

    def _constant(self) -> float:
        return float(self.factor) * self.kernel._constant()

    def _is_definite(self) -> bool:
        return self.kernel._is_definite()

    def _block(self, X: Matrix, Z: Matrix, shifted: bool) -> Array:
        block = self.kernel._block(X, Z, shifted)
        block *= float(self.factor)
        return block

    def _times(self, Z: Matrix, X: Matrix, B: Array, shifted: bool) -> Array:
        return float(self.factor) * self.kernel._times(Z, X, B, shifted)


class Scaled(Kernel):
    """g(x) κ(x, z) g(z), written `kernel.scaled(g)`. `g(X)` gives one number for each row.

    Examples
    --------
    >>> import numpy as np, convexml as cm
    >>> cosine = cm.Linear().scaled(lambda X: 1 / np.linalg.norm(X, axis=1))
    >>> cosine([[3.0, 4.0]], [[2.0, 0.0]]).round(3)
    array([[0.6]])
    """

    def __init__(self, kernel: Kernel, g: Callable[[Matrix], Any]) -> None:
        self.kernel = kernel
        self.g = g
        self._validate()

    def _validate(self) -> None:
        self._require_kernel("kernel")
        self._require("g", callable(self.g), "a function g(X) with one number for each row")

    def _factors(self, X: Matrix) -> Array:
        factors = np.asarray(self.g(X), dtype=np.float64)
        if factors.shape not in {(X.shape[0],), (X.shape[0], 1)}:
            raise ValueError(
                f"g(X) must give one number for each of the {X.shape[0]} rows of X; it gave shape "
                f"{factors.shape}."
            )
        return factors.ravel()

    def _block(self, X: Matrix, Z: Matrix, shifted: bool) -> Array:
        block = self.kernel._block(X, Z, shifted=False)
        block *= np.outer(self._factors(X), self._factors(Z))
        return block

    def _times(self, Z: Matrix, X: Matrix, B: Array, shifted: bool) -> Array:
        inner = self.kernel._times(Z, X, self._factors(X)[:, None] * B, shifted=False)
        return self._factors(Z)[:, None] * inner


class Function(Kernel):
    """Your own kernel: `function(X, Z)` returns the Gram matrix, of shape (len(X), len(Z)).

    An estimator takes the bare function as `kernel=`. Wrap it to add or multiply it.

    Examples
    --------
    >>> import numpy as np, convexml as cm
    >>> brownian = cm.kernels.Function(lambda X, Z: np.minimum(X, Z.T))
    >>> (brownian + cm.Linear())([[1.0], [2.0]])
    array([[2., 3.],
           [3., 6.]])
    """

    def __init__(self, function: Callable[[Matrix, Matrix], Any]) -> None:
        self.function = function
        self._validate()

    def _validate(self) -> None:
        self._require("function", callable(self.function), "a function f(X, Z)")

    def _is_semidefinite(self) -> bool:
        return False

    def _block(self, X: Matrix, Z: Matrix, shifted: bool) -> Array:
        with blas_threads():
            values = self.function(X, Z)
        block = np.array(values.toarray() if sparse.issparse(values) else values, order="C")
        shape = (X.shape[0], Z.shape[0])
        if block.shape != shape or block.dtype.kind not in "biuf":
            raise ValueError(
                "A kernel function f(X, Z) takes two matrices and returns the real Gram matrix of "
                f"their rows, here of shape {shape}; it returned {block.dtype} of shape "
                f"{block.shape}."
            )
        return block.astype(np.float64, copy=False)


def as_kernel(spec: Any) -> Kernel:
    """Return the `Kernel` that a `kernel=` argument stands for: itself, or a wrapped function.

    Examples
    --------
    >>> as_kernel("rbf")
    Traceback (most recent call last):
    ValueError: kernel must be ... got 'rbf'. ...Gaussian(sigma)...
    """
    if isinstance(spec, Kernel):
        spec._validate()
        return spec
    if callable(spec) and not isinstance(spec, type):
        return Function(spec)
    raise ValueError(
        "kernel must be a kernel object, a function f(X, Z) that returns the Gram matrix or, in an "
        f'estimator, "precomputed"; got {spec!r}. Write Linear(), Polynomial(degree), '
        'Laplacian(sigma) or Gaussian(sigma), which is scikit-learn\'s "rbf" with '
        "sigma = 1 / sqrt(2 * gamma)."
    )

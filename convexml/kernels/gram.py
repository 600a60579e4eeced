"""The Gram matrix as an operator: multiplied a tile at a time, and stored only when small."""

from typing import Any

import numpy as np
from scipy import sparse

from convexml.arrays import EPS, Array, Matrix
from convexml.kernels.algebra import Kernel, as_kernel
from convexml.kernels.semidefinite import require_semidefinite, symmetrized

MAX_STORED_ROWS = 5000
"""The largest Gram matrix that is ever formed: 200 MB."""

MAX_CHECKED_ROWS = 3000
"""The largest matrix of unknown origin whose eigenvalues are checked in full, in O(m³)."""

_SAMPLED_ROWS = 1000
_TILE = 512


class Gram:
    """The matrix Kᵢⱼ = κ(xᵢ, xⱼ) of the training rows.

    Parameters
    ----------
    kernel : Kernel, function or "precomputed"
    X : float64 matrix of shape (m, n), dense or CSR; or K itself if "precomputed"
    intercept : bool
        Whether Σβ = 0 holds. The operator then stands for K less a constant, which changes no Kβ
        and keeps the digits of a very wide kernel. Nothing is taken from a precomputed matrix.

    Attributes
    ----------
    size : int
        m.
    assumptions : tuple of str
        What a certificate must take on trust. A function or a precomputed matrix is checked to be
        positive semidefinite up to `MAX_CHECKED_ROWS` rows; past that, only a sample is.

    Examples
    --------
    >>> import numpy as np, convexml as cm
    >>> gram = Gram(cm.Linear(), np.array([[1.0], [2.0]]), intercept=False)
    >>> gram @ np.array([1.0, 1.0])
    array([3., 6.])
    """

    def __init__(self, kernel: Any, X: Matrix, *, intercept: bool) -> None:
        self.size: int = X.shape[0]
        self.intercept = intercept
        self.assumptions: tuple[str, ...] = ()
        self._X = X
        self._matrix: Array | None = None
        self._kernel: Kernel | None = None
        if isinstance(kernel, str) and kernel == "precomputed":
            self._name = "The precomputed kernel"
            self._matrix = self._given(X)
        else:
            self._kernel = as_kernel(kernel)
            self._name = "The kernel function"
        if self._kernel is None or not self._kernel._is_semidefinite():
            self._check()

    def _given(self, K: Matrix) -> Array:
        if K.shape[0] != K.shape[1]:
            raise ValueError(
                f'With kernel="precomputed", X must be the square Gram matrix of the training '
                f"rows; got shape {K.shape}."
            )
        if sparse.issparse(K):
            self._require_storable()
            K = K.toarray()
        if not np.isfinite([K.min(), K.max()]).all():
            raise ValueError("The precomputed kernel contains NaN or infinity.")
        return symmetrized(K, self._name)

    def _check(self) -> None:
        if self.size <= MAX_CHECKED_ROWS:
            K = self.matrix()
        else:
            sample = np.linspace(0, self.size - 1, _SAMPLED_ROWS).astype(np.intp)
            K = symmetrized(self.block(sample), self._name)
            self.assumptions = (
                f"{self._name} is assumed to be positive semidefinite: that is checked in full "
                f"only up to {MAX_CHECKED_ROWS:,} rows.",
            )
        if self._kernel is not None and self.intercept:
            K = K + self._kernel._constant()
        require_semidefinite(K, self._name)

    def _require_storable(self) -> None:
        if self.size > MAX_STORED_ROWS:
            raise ValueError(
                f"This needs the whole Gram matrix, which is formed only up to {MAX_STORED_ROWS:,} "
                f'rows; X has {self.size:,}. An SVM fitted with solver="auto" never forms it.'
            )

    def block(self, rows: Array) -> Array:
        """Return the square part of K on these rows and columns."""
        if self._matrix is not None:
            return self._matrix[np.ix_(rows, rows)]
        assert self._kernel is not None
        X = self._X[rows]
        return self._kernel._finite_block(X, X, self.intercept)

    def matrix(self) -> Array:
        """Return K, dense and symmetric. It is kept, so do not write to it."""
        self._require_storable()
        if self._matrix is None:
            self._matrix = symmetrized(self.block(np.arange(self.size)), self._name)
        return self._matrix

    def __matmul__(self, B: Array) -> Array:
        """Return KB in float64, for B of shape (m,) or (m, k)."""
        if self._matrix is not None or self.size <= _TILE:
            return (self.matrix() if self._matrix is None else self._matrix) @ B
        return expand(self._kernel, self._X, self._X, B, intercept=self.intercept)

    def centred(self) -> Array:
        """Return K, double-centred if there is an intercept. Both give one βᵀKβ when Σβ = 0."""
        K = self.matrix()
        if self.intercept:
            K = K - K.mean(axis=0)
            K -= K.mean(axis=1, keepdims=True)
        return K

    def factor(self) -> Array:
        """Return L with LLᵀ = K, or the double-centred K if there is an intercept.

        Its columns are orthogonal, longest first. Directions that are null to rounding are
        dropped, but one column always remains.
        """
        noise = EPS * np.sqrt(self.size) * np.abs(self.matrix()).max()
        values, vectors = np.linalg.eigh(self.centred())
        kept = np.flatnonzero(values > noise + 4 * EPS * values[-1])[::-1]
        if kept.size == 0:
            return np.zeros((self.size, 1))
        factor: Array = vectors[:, kept] * np.sqrt(values[kept])
        return factor


def expand(kernel: Any, Z: Matrix, X: Matrix, B: Array, *, intercept: bool) -> Array:
    """Return K(Z, X) @ B, the scores Σⱼ βⱼ κ(z, xⱼ) of new rows, in bounded memory.

    With `intercept`, the constant that `Gram` leaves out is left out here too.

    Examples
    --------
    >>> import numpy as np, convexml as cm
    >>> X, beta = np.array([[1.0], [2.0]]), np.array([-1.0, 1.0])
    >>> expand(cm.Linear(), np.array([[5.0]]), X, beta, intercept=True)
    array([5.])
    """
    kernel = as_kernel(kernel)
    used = np.flatnonzero(B if B.ndim == 1 else B.any(axis=1))
    scores = np.zeros((Z.shape[0], *B.shape[1:]))
    for first in range(0, used.size, _TILE):
        columns = used[first : first + _TILE]
        support, weights = X[columns], B[columns]
        for start in range(0, Z.shape[0], _TILE):
            rows = slice(start, start + _TILE)
            scores[rows] += kernel._finite_block(Z[rows], support, intercept) @ weights
    return scores

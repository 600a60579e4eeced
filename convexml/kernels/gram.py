"""The Gram matrix as an operator: multiplied a tile at a time, and stored only when small."""

from typing import Any

import numpy as np
from scipy import sparse

from convexml.arrays import EPS, Array, Matrix
from convexml.kernels.algebra import as_kernel
from convexml.kernels.base import Kernel
from convexml.kernels.semidefinite import require_semidefinite, symmetrized
from convexml.threads import interruptibly, times

MAX_STORED_ROWS = 5000
"""The largest Gram matrix that is ever formed: 200 MB."""

MAX_CHECKED_ROWS = 3000
"""The largest matrix of unknown origin whose eigenvalues are checked in full, in O(m³)."""

_SAMPLED_ROWS = 1000
_NUMBERS_AT_ONCE = 2**21
_COLUMNS_AT_ONCE = 1024  # bounds the copy of X, and the length of each rounded sum

# A product is compiled from this many entries on. A model with few support vectors may be a
# classroom one, which has not loaded Numba, so it waits until NumPy would take about 50 ms.
_COMPILED_ENTRIES = 2**18
_OUTLYING = 100  # times the usual length in feature space: such a row costs the others four digits
_FEW_COLUMNS = 200
_COMPILED_ALWAYS = 2**22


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
    kernel : Kernel, or None if precomputed
    X : matrix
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
        self.X = X
        self._matrix: Array | None = None
        self.kernel: Kernel | None = None
        if isinstance(kernel, str) and kernel == "precomputed":
            self._name = "The precomputed kernel"
            self._matrix = self._given(X)
        else:
            self.kernel = as_kernel(kernel)
            self._name = "The kernel function"
            self.X = X if sparse.issparse(X) else np.ascontiguousarray(X)  # it is read by rows
        if self.kernel is None or not self.kernel._is_semidefinite():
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
        if self.kernel is not None and self.intercept:
            K = K + self.kernel._constant()
        require_semidefinite(K, self._name)

    def _require_storable(self) -> None:
        if self.size > MAX_STORED_ROWS:
            raise ValueError(
                f"This needs the whole Gram matrix, which is formed only up to {MAX_STORED_ROWS:,} "
                f'rows; X has {self.size:,}. An SVM fitted with solver="auto" never forms it.'
            )

    @property
    def is_stored(self) -> bool:
        return self._matrix is not None

    def block(self, rows: Array) -> Array:
        """Return the square part of K on these rows and columns."""
        if self._matrix is not None:
            return np.asarray(self._matrix[np.ix_(rows, rows)])
        assert self.kernel is not None
        X = self.X[rows]
        return self.kernel._finite_block(X, X, self.intercept)

    def columns(self, chosen: Array) -> Array:
        """Return a new array of these columns of K."""
        if self._matrix is not None:
            return self._matrix[:, chosen]
        assert self.kernel is not None
        columns, Z = np.empty((self.size, chosen.size)), self.X[chosen]
        for start in range(0, self.size, _COLUMNS_AT_ONCE):
            rows = slice(start, start + _COLUMNS_AT_ONCE)
            columns[rows] = self.kernel._finite_block(self.X[rows], Z, self.intercept)
        return columns

    def matrix(self) -> Array:
        """Return K, dense and symmetric. It is kept, so do not write to it."""
        if self._matrix is None:
            self._require_storable()
            K = self.block(np.arange(self.size))
            is_known = self.kernel is not None and self.kernel._is_semidefinite()
            self._matrix = K / 2 + K.T / 2 if is_known else symmetrized(K, self._name)
        return self._matrix

    def __matmul__(self, B: Array) -> Array:
        """Return KB in float64, for B of shape (m,) or (m, k)."""
        if self._matrix is not None or self.size <= _FEW_COLUMNS:
            return np.asarray(times(self.matrix(), B))
        return expand(self.kernel, self.X, self.X, B, intercept=self.intercept)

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
        K = self.matrix()
        lengths = np.sqrt(np.abs(K.diagonal()))
        usual = np.quantile(lengths, 0.25, method="lower")
        if self.intercept or not 0 < _OUTLYING * usual < lengths.max():
            return _root(self.centred(), np.abs(K).max())
        # The rounding of a few long rows would swamp the others, so all are factored at one length.
        lengths = np.maximum(lengths, usual)[:, None]
        L = lengths * _root(K / lengths / lengths.T, 1.0)
        return np.asarray(L @ interruptibly(np.linalg.svd, L, full_matrices=False)[2].T)


def _root(K: Array, largest: float) -> Array:
    """Return V√Λ for the eigenvalues that exceed the rounding of entries this large."""
    values, vectors = interruptibly(np.linalg.eigh, K)
    kept = np.flatnonzero(values > EPS * (np.sqrt(len(K)) * largest + 4 * values[-1]))[::-1]
    return vectors[:, kept] * np.sqrt(values[kept]) if kept.size else np.zeros((len(K), 1))


def shortest_expansion(L: Array, w: Array, refinements: int = 0) -> Array:
    """Return the least β with Lᵀβ = w, for an L from `Gram.factor`, whose LᵀL is diagonal."""
    squares = (L * L).sum(axis=0)
    squares += squares == 0
    beta: Array = L @ (w / squares)
    for _ in range(refinements):
        beta += L @ ((w - beta @ L) / squares)
    return beta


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
    weights = B[:, None] if B.ndim == 1 else B
    used = np.flatnonzero(weights.any(axis=1))
    entries = Z.shape[0] * used.size
    large = entries >= (_COMPILED_ENTRIES if used.size > _FEW_COLUMNS else _COMPILED_ALWAYS)
    engine, scores = kernel, np.empty((Z.shape[0], weights.shape[1]))
    if large:
        from convexml.kernels.tiled import compile_kernel  # only now is Numba imported

        engine = compile_kernel(kernel, X, np.float64)
    with np.errstate(over="ignore", invalid="ignore"):
        step = 1 + _NUMBERS_AT_ONCE * Z.shape[0] // (Z.size + Z.shape[0] + 1)
        for start in range(0, Z.shape[0], step):
            rows = Z[start : start + step]
            scores[start : start + step] = product(
                engine._against(rows), rows, X, used, weights[used], intercept
            )
    scores = scores[:, 0] if B.ndim == 1 else scores
    return np.asarray(kernel._finite(scores))


def product(kernel: Kernel, Z: Matrix, X: Matrix, columns: Array, B: Array, shifted: bool) -> Array:
    """Return K(Z, X[columns]) @ B, from a bounded number of columns at a time."""
    scores = np.zeros((Z.shape[0], B.shape[1]))
    for first in range(0, columns.size, _COLUMNS_AT_ONCE):
        part = slice(first, first + _COLUMNS_AT_ONCE)
        scores += kernel._times(Z, X[columns[part]], B[part], shifted)
    return scores

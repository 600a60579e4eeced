"""Inner products and distances between two sets of rows, dense or sparse."""

import numpy as np
from scipy import sparse
from sklearn.utils.extmath import row_norms, safe_sparse_dot

from convexml.arrays import Array, Matrix

CANCELLATION = 2.0**-8
"""Below this share of ‖x‖² + ‖z‖², the expansion of ‖x − z‖² has lost 8 bits and is not used."""

_NUMBERS_AT_ONCE = 2**20


def inner_products(X: Matrix, Z: Matrix) -> Array:
    """Return the dense matrix of xᵢ·zⱼ."""
    return np.ascontiguousarray(safe_sparse_dot(X, Z.T, dense_output=True))


def typical_row(X: Array) -> Array:
    """Return the columns' medians over about 100 rows: a centre that outliers do not move."""
    sample = np.sort(X[:: 1 + len(X) // 128], axis=0)
    return np.array(sample[len(sample) // 2])


def squared_distances(X: Matrix, Z: Matrix, unit: float) -> Array:
    """Return ‖xᵢ − zⱼ‖² / unit², each to nearly full relative precision.

    One matrix product gives ‖x‖² + ‖z‖² − 2x·z on centred rows. The entries where that cancels,
    duplicates among them, are computed again from the differences of the original rows.
    """
    if sparse.issparse(X) or sparse.issparse(Z):
        X, Z = sparse.csr_array(X), sparse.csr_array(Z)
        left, right = X / unit, Z / unit
    else:
        centre = typical_row(Z)
        left, right = (X - centre) / unit, (Z - centre) / unit
    lengths = np.add.outer(row_norms(left, squared=True), row_norms(right, squared=True))
    squares = inner_products(left, -2 * right)
    squares += lengths
    lengths *= CANCELLATION
    doubtful = np.flatnonzero(~(squares > lengths))  # also the NaN that an overflow leaves
    step = 1 + _NUMBERS_AT_ONCE * X.shape[0] // (X.size + 1)
    for start in range(0, doubtful.size, step):
        i, j = np.divmod(doubtful[start : start + step], Z.shape[0])
        squares[i, j] = row_norms((X[i] - Z[j]) / unit, squared=True)
    return squares

"""The centre and the spread of each column of a matrix, dense or sparse."""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from sklearn.utils.sparsefuncs import mean_variance_axis, min_max_axis

from convexml.arrays import Array, Matrix


class ColumnStatistics(NamedTuple):
    """Each column's weighted mean and standard deviation, and its largest less its least value."""

    mean: Array
    deviation: Array
    range: Array


def column_statistics(X: Matrix, s: Array) -> ColumnStatistics:
    """Describe the columns of X, whose rows have positive weights s. The variance divides by Σs.

    Columns are divided by their range before they are squared, so that neither 1e200 nor 1e-200
    leaves float64. A constant column has exactly its value as mean, and exactly 0 as spread.

    Examples
    --------
    >>> column_statistics(np.array([[1.0, 0.1], [5.0, 0.1]]), np.ones(2))
    ColumnStatistics(mean=array([3. , 0.1]), deviation=array([2., 0.]), range=array([4., 0.]))
    """
    if sparse.issparse(X):
        X = sparse.csr_array(X, copy=True)
        X.sum_duplicates()
    least, largest = min_max_axis(X, 0) if sparse.issparse(X) else (X.min(axis=0), X.max(axis=0))
    with np.errstate(over="ignore"):
        width = largest - least
    if not np.isfinite(width).all():
        raise ValueError("The range of a column of X overflows float64. Divide X by a constant.")
    unit, share = np.where(width > 0, width, 1.0), s / s.sum()
    if sparse.issparse(X):
        X.data = np.where(width[X.indices] > 0, X.data / unit[X.indices], 0.0)
        mean, variance = mean_variance_axis(X, 0, weights=share)
        mean = np.where(width > 0, mean * unit, least)
    else:
        mean = np.clip(share @ X, least, largest)
        squares = X - mean
        squares /= unit
        variance = share @ np.square(squares, out=squares)
    return ColumnStatistics(mean, np.sqrt(variance) * width, width)

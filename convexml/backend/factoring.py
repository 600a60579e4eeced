"""The LU factorization of a matrix given by its entries, dense or sparse as suits it."""

from collections.abc import Callable

import numpy as np
import scipy.sparse as sp
from scipy.linalg import lapack
from scipy.sparse.linalg import splu

from convexml.arrays import Array

Solver = Callable[[Array], Array]

_DENSE_SIZE = 160  # up to here a dense factorization costs less than ordering a sparse one
_DENSE_SHARE = 0.15  # and from this share of non-zeros on, the factors are full anyway


def is_dense(entries: int, places: int) -> bool:
    return places <= _DENSE_SIZE**2 or entries > _DENSE_SHARE * places


def factor(entries: Array, row: Array, col: Array, size: int) -> Solver:
    """Return the function that solves the system. Raise `LinAlgError` if it is singular."""
    if size == 0:
        return np.copy
    if is_dense(entries.size, size**2):
        matrix = np.bincount(row * size + col, entries, size**2).reshape(size, size)
        lu, pivots, singular = lapack.dgetrf(matrix.T, overwrite_a=True)
        if singular:
            raise np.linalg.LinAlgError("singular KKT system")
        return lambda right: lapack.dgetrs(lu, pivots, right)[0]
    try:
        factors = splu(sp.csc_array((entries, (row, col)), (size, size)), diag_pivot_thresh=0.01)
    except RuntimeError as error:
        raise np.linalg.LinAlgError("singular KKT system") from error
    return lambda right: factors.solve(right)

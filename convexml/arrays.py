"""The array types, the rounding unit and the few array helpers that every layer shares."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

type Array = NDArray[Any]
"""A NumPy array: of float64, unless its name says that it holds indices, flags or labels."""

type Matrix = Any
"""A two-dimensional float64 array, dense or SciPy sparse."""

EPS = float(np.finfo(np.float64).eps)

DENSE_ENTRIES = 50_000
"""Up to this size, a dense product costs less than the overhead of a sparse one."""

_NUMBERS_IN_A_TILE = 2**17  # 1 MB, which stays in a core's cache
_RUN = 10_000  # a formula's temporaries stay in cache, and OpenBLAS starts no threads for a dot


def dense(X: Matrix) -> Array:
    """Return X as a NumPy array."""
    return np.asarray(X.toarray() if sp.issparse(X) else X)


def rows_of(X: Matrix, rows: Array, kernel: Any = None) -> Matrix:
    """Return the data of some rows, which in a precomputed kernel matrix are its columns too."""
    return X[rows][:, rows] if isinstance(kernel, str) else X[rows]


def tiles(X: Matrix, at_least: int = 1) -> Iterator[slice]:
    """Yield runs of rows of X that are small enough to copy, and to hold dense."""
    step = max(_NUMBERS_IN_A_TILE // max(X.shape[1], 1), at_least)
    return (slice(start, start + step) for start in range(0, X.shape[0], step))


def runs(size: int) -> Iterator[slice]:
    """Yield the runs in which elementwise formulas are evaluated on a long vector."""
    return (slice(start, start + _RUN) for start in range(0, size, _RUN))


def power_of_two(size: Any) -> Any:
    """Return the power of two nearest to each size, and 1 for 0. Scaling by it is exact."""
    return np.ldexp(1.0, np.frexp(size * np.sqrt(0.5))[1])

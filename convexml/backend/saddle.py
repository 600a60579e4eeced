"""The regularized KKT system of one active set."""

from collections.abc import Callable

import numpy as np
import scipy.sparse as sp
from scipy.linalg import lapack
from scipy.sparse.linalg import splu

from convexml.arrays import Array
from convexml.backend.qp import QP

_DENSE_SIZE = 160  # up to here a dense factorization costs less than ordering a sparse one
_DENSE_SHARE = 0.15  # and from this share of non-zeros on, the factors are full anyway


def saddle_solver(
    qp: QP, active: Array, epsilon: float, delta: float
) -> Callable[[Array, Array], tuple[Array, Array]]:
    """Factor the system below, and return the function (r, s) → (dx, dy) that solves it.

        (P + εI) dx + Aᵀdy = r
        A dx − δ dy = s        on the active rows; dy = 0 on the others

    Bounds are eliminated into the diagonal. Other rows are kept, because forming AᵀA would square
    the condition number.

    Raises
    ------
    numpy.linalg.LinAlgError
        If the system is singular in floating point.
    """
    P, A, n = qp.P, qp.A, qp.q.size
    kept = active & ~qp.is_bound
    size = n + int(kept.sum())
    in_kept, in_bound = kept[A.row], (active & qp.is_bound)[A.row]
    bound, variable, a = A.row[in_bound], A.col[in_bound], A.data[in_bound]

    diagonal = np.full(size, -delta)
    diagonal[:n] = epsilon + np.bincount(variable, a * a / delta, n)
    row, col = (n - 1 + np.cumsum(kept))[A.row[in_kept]], A.col[in_kept]
    solve = _factor(
        np.concatenate([P.data, A.data[in_kept], A.data[in_kept], diagonal]),
        np.concatenate([P.row, row, col, np.arange(size)]),
        np.concatenate([P.col, col, row, np.arange(size)]),
        size,
    )

    def solution(r: Array, s: Array) -> tuple[Array, Array]:
        step = solve(np.concatenate([r + np.bincount(variable, a * s[bound] / delta, n), s[kept]]))
        dy = np.zeros(s.size)
        dy[kept], dy[bound] = step[n:], (a * step[variable] - s[bound]) / delta
        return step[:n], dy

    return solution


def _factor(entries: Array, row: Array, col: Array, size: int) -> Callable[[Array], Array]:
    if size <= _DENSE_SIZE or entries.size > _DENSE_SHARE * size**2:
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

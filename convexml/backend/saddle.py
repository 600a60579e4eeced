"""The regularized KKT system of one active set."""

from collections.abc import Callable

import numpy as np

from convexml.arrays import Array
from convexml.backend.factoring import factor
from convexml.backend.qp import QP

Saddle = Callable[[Array, Array], tuple[Array, Array]]


def saddle_solver(qp: QP, active: Array, epsilon: float, delta: float) -> Saddle:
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
    if qp.bordered:
        return _bordered_solver(qp, active, epsilon, delta)
    P, A, n = qp.P, qp.A, qp.q.size
    kept = active & ~qp.is_bound
    size = n + int(kept.sum())
    in_kept, in_bound = kept[A.row], (active & qp.is_bound)[A.row]
    bound, variable, a = A.row[in_bound], A.col[in_bound], A.data[in_bound]

    diagonal = np.full(size, -delta)
    diagonal[:n] = epsilon + np.bincount(variable, a * a / delta, n)
    row, col = (n - 1 + np.cumsum(kept))[A.row[in_kept]], A.col[in_kept]
    solve = factor(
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


def _bordered_solver(qp: QP, active: Array, epsilon: float, delta: float) -> Saddle:
    assert qp.bordered
    (P, A), n = qp.operators, qp.q.size
    shift = np.repeat([epsilon, -delta], [n, active.size])
    solve = qp.bordered.factor(shift, np.append(np.ones(n, dtype=bool), active))

    def solution(r: Array, s: Array) -> tuple[Array, Array]:
        right = np.append(r, s)
        step = solve(right)
        # Dividing by ε loses digits that pivoting would keep. One correction restores them.
        step += solve(right - shift * step - np.append(P @ step[:n] + step[n:] @ A, A @ step[:n]))
        return step[:n], step[n:]

    return solution

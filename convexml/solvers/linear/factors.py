"""Direct solutions of the Newton equation (ZᵀHZ + λ·diag(1, …, 1, 0)) d = g, with Z = [X 1]."""

from collections.abc import Callable

import numpy as np
from scipy.linalg import blas, lapack

from convexml.arrays import Array
from convexml.risk.curvature import Curvature
from convexml.risk.moments import WIDEST_COMPILED
from convexml.solvers.linear.rows import Rows
from convexml.threads import interruptibly

Inverse = Callable[[Array], Array]


def _cholesky(matrix: Array, least_pivot: float) -> Inverse | None:
    """Factor an upper triangle, unless a column has under `least_pivot` of its square to itself."""
    least = least_pivot * matrix.diagonal()
    if len(matrix) <= WIDEST_COMPILED:
        root, failed = lapack.dpotrf(matrix.T, lower=True, overwrite_a=True, clean=False)
    else:  # NumPy's routine makes two copies, but sees Ctrl-C and shares NumPy's threads
        try:
            root, failed = interruptibly(np.linalg.cholesky, matrix, upper=True).T, False
        except np.linalg.LinAlgError:
            return None
    if failed or not (root.diagonal() ** 2 > least).all():
        return None
    return lambda g: blas.dtrsv(root, blas.dtrsv(root, g, lower=1), lower=1, trans=1)


def by_columns(rows: Rows, gram: Array, lam: float, least_pivot: float) -> Inverse | None:
    """Factor the equation from `rows.gram`, which is overwritten."""
    gram.flat[: -1 : len(gram) + 1] += lam
    if not rows.intercept:
        gram[-1, -1] = 1
    solve = _cholesky(gram, least_pivot)
    if solve is None:
        return None

    def inverse(g: Array) -> Array:
        g = g.copy()
        g[:-1] -= rows.centre * g[-1]
        d = solve(g)
        d[-1] -= rows.centre @ d[:-1]
        return d

    return inverse


def by_rows(rows: Rows, inner: Array, h: Array, least_pivot: float) -> Inverse | None:
    """Factor the equation for λ = 1 from XXᵀ, which is overwritten.

    The forces v = HZd solve (H⁻¹ + XXᵀ)v = Xg + db and Σv = g_b, and then dw = g − Xᵀv.
    """
    inner.flat[:: h.size + 1] += 1 / h
    solve = _cholesky(inner, least_pivot)
    if solve is None:
        return None
    ones = solve(np.ones(h.size))

    def inverse(g: Array) -> Array:
        v = solve(rows.times(g) - g[-1])
        db = (g[-1] - v.sum()) / ones.sum() * rows.intercept
        d = g - rows.pull(v + db * ones)
        d[-1] = db
        return d

    return inverse


def carefully(rows: Rows, h: Array, lam: float) -> Inverse:
    """Factor the equation however ill conditioned it is. If it is singular, d has least norm."""
    factor = Curvature(rows.matrix(), h, rows.intercept).factor(lam)
    return lambda g: np.append(*factor.solve(g[:-1], g[-1]))

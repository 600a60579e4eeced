"""Dense data with more columns than rows, as a square matrix with the same inner products.

The optimal w lies in the span of the rows, so a Cholesky factor L of XXᵀ can stand for X. That is
several times faster than the QR of `bases.in_few_features`, which the sturdier routes use, and
loses columns that are under 1e-8 of the others.
"""

from collections.abc import Callable
from dataclasses import replace
from weakref import WeakKeyDictionary

import numpy as np
import scipy.sparse as sp
from scipy.linalg import lapack, solve_triangular

from convexml.arrays import Array
from convexml.risk import HARD, Features, Risk, Solution

MOST_INNER_ROWS = 3000
"""The most rows whose inner products are all kept: 72 MB."""

_factors: WeakKeyDictionary[Features, tuple[Features, Array]] = WeakKeyDictionary()


def in_row_span(
    risk: Risk, start: Solution | None, solve: Callable[[Risk, Solution | None], Solution]
) -> Solution:
    """Call `solve` on L where X is dense and wide, and map back; elsewhere on X itself."""
    features = risk.features
    X, (m, n) = features.X, features.X.shape
    if sp.issparse(X) or n < 2 * m or m > MOST_INNER_ROWS or risk.penalty.lam == 0:
        return solve(risk, start)
    if features not in _factors:  # shared by the classes of one-vs-all, and along a path
        root, order, rank, _ = lapack.dpstrf((X @ X.T).T, lower=True, overwrite_a=True)
        L = np.empty((m, rank))
        L[order - 1] = np.tril(root[:, :rank])
        _factors[features] = Features(L, features.s, features.intercept), order[:rank] - 1
    square, pivots = _factors[features]
    # L may make classes seem to touch where X does not, so a hard margin needs its full rank.
    if pivots.size < (m if risk.loss is HARD else 1):
        return solve(risk, start)
    triangle = square.X[pivots]
    if start is not None:
        v = solve_triangular(triangle, (X @ start.w)[pivots], lower=True, check_finite=False)
        start = replace(start, w=v)
    solution = solve(replace(risk, design=square), start)
    beta = solve_triangular(triangle, solution.w, trans="T", lower=True, check_finite=False)
    return replace(solution, w=np.bincount(pivots, beta, m) @ X)

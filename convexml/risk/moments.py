"""The Gram pass: all that a squared loss can tell about the data, from one reading of the rows.

Least squares, ridge and the lasso share it, and so does every λ of a path.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy.sparse as sp

from convexml.arrays import EPS, Array, Matrix, dense, tiles
from convexml.threads import READING, in_order, parts

COMPILED_ENTRIES = 50_000
"""From this many entries of X on, passes over the rows are compiled."""

WIDEST_COMPILED = 1024
"""On more dense columns than this, BLAS is faster."""

_SAMPLED_ROWS = 64  # their mean is within a fraction of a deviation of the true one
_SPARSE_SHARE = 0.25  # above this share of non-zeros, dense tiles multiply faster
_FEW_ROWS = 8  # for each column: on fewer, a part's own Gram matrix costs more than its rows


@dataclass(frozen=True)
class Moments:
    """The Gram matrix G = ZᵀHZ of Z = [X y 1] − centre, where H holds the rows' weights.

    The centre is near the mean if there is an intercept, so that centring cancels few digits.
    Rounding has changed Gⱼₖ by at most `rounding`·√(GⱼⱼGₖₖ), underflow apart.
    """

    gram: Array
    centre: Array
    intercept: bool
    rows: int
    rounding: float

    @property
    def total(self) -> float:
        """The sum of the weights, or ∞ without an intercept."""
        return float(self.gram[-1, -1]) if self.intercept else np.inf

    @cached_property
    def mean(self) -> Array:
        """The mean of [X y], or 0 without an intercept."""
        return self.centre[:-1] + self.gram[-1, :-1] / self.total

    @cached_property
    def scatter(self) -> Array:
        """The Gram matrix of [X y] − mean, which is what eliminating the intercept leaves."""
        sums = self.gram[-1, :-1] / np.sqrt(self.total)
        return np.asarray(self.gram[:-1, :-1] - sums[:, None] * sums)

    @cached_property
    def spreads(self) -> Array:
        """The length of each column of √H·Z."""
        return np.asarray(np.sqrt(self.gram.diagonal()))

    @cached_property
    def lengths(self) -> Array:
        """The length of each column of √H·X."""
        centre, sums = self.centre[:-2], self.gram[-1]
        squares = self.gram.diagonal()[:-2] + centre * (2 * sums[:-2] + centre * sums[-1])
        return np.asarray(np.sqrt(abs(squares)))

    def intercept_for(self, w: Array) -> float:
        """Return the best b for this w."""
        return float(self.mean[-1] - self.mean[:-1] @ w)


def moments(X: Matrix, y: Array, h: Array, intercept: bool) -> Moments:
    """Return the moments of X and y, in one pass and with no copy of X."""
    (m, n), centre = X.shape, np.zeros(X.shape[1] + 2)
    is_sparse = sp.issparse(X) and X.nnz < _SPARSE_SHARE * m * n
    if intercept:
        rows = slice(None, None, 1 + m // _SAMPLED_ROWS)
        shares = h[rows] / (h[rows].sum() or 1)
        centre[:n], centre[n] = 0 if is_sparse else shares @ X[rows], shares @ y[rows]
    is_narrow = not sp.issparse(X) and n <= WIDEST_COMPILED
    if m * n >= COMPILED_ENTRIES and (is_sparse or is_narrow):
        gram, depth = _compiled(X, y, h, centre)
    else:
        gram, depth = summed(_by_blas(X, y, h, centre, k) for k in tiles(X, at_least=2048)), m
    # A sum in which no term meets more than d additions errs by d·ε/2 of its terms' sizes. The
    # 16 covers the roundings in a term itself, and the second order.
    return Moments(gram, centre, intercept, m, (depth + 16) * EPS / 2 * (1 + 4 * depth * EPS))


def _by_blas(X: Matrix, y: Array, h: Array, centre: Array, rows: slice) -> Array:
    Z = np.empty((y[rows].size, centre.size))
    Z[:, :-2], Z[:, -2], Z[:, -1] = dense(X[rows]), y[rows], 1
    Z -= centre
    Z *= np.sqrt(h[rows, None])
    return Z.T @ Z


def _compiled(X: Matrix, y: Array, h: Array, centre: Array) -> tuple[Array, int]:
    """Return the Gram matrix, and the most additions that any of its terms has met."""
    from convexml.risk import passes

    m, n = X.shape
    if sp.issparse(X):
        per_row = READING * (X.nnz / m + 2) ** 2 / 2
        pieces = parts(m, cost=per_row, at_least=int(READING * _FEW_ROWS * n * n / per_row))
        depth = pieces[0].stop
    else:
        pieces = parts(m, cost=(n + 2) * (n / 2 + READING), at_least=min(_FEW_ROWS * n, m // 2))
        depth = passes.TILE + pieces[0].stop // passes.TILE + 1
    gram = summed(in_order(lambda rows: passes.products(X, y, h, centre, rows), pieces))
    return np.where(np.tri(n + 2, dtype=bool), gram, gram.T), depth + len(pieces)


def summed(grams: Iterable[Array]) -> Array:
    """Return the sum of large matrices, which is gathered in the first."""
    rest = iter(grams)
    total = next(rest)
    for gram in rest:
        total += gram
    return total

"""Some rows of Z = [X 1], with the few products that the linear routes ask of them.

Vectors hold w and then b. Without an intercept the last column of Z is 0. Sparse rows are ranges
of the caller's own arrays, so taking some copies no data.
"""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from convexml.arrays import Array, Matrix, tiles
from convexml.risk import Features
from convexml.risk.moments import summed
from convexml.solvers.linear import loops
from convexml.threads import READING, in_order, parts, pull, times

_SPARSE_COST = 3  # reading a sparse entry takes as long as reading this many dense ones
_CENTRED_ROWS = 256
_FEW_ROWS = 1000  # too few to share between threads
_TILE = 2**16  # numbers, which stay in cache while they are scaled


@dataclass(frozen=True)
class DenseRows:
    """Rows of an array. `centre` is near the mean of X if there is an intercept, and else 0."""

    X: Array
    intercept: bool
    centre: Array

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.X), self.centre.size

    @property
    def pass_cost(self) -> float:
        """The time of a product with a vector, in dense entries."""
        return self.X.size

    def take(self, rows: Array) -> DenseRows:
        return DenseRows(_gathered(self.X, rows), self.intercept, self.centre)

    def matrix(self) -> Matrix:
        return self.X

    def times(self, d: Array) -> Array:
        """Return Zd."""
        scores: Array = times(self.X, d[:-1])
        scores += d[-1]
        return scores

    def pull(self, u: Array) -> Array:
        """Return Zᵀu."""
        out = np.empty(self.centre.size + 1)
        out[:-1], out[-1] = pull(u, self.X), np.add.reduce(u) if self.intercept else 0
        return out

    def hessian_times(self, h: Array, d: Array) -> Array:
        """Return ZᵀHZd."""
        return self.pull(h * self.times(d))

    def column_squares(self, h: Array) -> Array:
        """Return the diagonal of XᵀHX."""
        return np.asarray(sum(h[rows] @ self.X[rows] ** 2 for rows in tiles(self.X)))

    def row_squares(self, weights: Array) -> Array:
        """Return each row's Σⱼ weightⱼ(xⱼ − centreⱼ)²."""
        return loops.distances(self.X, self.centre, weights, np.empty(len(self.X)))

    def gram(self, rows: Array, h: Array, dtype: type = np.float64) -> Array:
        """Return the upper triangle of ZᵀHZ for some rows and their h, with X less its centre."""
        n = self.centre.size
        step = max(_TILE // n, 4 * n)

        def of_tile(k: slice) -> Array:
            Z: Array = np.empty((h[k].size, n + 1), dtype)
            loops.scaled_rows(self.X, rows[k], h[k], self.centre, self.intercept, Z)
            return np.asarray(Z.T @ Z, np.float64)

        def of_part(k: slice) -> Array:
            starts = range(k.start, k.stop, step)
            return summed(of_tile(slice(first, min(first + step, k.stop))) for first in starts)

        if rows.size <= min(step, _FEW_ROWS):
            return of_tile(slice(None))
        pieces = parts(rows.size, cost=n * (n / 2 + READING), at_least=min(4 * n, rows.size // 2))
        return summed(in_order(of_part, pieces))


@dataclass(frozen=True)
class SparseRows:
    """Rows of a CSR matrix, with `DenseRows`' methods. Their centre is 0."""

    X: Matrix
    intercept: bool
    centre: Array
    rows: Array
    csr: tuple[Array, Array, Array, Array]  # values, columns, and each row's start and stop

    @property
    def shape(self) -> tuple[int, int]:
        return self.rows.size, self.centre.size

    @property
    def pass_cost(self) -> float:
        return _SPARSE_COST * float(
            (self.X.nnz / self.X.shape[0] + 1) * self.rows.size + self.centre.size
        )

    def take(self, rows: Array) -> SparseRows:
        values, columns, starts, stops = self.csr
        return SparseRows(
            self.X,
            self.intercept,
            self.centre,
            self.rows[rows],
            (values, columns, starts[rows], stops[rows]),
        )

    def matrix(self) -> Matrix:
        return self.X[self.rows]

    def times(self, d: Array) -> Array:
        return loops.times(*self.csr, d, np.empty(self.rows.size))

    def pull(self, u: Array) -> Array:
        out = loops.pull(*self.csr, u, np.zeros(self.centre.size + 1))
        out[-1] *= self.intercept
        return out

    def hessian_times(self, h: Array, d: Array) -> Array:
        out = loops.hessian_times(*self.csr, h, d, np.zeros(d.size))
        out[-1] *= self.intercept
        return out

    def column_squares(self, h: Array) -> Array:
        return loops.column_squares(*self.csr, h, np.zeros(self.centre.size))

    def row_squares(self, weights: Array) -> Array:
        return loops.row_squares(*self.csr, weights, np.empty(self.rows.size))

    def gram(self, rows: Array, h: Array, dtype: type = np.float64) -> Array:
        gram = loops.gram(*self.take(rows).csr, h, np.zeros((self.centre.size + 1,) * 2))
        gram[:, -1] *= self.intercept
        return gram


Rows = DenseRows | SparseRows


def _gathered(X: Array, rows: Array) -> Array:
    """`take` is the faster, but it would first copy the whole of an array in Fortran order."""
    return X.take(rows, axis=0) if X.flags.c_contiguous else X[rows]


def all_rows(features: Features) -> Rows:
    """Return the rows of a design."""
    X, intercept = features.X, features.intercept
    m, n = X.shape
    if not sp.issparse(X):
        few = X[:: 1 + m // _CENTRED_ROWS]
        return DenseRows(X, intercept, few.mean(axis=0) * intercept)
    # Unsigned indices spare Numba its test for a negative one.
    columns, ends = (each.view(f"u{each.itemsize}") for each in (X.indices, X.indptr))
    return SparseRows(
        X, intercept, np.zeros(n), np.arange(m), (X.data, columns, ends[:-1], ends[1:])
    )

"""KKT systems in which a few unknowns, such as a model's weights, touch nearly all the others.

Without that border, what is left falls into one small tree for each row of data: a constraint, its
slack, and the slack's bound. Eliminating the trees leaves a system of about the border's size.
"""

from typing import Any

import numpy as np
import scipy.sparse as sp

from convexml.arrays import Array
from convexml.backend.factoring import Solver, factor, is_dense

_CROWDED = 24  # neighbours from which an unknown is in the border
_DEPTH = 8  # rounds of elimination; a longer chain is left to the sparse factorization
_WIDEST = 4  # C, which is stored in full, may have this many times the entries of the whole matrix
# A smaller pivot is left to the pivoted factorization. In an equilibrated program, one of this size
# loses 7 digits, which one correction wins back.
_LEAST_PIVOT = 1e-7


class Bordered:
    """The symmetric matrix [S B; Bᵀ C], in which S is sparse and C is small."""

    def __init__(self, K: Any, in_border: Array) -> None:
        self._inner, self._border = np.flatnonzero(~in_border), np.flatnonzero(in_border)
        rows = K[self._inner]
        B, S = rows[:, self._border], rows[:, self._inner]
        self._touches = np.diff(B.indptr) > 0
        self._B = B.toarray() if is_dense(B.nnz, self._touches.sum() * B.shape[1]) else B
        self._edges = (sp.triu(S, 1) + sp.tril(S, -1)).tocoo()
        self._diagonal, self._C = S.diagonal(), K[self._border][:, self._border].toarray()

    @classmethod
    def of(cls, K: Any) -> Bordered | None:
        """Return a CSR matrix in this form, if it has a narrow border."""
        degree = np.diff(K.indptr)
        # A row of data has many neighbours too, but they have more.
        neighbours = np.bincount(K.indices, np.repeat(degree, degree), degree.size)
        in_border = (degree > _CROWDED) & (degree**2.0 > neighbours)
        return cls(K, in_border) if 0 < in_border.sum() ** 2 <= _WIDEST * K.nnz else None

    def factor(self, shift: Array, used: Array) -> Solver:
        """Factor the matrix plus diag(shift), on the `used` unknowns; the others are 0."""
        inner, border, edges = self._inner, self._border, self._edges
        pivots, left = self._diagonal + shift[inner], used[inner]
        live = left[edges.row] & left[edges.col]
        rounds, (row, col, entry) = self._prune(
            pivots, left, (edges.row[live], edges.col[live], edges.data[live])
        )
        alone = left & (np.bincount(row, minlength=left.size) == 0)
        alone &= (abs(pivots) >= _LEAST_PIVOT) | ~self._touches
        roots, core = np.flatnonzero(alone & self._touches), np.flatnonzero(left & ~alone)
        B, is_on = self._B[roots], used[border]
        schur = self._C + np.diag(shift[border]) - B.T @ (B * (1 / pivots[roots, None]))
        place, on = np.cumsum(left & ~alone) - 1, np.flatnonzero(is_on)
        tied, small = sp.coo_array(self._B[core][:, on]), sp.coo_array(schur[np.ix_(on, on)])
        own, k = np.arange(core.size), core.size
        solve_core = factor(
            np.concatenate([pivots[core], entry, tied.data, tied.data, small.data]),
            np.concatenate([own, place[row], tied.row, k + tied.col, k + small.row]),
            np.concatenate([own, place[col], k + tied.col, tied.row, k + small.col]),
            k + on.size,
        )

        def solve(right: Array) -> Array:
            r, z, edge = right[inner], np.zeros(inner.size), np.zeros(border.size)
            for leaf, parent, link in rounds:
                r -= np.bincount(parent, link * r[leaf] / pivots[leaf], r.size)
            on_border = right[border] - (r[roots] / pivots[roots]) @ B
            z[core], edge[on] = np.split(solve_core(np.append(r[core], on_border[on])), [k])
            r[roots] -= B @ edge
            z[alone] = r[alone] / pivots[alone]
            for leaf, parent, link in reversed(rounds):
                z[leaf] = (r[leaf] - link * z[parent]) / pivots[leaf]
            step = np.zeros(right.size)
            step[inner], step[border] = z, edge
            return step

        return solve

    def _prune(
        self, pivots: Array, left: Array, edges: tuple[Array, Array, Array]
    ) -> tuple[list[tuple[Array, Array, Array]], tuple[Array, Array, Array]]:
        """Eliminate, in rounds, each unknown with one neighbour; update `pivots` and `left`.

        Variables have positive pivots and rows negative ones, so no pivot suffers cancellation.
        Returns each round's leaves, their parents and the entries between, and the edges left.
        """
        rounds, (row, col, entry) = [], edges
        for _ in range(_DEPTH):
            is_leaf = (np.bincount(row, minlength=left.size) == 1) & ~self._touches
            goes = is_leaf[row] & (~is_leaf[col] | (row < col))
            if not goes.any():
                break
            leaf, parent, link = row[goes], col[goes], entry[goes]
            rounds.append((leaf, parent, link))
            pivots -= np.bincount(parent, link * link / pivots[leaf], pivots.size)
            left[leaf] = False
            stays = left[row] & left[col]
            row, col, entry = row[stays], col[stays], entry[stays]
        return rounds, (row, col, entry)

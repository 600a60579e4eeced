"""The Lagrangian near the point: a quadratic, plus the kinks and cones that have no multipliers."""

from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp

from convexml.arrays import Array
from convexml.duality.kkt.cones import ENTRYWISE, EQUALITIES, numbered
from convexml.duality.kkt.links import Block, Lifted
from convexml.duality.kkt.scales import Scales

# A piece or a bound with less relative slack than this may carry a multiplier. Taking in too many
# costs only time, since a multiplier on a slack piece is charged to complementarity.
_NEAR = 1e-3
_TOUCHING = 1e-6  # and so may one with this little slack in all, as solvers stop by absolute limits


class Expansion:
    """The Lagrangian at the given multipliers, as a function of a step in the free columns.

    An atom that is differentiable here follows its arguments by the chain rule. One that is at a
    kink keeps a free column t, held by the hidden constraints t ≥ piece. Variables' attributes and
    conic forms are hidden constraints too. All read G·step + slack ∈ K, and their multipliers z
    are for `stationarity` to find. Steps are in units of `Scales.reach`, and the Lagrangian is in
    units of `Scales.objective`.

    Attributes
    ----------
    slack : array
        The hidden rows' values. The first `n_plain` rows are single inequalities.
    cones : list of (Block, list of array)
        The other hidden constraints, each with the hidden rows of its members.
    """

    def __init__(self, lifted: Lifted, scales: Scales, multipliers: Array) -> None:
        self._lifted, self._scales = lifted, scales
        self._multipliers = multipliers / scales.objective
        pieces = lifted.pieces
        size = np.zeros(lifted.v.size)
        np.maximum.at(size, pieces.out, scales.rows[pieces.rows])
        near = pieces.slack <= _NEAR * (size + scales.peers)[pieces.out] + _TOUCHING
        at_kink = np.bincount(pieces.out[near], minlength=size.size)[pieces.out] > 1
        self._link_atoms(follows=near & ~at_kink)
        self._hide(kinks=near & at_kink)

    def _link_atoms(self, follows: Array) -> None:
        """Record each differentiable atom's derivative in its rows."""
        lifted, pieces = self._lifted, self._lifted.pieces
        entries = [(pieces.sign[follows], pieces.out[follows], pieces.rows[follows])]
        for link in lifted.smooth:
            entries += [(s, link.out, rows) for s, rows in zip(link.slopes, link.rows, strict=True)]
        slopes, out, rows = map(np.concatenate, zip(*entries, strict=True))
        self._slopes = sp.csr_array((slopes, (out, rows)), lifted.A.shape[::-1])
        self._free = np.flatnonzero(np.bincount(out, minlength=lifted.v.size) == 0)
        self.reach = self._scales.reach[self._free]
        self.is_auxiliary = lifted.is_auxiliary[self._free]

    def _hide(self, kinks: Array) -> None:
        """List the hidden rows, each as on_row·(a row of Av + c) + on_column·(a column of v)."""
        lifted, scales, pieces = self._lifted, self._scales, self._lifted.pieces
        values = lifted.A @ lifted.v + lifted.c
        noise = np.zeros(lifted.v.size)
        np.maximum.at(noise, pieces.out[kinks], scales.noise[pieces.rows[kinks]])
        rows, signs = [pieces.rows[kinks]], [-(pieces.side * pieces.sign)[kinks]]
        slack = [np.maximum(pieces.slack - noise[pieces.out], 0)[kinks]]
        hidden = [block for block in lifted.blocks if not block.has_multiplier]
        for block in filter(_is_plain, hidden):
            own = block.rows[0].ravel()
            own = own[
                values[own] <= _NEAR * (scales.rows[own] + np.median(values[own])) + _TOUCHING
            ]
            rows.append(own)
            signs.append(np.ones(own.size))
            slack.append(np.maximum(values[own] - scales.noise[own], 0))
        self.n_plain = count = sum(map(len, rows))
        self.cones: list[tuple[Block, list[Array]]] = []
        for block in (block for block in hidden if not _is_plain(block)):
            self.cones.append((block, numbered(count, [part.shape for part in block.rows])))
            own = np.concatenate([part.ravel("F") for part in block.rows])
            count += own.size
            rows.append(own)
            signs.append(np.ones(own.size))
            slack.append(values[own])
        self.slack = np.concatenate(slack)
        self._row, self._on_row = np.concatenate(rows), np.concatenate(signs)
        self._column, self._on_column = pieces.out[kinks], pieces.side[kinks]

    def _weights(self, z: Array, *, absolute: bool = False) -> Array:
        """Return the Lagrangian's derivative in each column, by backpropagation.

        With `absolute`, return the sum of the sizes of its terms instead.
        """
        height, width = self._lifted.A.shape
        size = np.abs if absolute else np.asarray
        A, slopes = self._transposes[absolute]
        on_rows = size(-self._multipliers) + np.bincount(self._row, size(-z * self._on_row), height)
        on_rows[0] = 1 / self._scales.objective
        direct = np.bincount(self._column, size(-z[: self._column.size] * self._on_column), width)
        weights = A @ on_rows + direct
        for _ in range(self._lifted.depth):
            weights = A @ (on_rows + slopes @ weights) + direct
        return np.asarray(weights)

    @cached_property
    def _transposes(self) -> list[tuple[Any, Any]]:
        slopes = self._slopes.T
        return [(self._lifted.A.T, slopes), (self._scales.magnitude.T, abs(slopes))]

    def gradient(self, z: Array) -> Array:
        """Return the Lagrangian's gradient, with multipliers z on the hidden rows."""
        return np.asarray(self._weights(z)[self._free] * self.reach)

    def terms(self, z: Array) -> Array:
        """Return the sum of the sizes of the terms of each entry of the gradient."""
        return np.asarray(self._weights(z, absolute=True)[self._free] * self.reach)

    @cached_property
    def _jacobians(self) -> tuple[Any, Any]:
        """The derivatives of the columns, and of the rows, in the step."""
        A, n = self._lifted.A, self._free.size
        columns = own = sp.csr_array((self.reach, (self._free, np.arange(n))), (A.shape[1], n))
        for _ in range(self._lifted.depth):
            columns = own + self._slopes @ (A @ columns)
        return columns, A @ columns

    @cached_property
    def G(self) -> Any:
        columns, rows = self._jacobians
        count, kinks = self.slack.size, np.arange(self._column.size)
        on_rows = sp.csr_array(
            (self._on_row, (np.arange(count), self._row)), (count, rows.shape[0])
        )
        on_columns = sp.csr_array(
            (self._on_column, (kinks, self._column)), (count, columns.shape[0])
        )
        return on_rows @ rows + on_columns @ columns

    def curvature(self, z: Array) -> tuple[Any, Any]:
        """Return F and H, for which FᵀF + H prices a step.

        That is the Lagrangian's Hessian, plus tᵀt for the term t that each given multiplier puts in
        the gradient. The second part lets a residual be explained by a small relative error in
        those multipliers. The factor F is kept apart, since forming FᵀF squares its condition.
        """
        weights, (_, rows) = abs(self._weights(z)), self._jacobians
        used = np.flatnonzero(self._multipliers)
        entries, count = [(self._multipliers[used], np.arange(used.size), used)], used.size
        H = sp.csr_array((self._free.size, self._free.size))
        for link in self._lifted.smooth:
            if link.hessian is not None:
                J = rows[link.rows[0]]
                H += (
                    J.T
                    @ sp.csr_array(link.hessian)
                    @ J
                    * weights[link.out[0]]
                    * _sign(link.hessian)
                )
                continue
            places, root = count + np.arange(link.out.size), np.sqrt(weights[link.out])
            entries += [(root * r, places, at) for r, at in zip(link.roots, link.rows, strict=True)]
            count += places.size
        factors, places, at = map(np.concatenate, zip(*entries, strict=True))
        F = sp.csr_array((factors, (places, at)), (count, rows.shape[0])) @ rows
        return F[np.diff(F.indptr) > 0], H

    def guess(self) -> Array:
        """Return multipliers of a plausible size, to weigh the curvature of atoms under kinks."""
        return np.asarray(1 / (self._scales.rows[self._row] + 1) / max(self._row.size, 1))

    @cached_property
    def has_curvature_under_kinks(self) -> bool:
        change = self._weights(self.guess(), absolute=True)
        change -= self._weights(np.zeros(self.slack.size), absolute=True)
        return any(change[link.out].any() for link in self._lifted.smooth)


def _is_plain(block: Block) -> bool:
    """Tell whether a block's rows are single inequalities whose values are known."""
    kind = block.constraint
    return bool(block.label) and isinstance(kind, ENTRYWISE) and not isinstance(kind, EQUALITIES)


def _sign(hessian: Any) -> float:
    """Return −1 for a concave quadratic form, which enters the Lagrangian with a minus sign."""
    return float(np.sign(hessian.diagonal().sum()))

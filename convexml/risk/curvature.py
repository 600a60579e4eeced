"""The Hessian [X 1]ᵀH[X 1] + λI of a weighted design, factored as accurately as it needs.

The intercept is eliminated by centring on the weighted mean. What is left is factored by Cholesky
where that loses few digits, and otherwise from the rows, which never squares the condition number.
Both work on columns of unit length, so no column is dropped for being small.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import linalg
from scipy.linalg import lapack
from scipy.sparse.csgraph import connected_components

from convexml.arrays import EPS, Array, Matrix, dense, runs, tiles
from convexml.risk.moments import COMPILED_ENTRIES, Moments, moments
from convexml.threads import interruptibly

MAX_FACTORED = 8000
"""The largest side of a matrix that is factored: 512 MB."""

_CHOLESKY_ERROR = 1e-5  # each step of refinement must gain at least five digits
_QR_ROUNDING = 100  # roundings, besides one for each row, that a null direction may show
_TALL = 4  # rows for each column, from which a QR costs more than an eigendecomposition
_RESOLVED = 1e-7  # of the largest eigenvalue: from here up, a Gram matrix has eight right digits
_DEPENDENT = 1e-7  # columns' combinations this short have a Gram matrix that is exact to rounding


@dataclass(frozen=True)
class Factor:
    """A root R of the centred Hessian, RᵀR, with a right inverse T, so that RT = I.

    The columns of T span the directions that the data determine, which gives the least ‖w‖.
    `condition` estimates the condition number of R, and `error` the relative error of a solve.
    """

    root: Array
    whitener: Array
    mean: Array
    total: float  # ΣH, or ∞ without an intercept
    condition: float
    error: float

    @cached_property
    def reach(self) -> Array:
        """The most that each of (w, b) can move while the weighted scores move by 1."""
        of_b = self.mean @ self.whitener
        squares = np.einsum("ij,ij->i", self.whitener, self.whitener)
        return np.asarray(np.sqrt(np.append(squares, of_b @ of_b + 1 / self.total)))

    def whitened(self, g: Array, g_b: float) -> Array:
        """Return the z for which Rᵀz is the centred part of the gradient (g, g_b)."""
        return np.asarray(self.whitener.T @ (g - self.mean * g_b))

    def solve(self, g: Array, g_b: float) -> tuple[Array, float]:
        """Return the (dw, db) that the Hessian maps to (g, g_b)."""
        dw = self.whitener @ self.whitened(g, g_b)
        return dw, float(g_b / self.total - self.mean @ dw)


class Curvature:
    """The rows' part of the Hessian, for row weights h. One pass over X serves every λ."""

    def __init__(self, X: Matrix, h: Array, intercept: bool) -> None:
        self.X, self.h, self.intercept = X, h, intercept
        self._pass: tuple[Array, Moments] | None = None
        self._last: tuple[float, Factor] | None = None

    @cached_property
    def total(self) -> float:
        return float(self.h.sum()) if self.intercept else np.inf

    @cached_property
    def mean(self) -> Array:
        return np.asarray((self.h @ self.X) / self.total)

    def known_moments(self, y: Array | None = None) -> Moments | None:
        """Return the moments, if that pass has been made: with this target, if one is given."""
        target, known = self._pass or (None, None)
        return known if y is None or y is target else None

    def moments(self, y: Array | None = None) -> Moments:
        """Return the moments with this target. Where none is given, any will do."""
        known = self.known_moments(y)
        if known is None:
            require_factorable((self.X.shape[1], self.X.shape[1]))
            y = self.h if y is None else y
            known = moments(self.X, y, self.h, self.intercept)
            self._pass = y, known
        return known

    @cached_property
    def _root(self) -> tuple[Array, float]:
        """A root of the centred Hessian that is read from the rows, and the error of its square."""
        require_factorable(self.X.shape)
        is_tall = self.X.shape[0] >= _TALL * self.X.shape[1] and self.X.size >= COMPILED_ENTRIES
        return (self._root_by_deflation() if is_tall else None) or (self._root_by_qr(), 0.0)

    def _root_by_qr(self) -> Array:
        """Return the triangle of a QR of √H[1 X], less the intercept's row and column."""
        X, ones = self.X, int(self.intercept)
        root = np.zeros((0, ones + X.shape[1]))
        for rows in tiles(X, at_least=2 * X.shape[1]):
            weights = np.sqrt(self.h[rows, None])
            tile = np.hstack([weights[:, :ones], dense(X[rows]) * weights])
            root = np.asarray(interruptibly(np.linalg.qr, np.vstack([root, tile]), mode="r"))
        return root[ones:, ones:]

    def _root_by_deflation(self) -> tuple[Array, float] | None:
        """Return a root where a few columns depend on the rest, as one-hot ones do; else None.

        The Gram matrix is right in its strong eigendirections. Its products with the weak ones
        are formed again from the rows, and a block Cholesky factorization joins the two.
        """
        known = self.moments()
        lengths = np.where(known.spreads[:-2] > 0, known.spreads[:-2], 1)
        values, vectors = interruptibly(
            np.linalg.eigh, known.scatter[:-1, :-1] / np.outer(lengths, lengths)
        )
        is_strong = values > _RESOLVED * values[-1]
        if not is_strong.any() or values[~is_strong].max(initial=0) > known.rounding * values.size:
            return None
        strong, weak, sizes = vectors[:, is_strong].T, vectors[:, ~is_strong], values[is_strong]
        cross, own = self._probed(weak / lengths[:, None])
        if not own.max(initial=0) <= _DEPENDENT**2:
            return None
        coupling = strong @ (cross / lengths[:, None]) / np.sqrt(sizes[:, None])
        rest, turn = np.linalg.eigh(own - coupling.T @ coupling)
        upper = np.sqrt(sizes[:, None]) * strong + coupling @ weak.T
        lower = np.sqrt(np.maximum(rest, 0))[:, None] * (weak @ turn).T
        root = np.vstack([upper, lower]) * known.spreads[:-2]  # an empty column stays empty
        return root, EPS * float(sizes[-1] / sizes[0])

    def factor(self, lam: float) -> Factor:
        """Return the factor of the Hessian with λ added to the coefficients' diagonal."""
        last = self._last
        if last is None or last[0] != lam:
            may_be_regular = lam > 0 or self.X.shape[0] > self.X.shape[1]
            factor = (self._by_cholesky(lam) if may_be_regular else None) or self._by_rows(lam)
            last = self._last = lam, factor
        return last[1]

    def _by_cholesky(self, lam: float) -> Factor | None:
        known = self.moments()
        lengths = np.sqrt(known.gram.diagonal()[:-2] + lam)
        live = lengths > 0
        lengths[~live] = 1
        hessian = known.scatter[:-1, :-1] / lengths
        hessian /= lengths[:, None]
        hessian.flat[:: lengths.size + 1] += lam / lengths**2 + ~live
        root, failed = lapack.dpotrf(hessian.T, overwrite_a=True)
        if failed:
            return None
        whitener = lapack.dtrtri(root)[0]
        inflation = float(np.einsum("ij,ij->", whitener, whitener))  # ≥ ‖hessian⁻¹‖
        if not EPS * inflation <= _CHOLESKY_ERROR:
            return None
        root *= lengths
        whitener /= lengths[:, None]
        if not live.all():
            root, whitener = root[live], whitener[:, live]
        return Factor(root, whitener, known.mean[:-1], known.total, inflation**0.5, EPS * inflation)

    def _by_rows(self, lam: float) -> Factor:
        (root, error), n = self._root, self.mean.size
        if lam > 0:
            root = np.vstack([root, np.sqrt(lam) * np.eye(n)])
        # Centring leaves rounding in proportion to a column's length before it.
        lengths = np.hypot(np.linalg.norm(root, axis=0), self.mean * np.sqrt(self.h.sum()))
        lengths[lengths == 0] = 1
        if not np.isfinite(lengths).all():
            raise np.linalg.LinAlgError("the Hessian overflows")
        _, values, directions = interruptibly(np.linalg.svd, root / lengths, full_matrices=False)
        rounding = (4 + self.X.shape[0] ** 0.25) * EPS * values.max(initial=1)
        # Equal entries, as in one-hot columns, round the same way, and QR's error can grow as m.
        is_kept = values > (_QR_ROUNDING + self.X.shape[0]) * EPS * values.max(initial=1)
        if (doubtful := np.flatnonzero(~is_kept & (values > rounding))).size:
            V = directions.T / lengths[:, None]
            measured = self._own_lengths(V[:, doubtful], V[:, is_kept] / values[is_kept], lam)
            is_kept[doubtful] = measured > rounding
        rounding = max(rounding, 4 * values[~is_kept].max(initial=0))
        values, directions = values[is_kept], directions[is_kept]
        condition = float(values.max(initial=1) / values.min(initial=1))
        root = values[:, None] * directions * lengths
        if values.size in (0, n):
            whitener = directions.T / values / lengths[:, None]
        else:
            basis = _least_norm_basis(directions, lengths, noise=min(rounding / values[-1], 1e-4))
            sizes = np.linalg.norm(root @ basis, axis=0)
            whitener = (basis / sizes) @ interruptibly(np.linalg.pinv, root @ basis / sizes, rtol=0)
        return Factor(root, whitener, self.mean, self.total, condition, error + EPS * condition)

    def _own_lengths(self, V: Array, whitener: Array, lam: float) -> Array:
        """Return each ‖Rv‖ as the rows give it, less what the whitener's directions explain."""
        V = V - whitener @ (whitener.T @ (self._probed(V)[0] + lam * V))
        squares = self._probed(V)[1].diagonal() + lam * (V * V).sum(axis=0)
        return np.asarray(np.sqrt(abs(squares)))

    def _probed(self, V: Array) -> tuple[Array, Array]:
        """Return HV and VᵀHV for the centred Hessian, from the rows, so that neither cancels."""
        cross, own, drift = np.zeros(V.shape), np.zeros((V.shape[1],) * 2), np.zeros(V.shape[1])
        for rows in runs(self.h.size):
            tile = self.X[rows]
            image = tile @ V - self.mean @ V
            weighted = image * self.h[rows, None]
            cross += tile.T @ weighted - np.outer(self.mean, weighted.sum(axis=0))
            own += image.T @ weighted
            drift += weighted.sum(axis=0)
        return cross, own - np.outer(drift, drift) / self.total  # the mean's rounding is no spread


def row_basis(rows: Array) -> Array:
    """Return orthonormal columns that span these rows, accurate in small columns as well.

    Householder's QR is that accurate when pivoted, with the largest columns of `rows` first.
    """
    order = np.argsort(-abs(rows).max(axis=0, initial=0))
    basis = interruptibly(
        linalg.qr, rows.T[order], mode="economic", pivoting=True, check_finite=False
    )[0]
    return np.asarray(basis[np.argsort(order)])


def _least_norm_basis(directions: Array, lengths: Array, noise: float) -> Array:
    """Return a basis of the row space in the user's units, from one for columns of unit length.

    Columns that depend on each other form a group. Each group is handled apart, so that the
    rounding in one cannot reach the coefficients of another, which may be far smaller.
    """
    rank, n = directions.shape
    if 2 * rank < n:
        return row_basis(directions * lengths)
    projector = directions.T @ directions
    count, group = connected_components(abs(projector) > noise, directed=False)
    parts = []
    for columns in (np.flatnonzero(group == k) for k in range(count)):
        shares, vectors = np.linalg.eigh(projector[np.ix_(columns, columns)])
        part = np.zeros((n, np.count_nonzero(shares > 0.5)))
        if part.size:
            part[columns] = row_basis(vectors[:, shares > 0.5].T * lengths[columns])
        parts.append(part)
    return np.hstack(parts)


def is_factorable(shape: tuple[int, int]) -> bool:
    """Tell whether the factor of a matrix of this shape is within the limit."""
    return min(shape) * shape[1] <= MAX_FACTORED**2


def require_factorable(shape: tuple[int, int]) -> None:
    if not is_factorable(shape):
        raise ValueError(
            f"This needs a dense factorization of more than {MAX_FACTORED:,} × {MAX_FACTORED:,} "
            'entries, which is the limit. solver="auto" needs none for a penalized model without '
            "constraints."
        )

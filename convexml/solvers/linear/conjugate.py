"""The Newton equation ([X 1]ᵀH[X 1] + λ·diag(1, …, 1, 0)) d = g, by conjugate gradients.

An iteration costs two passes over X and no matrix is formed, so X may be wide and sparse. The
preconditioner centres the columns on their weighted means, which eliminates the intercept, and
evens out their weighted spreads.
"""

import numpy as np
import scipy.sparse as sp

from convexml.arrays import EPS, Array, Matrix, tiles

_EVEN = 0


class ConjugateGradients:
    """Solves the equation for row weights h. Vectors hold w and then b."""

    def __init__(self, X: Matrix, h: Array, lam: float, intercept: bool) -> None:
        self.X, self.h, self.lam, self.products = X, h, lam, 0
        self.transposed = X.T
        self.total = float(h.sum()) if intercept else np.inf
        self.mean = self.transposed @ h / self.total
        squares = _column_squares(X, h)
        diagonal = np.maximum(squares - self.mean**2 * h.sum(), EPS * squares) + lam
        diagonal += _EVEN * diagonal.mean()
        self.inverse = 1 / np.where(diagonal > 0, diagonal, np.inf)

    def precondition(self, g: Array) -> Array:
        dw = (g[:-1] - self.mean * g[-1]) * self.inverse
        return np.append(dw, g[-1] / self.total - self.mean @ dw)

    def times(self, d: Array) -> Array:
        self.products += 1
        pull = self.X @ d[:-1]
        pull += d[-1]
        pull *= self.h
        return np.append(self.transposed @ pull + self.lam * d[:-1], pull.sum())

    def solve(self, g: Array, error: float, limit: float) -> tuple[Array, float]:
        """Return d and its relative residual: `error` or less, if `limit` products suffice."""
        d, residual, direction = np.zeros_like(g), g.copy(), self.precondition(g)
        size = first = residual @ direction
        while size > error**2 * first and self.products < limit:
            image = self.times(direction)
            curvature = direction @ image
            if not curvature > 0:
                break
            d += size / curvature * direction
            residual -= size / curvature * image
            descent = self.precondition(residual)
            size, previous = residual @ descent, size
            direction *= size / previous
            direction += descent
        return d, float(np.sqrt(abs(size / first))) if first else 0.0


def _column_squares(X: Matrix, h: Array) -> Array:
    if sp.issparse(X):
        return np.asarray(h @ sp.csr_array((X.data**2, X.indices, X.indptr), X.shape))
    return np.asarray(sum(h[rows] @ X[rows] ** 2 for rows in tiles(X)))

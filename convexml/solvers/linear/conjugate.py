"""The Newton equation (ZᵀHZ + λ·diag(1, …, 1, 0)) d = g, with Z = [X 1], by conjugate gradients.

An iteration reads X once or twice and no matrix is formed, so X may be wide and sparse. The
preconditioner centres the columns on their weighted means, which eliminates the intercept, and
evens out their weighted spreads.
"""

import numpy as np

from convexml.arrays import EPS, Array
from convexml.solvers.linear.rows import Rows


def conjugate_gradients(
    rows: Rows, h: Array, lam: float, g: Array, *, error: float, limit: float, evened: float = 0.0
) -> tuple[Array, int]:
    """Return d and the products spent: enough for a relative residual of `error`, or `limit`.

    `evened` adds that share of its mean to the preconditioner's diagonal. With fewer rows than
    columns most eigenvalues equal λ, and an uneven diagonal would scatter them.
    """
    sums = rows.pull(h)
    total = sums[-1] if rows.intercept else np.inf
    mean, squares = sums[:-1] / total, rows.column_squares(h)
    diagonal = np.maximum(squares - mean * sums[:-1], EPS * squares) + lam
    diagonal += evened * diagonal.mean()
    inverse = 1 / np.where(diagonal > 0, diagonal, np.inf)

    def precondition(g: Array) -> Array:
        d = np.empty_like(g)
        np.multiply(g[:-1] - g[-1] * mean, inverse, out=d[:-1])
        d[-1] = g[-1] / total - mean @ d[:-1]
        return d

    d, residual, direction, products = np.zeros_like(g), g.copy(), precondition(g), 0
    size = first = residual @ direction
    while size > error**2 * first and products < limit:
        products += 1
        image = rows.hessian_times(h, direction)
        image[:-1] += lam * direction[:-1]
        curvature = direction @ image
        if not curvature > 0:
            break
        d += size / curvature * direction
        residual -= size / curvature * image
        descent = precondition(residual)
        size, previous = residual @ descent, size
        direction *= size / previous
        direction += descent
    return d, products

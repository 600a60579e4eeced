"""The Newton equation (ZᵀHZ + λ·diag(1, …, 1, 0)) d = g, with Z = [X 1], by conjugate gradients.

An iteration reads X once or twice and no matrix is formed, so X may be wide and sparse. The
preconditioner centres the columns on their weighted means, which eliminates the intercept, and
evens out their weighted spreads.
"""

from typing import NamedTuple

import numpy as np

from convexml.arrays import EPS, Array
from convexml.compiled import compiled
from convexml.solvers.linear.rows import Rows


class Preconditioner(NamedTuple):
    """The columns' means, the reciprocals of their spreads, and Σh or ∞ without an intercept."""

    mean: Array
    inverse: Array
    total: float

    @classmethod
    def of(cls, rows: Rows, h: Array, lam: float, evened: bool) -> Preconditioner:
        """`evened` adds its own mean to the diagonal.

        With fewer rows than columns most eigenvalues equal λ, and an uneven diagonal scatters them.
        """
        sums = rows.pull(h)
        total = float(sums[-1]) if rows.intercept else np.inf
        mean, squares = sums[:-1] / total, rows.column_squares(h)
        diagonal = np.maximum(squares - mean * sums[:-1], EPS * squares) + lam
        diagonal += evened * diagonal.mean()
        return cls(mean, 1 / np.where(diagonal > 0, diagonal, np.inf), total)


def conjugate_gradients(
    rows: Rows, h: Array, lam: float, g: Array, M: Preconditioner, *, error: float, limit: float
) -> tuple[Array, int]:
    """Return d and the products spent: enough for a relative residual of `error`, or `limit`."""
    d, residual, direction, products = np.zeros_like(g), g.copy(), np.zeros_like(g), 0
    size = first = _turn(M, residual, np.inf, direction)
    while size > error**2 * first and products < limit:
        products += 1
        if not _move(rows.hessian_times(h, direction), lam, direction, size, d, residual):
            break
        size = _turn(M, residual, size, direction)
    return d, products


@compiled(fastmath={"reassoc", "contract"})
def _turn(M: Preconditioner, residual: Array, previous: float, direction: Array) -> float:
    """Make `direction` z + (size/previous)·direction, where z = M⁻¹r. Return the size r·z."""
    mean, inverse, total = M
    r_b, size, z_b = residual[-1], 0.0, 0.0
    for j in range(mean.size):
        centred = residual[j] - r_b * mean[j]
        size += centred * inverse[j] * centred
        z_b -= centred * inverse[j] * mean[j]
    size += r_b / total * r_b
    kept = size / previous
    for j in range(mean.size):
        direction[j] = (residual[j] - r_b * mean[j]) * inverse[j] + kept * direction[j]
    direction[-1] = z_b + r_b / total + kept * direction[-1]
    return float(size)


@compiled(fastmath={"reassoc", "contract"})
def _move(
    image: Array, lam: float, direction: Array, size: float, d: Array, residual: Array
) -> bool:
    """Go to the lowest point along `direction`, given ZᵀHZ times it. Tell whether there is one."""
    curvature = image[-1] * direction[-1]
    for j in range(d.size - 1):
        image[j] += lam * direction[j]
        curvature += image[j] * direction[j]
    if not curvature > 0:
        return False
    t = size / curvature
    for j in range(d.size):
        d[j] += t * direction[j]
        residual[j] -= t * image[j]
    return True

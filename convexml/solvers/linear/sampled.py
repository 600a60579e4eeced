"""A quasi-Newton direction: L-BFGS, seeded with the Hessian of a sample of the rows.

Row i is drawn with a probability in proportion to hᵢ times its squared standardized length, and
reweighted, so the estimate is unbiased and rare features are in it. From k such rows it is within
about √(n/k) of the Hessian, whatever the columns' scales and correlations. L-BFGS corrects the
rest from the gradients that it sees, at two passes over X a step.
"""

from collections.abc import Callable
from weakref import WeakKeyDictionary

import numpy as np
import scipy.sparse as sp
from scipy.linalg import blas

from convexml.arrays import Array, dense, tiles
from convexml.risk import Features, Risk
from convexml.risk.curvature import Curvature

Inverse = Callable[[Array, float], tuple[Array, float]]

_ROWS_A_COLUMN = 60
_SLOW = 0.03
_SINGLE_PIVOT = 1e-4  # float32 serves while no column has less of its squared length to itself
_SURVEYED_ROWS = 1000

_surveys: WeakKeyDictionary[Features, tuple[Array, Array, Array]] = WeakKeyDictionary()


def sample_size(shape: tuple[int, int]) -> float:
    m, n = shape
    return min(m, max(_ROWS_A_COLUMN * n + 1000, m / max(n, 16)))


class QuasiNewton:
    """Maps the force at each new point to a step. Vectors hold w and then b.

    A seed is kept for at least `patience` steps, and then for as long as it converges fast.
    """

    def __init__(self, risk: Risk, patience: float) -> None:
        self.risk, self.patience = risk, patience
        self.pairs: list[tuple[Array, Array, float]] = []
        self.seed: Inverse | None = None
        self.last: tuple[Array, Array, float] | None = None

    def direction(self, theta: Array, f: Array, force: Array) -> Array:
        d = None
        if self.last is not None:
            move, change = theta - self.last[0], self.last[1] - force
            if (curvature := move @ change) > 0:
                self.pairs.append((move, change, curvature))
            d = self._two_loops(force)
            if len(self.pairs) >= self.patience and force @ d > _SLOW * self.last[2]:
                d = None
        if d is None:
            self.seed, self.pairs = self._sampled_inverse(self.risk.row_curvatures(f)), []
            d = self._two_loops(force)
        self.last = theta, force, float(force @ d)
        return d

    def _two_loops(self, force: Array) -> Array:
        assert self.seed is not None
        shares = []
        for move, change, curvature in reversed(self.pairs):
            shares.append(move @ force / curvature)
            force = force - shares[-1] * change
        d = np.empty_like(force)
        d[:-1], d[-1] = self.seed(force[:-1], force[-1])
        for move, change, curvature in self.pairs:
            d += (shares.pop() - change @ d / curvature) * move
        return d

    def _sampled_inverse(self, h: Array) -> Inverse:
        features, lam = self.risk.features, self.risk.penalty.lam
        if features not in _surveys:
            _surveys[features] = _survey(features)
        centre, lengths, luck = _surveys[features]
        rows, odds = draw(h * lengths, sample_size(features.X.shape), luck)
        h = h[rows] / odds
        inverse = _single_inverse(features, rows, h, lam, centre)
        return inverse or Curvature(features.X[rows], h, features.intercept).factor(lam).solve


def draw(sizes: Array, count: float, luck: Array) -> tuple[Array, Array]:
    """Return up to about `count` rows, drawn in proportion to their sizes, and their chances."""
    chances = sizes * (count / sizes.sum())
    rows = np.flatnonzero(luck < chances)
    return rows, np.minimum(chances[rows], 1)


def lots(m: int) -> Array:
    return np.random.default_rng(0).random(m, np.float32)


def _survey(features: Features) -> tuple[Array, Array, Array]:
    """Return the columns' rough means, the rows' squared standardized lengths, and their lots."""
    X = features.X
    m, n = X.shape
    if sp.issparse(X):
        squares = sp.csr_array((X.data**2, X.indices, X.indptr), X.shape)
        spreads = np.sqrt(np.ones(m) @ squares / m)
        spreads[spreads == 0] = 1
        return np.zeros(n), squares @ spreads**-2 + 1, lots(m)
    few = X[:: 1 + m // _SURVEYED_ROWS]
    centre = few.mean(axis=0) * features.intercept
    spreads = np.sqrt(((few - centre) ** 2).mean(axis=0))
    spreads[spreads == 0] = 1e-3 * (spreads[spreads > 0].min() if spreads.any() else 1)
    lengths = np.empty(m)
    for rows in tiles(X):
        tile = X[rows] - centre
        lengths[rows] = np.square(tile, out=tile) @ spreads**-2
    return centre, np.minimum(lengths + 1, n * m / _SURVEYED_ROWS + 1), lots(m)


def _single_inverse(
    features: Features, rows: Array, h: Array, lam: float, centre: Array
) -> Inverse | None:
    """Form the Hessian of these rows in float32, and return its solver unless that lost it."""
    n, total = centre.size, h.sum()
    roots, gram = np.sqrt(h / total).astype(np.float32), np.zeros((n, n))
    mean = np.zeros(n)
    step = max(2**17 // n, 1024)
    for start in range(0, rows.size, step):
        part = slice(start, start + step)
        tile = dense(features.X[rows[part]]).astype(np.float32)
        tile -= centre.astype(np.float32)
        tile *= roots[part, None]
        gram += tile.T @ tile
        mean += roots[part] @ tile
    mean *= features.intercept
    diagonal = gram.diagonal() + lam / total
    gram -= np.outer(mean, mean)
    gram.flat[:: n + 1] += lam / total
    try:
        root = np.linalg.cholesky(gram).T
    except np.linalg.LinAlgError:
        return None
    if not (root.diagonal() ** 2 > _SINGLE_PIVOT * diagonal).all():
        return None
    mean += centre

    def solve(g: Array, g_b: float) -> tuple[Array, float]:
        dw = blas.dtrsv(root, blas.dtrsv(root, (g - mean * g_b) / total, trans=1))
        return dw, g_b / total - mean @ dw

    return solve

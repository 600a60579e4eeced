"""A quasi-Newton direction: L-BFGS, seeded with the Hessian of a sample of the rows.

Row i is drawn with a probability in proportion to hᵢ times its squared standardized length, and
reweighted, so the estimate is unbiased and rare features are in it. From k such rows it is within
about √(n/k) of the Hessian, whatever the columns' scales and correlations. L-BFGS corrects the
rest from the gradients that it sees, at two passes over X a step.
"""

from weakref import WeakKeyDictionary

import numpy as np

from convexml.arrays import Array
from convexml.risk import Features, Risk
from convexml.risk.curvature import is_factorable
from convexml.solvers.linear.factors import Inverse, by_columns, carefully
from convexml.solvers.linear.rows import Rows

_ROWS_A_COLUMN = 120  # a step then gains about one digit
_SLOW = 0.03  # a step that gains more than this share of the last one's gain has a stale seed
_SINGLE_PIVOT = 1e-4  # float32 serves while each column has this much of its square to itself
_SURVEYED_ROWS = 1000
_MULTIPLY_ADDS = 80  # in float32, that take as long as a product spends on one entry

# The rows' lengths and lots, which the classes of one-vs-all and the fits of a path share.
_surveys: WeakKeyDictionary[Features, tuple[Array, Array]] = WeakKeyDictionary()


def _sample_size(m: int, n: int) -> float:
    """Take more rows of very tall data, so long as their Hessian costs under one pass."""
    return min(m, max(_ROWS_A_COLUMN * n + _SURVEYED_ROWS, m / max(n, 16)))


def hessian_price(rows: Rows) -> float:
    """Return what a sampled Hessian and its factor cost, in products of conjugate gradients."""
    m, n = rows.shape
    if not is_factorable((n, n)):
        return np.inf
    return (_sample_size(m, n) + 2 * n) * n * n / (_MULTIPLY_ADDS * rows.pass_cost)


def lots(m: int, *, seed: int) -> Array:
    """Return a uniform number for each row, the same in every fit."""
    return np.random.default_rng(seed).random(m, np.float32)


def draw(sizes: Array, count: float, luck: Array) -> tuple[Array, Array]:
    """Return up to about `count` rows, drawn in proportion to their sizes, and their chances."""
    chances = sizes * (count / sizes.sum())
    rows = np.flatnonzero(luck < chances)
    return rows, np.minimum(chances[rows], 1)


class QuasiNewton:
    """Maps the force at each new point to a step. Vectors hold w and then b.

    A seed is kept for at least `patience` steps, and then for as long as it converges fast.
    `is_regular` tells that a seed was positive definite, and so the Hessian is too.
    """

    def __init__(self, risk: Risk, rows: Rows, patience: float) -> None:
        self.risk, self.rows, self.patience, self.is_regular = risk, rows, patience, False
        self._pairs: list[tuple[Array, Array, float]] = []
        self._last: tuple[Inverse, Array, Array, float] | None = None

    def direction(self, theta: Array, f: Array, force: Array) -> Array:
        is_stale = True
        if self._last is not None:
            seed, last_theta, last_force, last_gain = self._last
            move, change = theta - last_theta, last_force - force
            if (curvature := move @ change) > 0:
                self._pairs.append((move, change, curvature))
            d = self._two_loops(seed, force)
            is_stale = len(self._pairs) >= self.patience and float(force @ d) > _SLOW * last_gain
        if is_stale:
            seed, self._pairs = self._sampled_inverse(self.risk.row_curvatures(f)), []
            d = seed(force)
        self._last = seed, theta, force, float(force @ d)
        return d

    def _two_loops(self, seed: Inverse, force: Array) -> Array:
        shares = []
        for move, change, curvature in reversed(self._pairs):
            shares.append(move @ force / curvature)
            force = force - shares[-1] * change
        d = seed(force)
        for move, change, curvature in self._pairs:
            d += (shares.pop() - change @ d / curvature) * move
        return d

    def _sampled_inverse(self, h: Array) -> Inverse:
        features, rows, lam = self.risk.features, self.rows, self.risk.penalty.lam
        if features not in _surveys:
            _surveys[features] = _lengths(rows), lots(h.size, seed=0)
        lengths, luck = _surveys[features]
        drawn, chances = draw(h * lengths, _sample_size(*rows.shape), luck)
        if drawn.size == 0:
            raise np.linalg.LinAlgError("the Hessian overflows")
        h = h[drawn] / chances
        gram = rows.gram(drawn, h / h.sum(), np.float32)
        gram *= h.sum()
        inverse = by_columns(rows, gram, lam, _SINGLE_PIVOT)
        self.is_regular |= inverse is not None
        return inverse or carefully(rows.take(drawn), h, lam)


def _lengths(rows: Rows) -> Array:
    """Return each row's squared length, with the columns standardized on a few of the rows.

    A column that those do not show is rare, so a row that has it gets the greatest length.
    """
    m, n = rows.shape
    few = rows.take(np.arange(0, m, 1 + m // _SURVEYED_ROWS))
    shares, centre = np.full(few.shape[0], 1 / few.shape[0]), rows.centre
    variances = abs(few.column_squares(shares) - centre * (2 * few.pull(shares)[:-1] - centre))
    unseen = 1e-6 * variances[variances > 0].min(initial=1)
    lengths = rows.row_squares(1 / np.maximum(variances, unseen))
    return np.asarray(lengths.clip(0, n * max(m / _SURVEYED_ROWS, _ROWS_A_COLUMN)) + 1)

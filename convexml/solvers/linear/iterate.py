"""The linear SVM on some of its rows, a primal-dual point of it, and which rows can move that."""

from dataclasses import dataclass

import numpy as np

from convexml.arrays import Array
from convexml.compiled import compiled
from convexml.risk import HARD, Risk, Solution
from convexml.solvers.linear.rows import Rows, all_rows
from convexml.solvers.margins import settled


@dataclass(frozen=True)
class Part:
    """Rows with their labels, their weights and their bounds on α.

    Any other rows keep their α. Those add up to `frozen`, and pull on w and b with a `constant`.
    """

    rows: Rows
    y: Array
    weights: Array
    upper: Array
    constant: Array
    frozen: float = 0.0

    @classmethod
    def whole(cls, risk: Risk) -> Part:
        weights = np.ones(risk.y.size) if risk.loss is HARD else risk.design.s
        nothing = np.zeros(risk.design.width + 1)
        return cls(all_rows(risk.features), risk.y, weights, risk.upper, nothing)

    @property
    def is_hard(self) -> bool:
        return bool(self.upper[0] == np.inf)

    def at(self, theta: Array, alpha: Array) -> Iterate:
        shortfall = self.rows.times(theta)
        shortfall *= self.y
        return Iterate(self, theta, alpha, np.subtract(1, shortfall, out=shortfall))

    def resumed(self, start: Solution) -> Iterate:
        """Return the point of another route, or of another C."""
        alpha = 0 * self.y if start.u is None else (self.y * start.u).clip(0, self.upper)
        return self.at(np.append(start.w, start.b), alpha)

    def force(self, theta: Array, alpha: Array) -> Array:
        """Return what is left of the pulls on w and b, once the penalty has had its share."""
        force = self.rows.pull(self.y * alpha)
        force += self.constant
        force[:-1] -= theta[:-1]
        return force


class Iterate:
    """θ = (w, b), the multipliers α, and each row's shortfall r = 1 − y∘f.

    Attributes
    ----------
    distance : array
        |r| for a *settled* row, whose α is at the bound that its side of the margin calls for, and
        0 for the others, which `unsettled` counts.
    gap : float
        The relative gap if the pulls balance and the frozen rows are settled, which is then that of
        complementarity.
    dominance : float
        Σαr/‖w‖²: how far the loss outweighs the penalty.
    """

    def __init__(self, part: Part, theta: Array, alpha: Array, shortfall: Array) -> None:
        self.part, self.theta, self.alpha, self.shortfall = part, theta, alpha, shortfall
        self.distance = np.empty(alpha.size)
        self.unsettled, loss, paid = _survey(alpha, part.upper, shortfall, self.distance)
        square, others = theta[:-1] @ theta[:-1], part.frozen - part.constant @ theta
        self.dominance = float((paid + others) / square)
        if part.is_hard:
            self.gap = float(2 * max(shortfall.max(), 0) - paid / max(alpha.sum(), square))
        else:
            self.gap = float((loss - paid) / (loss + abs(others) + square / 2))

    def solution(self, risk: Risk, iterations: int) -> Solution:
        w, b, u = self.theta[:-1], float(self.theta[-1]), risk.y * self.alpha
        return settled(risk, Solution(w, b, u, iterations=iterations))

    def count(self, padding: float) -> int:
        """Return about how many rows `nearest` gives."""
        k = self.unsettled
        return k + int(padding * (k + min(self.theta.size, k) + 10))

    def nearest(self, padding: float) -> Array:
        """Return the unsettled rows, and `padding` times as many of the nearest to the margin."""
        count = self.count(padding)
        if count >= self.alpha.size:
            return np.arange(self.alpha.size)
        return np.flatnonzero(self.distance <= np.partition(self.distance, count)[count])

    def narrowed(self, index: Array) -> Iterate:
        """Return this point with all other rows frozen."""
        part = self.part
        if index.size == part.y.size:
            return self
        u = self.alpha.copy()
        u[index] = 0
        frozen = part.frozen + float(u.sum())
        u *= part.y
        vectors = part.y[index], part.weights[index], part.upper[index]
        few = Part(part.rows.take(index), *vectors, part.constant + part.rows.pull(u), frozen)
        return Iterate(few, self.theta, self.alpha[index], self.shortfall[index])

    def widened(self, index: Array, theta: Array, alpha: Array) -> Iterate:
        """Return the point on all these rows at which those of `index` have this α."""
        if index.size < self.alpha.size:
            alpha, own = self.alpha.copy(), alpha
            alpha[index] = own
        return self.part.at(theta, alpha)


@compiled(fastmath={"reassoc", "nsz"})
def _survey(alpha: Array, upper: Array, r: Array, distance: Array) -> tuple[int, float, float]:
    """Fill in the distances. Return the unsettled rows' number, the hinge loss and Σαr."""
    unsettled, loss, paid = 0, 0.0, 0.0
    for i in range(alpha.size):
        is_settled = ((alpha[i] == 0) & (r[i] < 0)) | ((alpha[i] == upper[i]) & (r[i] > 0))
        distance[i] = abs(r[i]) if is_settled else 0.0
        unsettled += not is_settled
        loss += upper[i] * max(r[i], 0.0)
        paid += alpha[i] * r[i]
    return unsettled, loss, paid

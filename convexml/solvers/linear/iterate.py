"""A primal-dual point of the linear SVM, and which rows can still move it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from convexml.arrays import Array
from convexml.risk import HARD, Risk, Solution
from convexml.solvers.margins import settled


@dataclass(frozen=True)
class Iterate:
    """θ = (w, b), the multipliers α, and each row's shortfall r = 1 − y∘f."""

    risk: Risk
    theta: Array
    alpha: Array
    shortfall: Array

    @classmethod
    def at(cls, risk: Risk, theta: Array, alpha: Array) -> "Iterate":
        shortfall = risk.scores(theta[:-1], theta[-1])
        shortfall *= risk.y
        return cls(risk, theta, alpha, np.subtract(1, shortfall, out=shortfall))

    @classmethod
    def of(cls, risk: Risk, start: Solution) -> "Iterate":
        """Return the point of another route, or of another C."""
        alpha = 0 * risk.y if start.u is None else (risk.y * start.u).clip(0, risk.upper)
        return cls.at(risk, np.append(start.w, start.b), alpha)

    def solution(self, iterations: int) -> Solution:
        w, b, u = self.theta[:-1], float(self.theta[-1]), self.risk.y * self.alpha
        return settled(self.risk, Solution(w, b, u, iterations=iterations))

    @cached_property
    def gap(self) -> float:
        """The relative gap if the pulls balance, which is then that of complementarity."""
        w, alpha, r = self.theta[:-1], self.alpha, self.shortfall
        if self.risk.loss is HARD:
            return float(2 * max(r.max(), 0) - alpha @ r / max(alpha.sum(), w @ w))
        loss = self.risk.c @ r.clip(0, np.inf)
        return float((loss - alpha @ r) / (loss + w @ w / 2))

    @cached_property
    def is_settled(self) -> Array:
        """Flag the rows whose α is at the bound that their side of the margin calls for."""
        alpha, r = self.alpha, self.shortfall
        return np.asarray(((alpha == 0) & (r < 0)) | ((alpha == self.risk.upper) & (r > 0)))

    @property
    def unsettled(self) -> int:
        return self.alpha.size - int(np.count_nonzero(self.is_settled))

    def nearest(self, padding: float) -> Array:
        """Return the unsettled rows, and `padding` times as many of the nearest to the margin."""
        m = self.alpha.size
        unsettled = self.unsettled
        count = unsettled + int(padding * (unsettled + min(self.theta.size, unsettled) + 10))
        if count >= m:
            return np.arange(m)
        distance = abs(self.shortfall) * self.is_settled
        return np.flatnonzero(distance <= np.partition(distance, count)[count])

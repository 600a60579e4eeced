"""The same problem in coordinates that suit descent. The optimum is unchanged.

    minimize Σ cᵢ ℓ(zᵢ·v, yᵢ) + Σ (ridgeⱼ vⱼ²/2 + l1ⱼ|vⱼ|)

The intercept is the last column of Z, with no penalty. Every column is scaled so that
Σ cᵢzᵢⱼ² + ridgeⱼ = 1, and dense ones are centred.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy.sparse as sp

from convexml.arrays import Array, Matrix, dense
from convexml.risk import L1, Risk, Solution
from convexml.risk.curvature import Curvature, row_basis
from convexml.risk.penalties import soft_threshold
from convexml.threads import interruptibly

_POWER_STEPS = 30
_POWER_MARGIN = 1.1  # the power method approaches a norm from below


def squared(X: Matrix) -> Matrix:
    """Return the square of each entry."""
    return sp.csr_array((X.data**2, X.indices, X.indptr), X.shape) if sp.issparse(X) else X**2


@dataclass(frozen=True)
class Coordinates:
    """Z and its penalties, with the maps w = to_w·v and v = to_v·w for all but the last entry."""

    risk: Risk
    Z: Matrix
    ridge: Array
    l1: Array
    to_w: Matrix
    to_v: Matrix
    mean: Array
    b_unit: float

    @classmethod
    def scaled(cls, risk: Risk) -> Coordinates:
        """Return coordinates with one entry for each column of X."""
        X, n = risk.features.X, risk.design.width
        mean = np.zeros(n) if sp.issparse(X) else risk.features.curvature.mean
        X = X - mean if mean.any() else X
        squares = risk.c @ squared(X)
        lengths = np.sqrt(squares + risk.penalty.curvature)
        lengths[lengths == 0] = 1
        to_w, to_v = sp.diags_array(1 / lengths), sp.diags_array(lengths)
        if sp.issparse(X):
            Z = sp.csr_array((X.data / lengths[X.indices], X.indices, X.indptr), X.shape)
        else:
            Z = X / lengths
        l1 = isinstance(risk.penalty, L1) * risk.penalty.lam / lengths
        return cls._with_intercept(
            risk, Z, risk.penalty.curvature / lengths**2, l1, to_w, to_v, mean
        )

    @classmethod
    def whitened(cls, risk: Risk) -> Coordinates:
        """Return coordinates in which the columns are orthogonal too. The penalty must be L2."""
        X, mean, lam = dense(risk.features.X), risk.features.curvature.mean, risk.penalty.lam
        X = X - mean
        span = row_basis(X) if lam and X.shape[1] > X.shape[0] else sp.eye_array(X.shape[1])
        factor = Curvature(X @ span, risk.c, risk.design.intercept).factor(lam)
        # Any rotation of a whitener whitens. This one leaves the penalty a sum of squares.
        _, sizes, rotation = interruptibly(np.linalg.svd, factor.whitener, full_matrices=False)
        to_w, to_v = span @ factor.whitener @ rotation.T, rotation @ factor.root @ span.T
        return cls._with_intercept(risk, X @ to_w, lam * sizes**2, 0 * sizes, to_w, to_v, mean)

    @classmethod
    def _with_intercept(
        cls, risk: Risk, Z: Matrix, ridge: Array, l1: Array, to_w: Matrix, to_v: Matrix, mean: Array
    ) -> Coordinates:
        b_unit = float(risk.design.intercept / np.sqrt(risk.c.sum()))
        ones = np.full((risk.y.size, 1), b_unit)
        Z = sp.hstack([Z, sp.csr_array(ones)], "csr") if sp.issparse(Z) else np.hstack([Z, ones])
        return cls(risk, Z, np.append(ridge, 0), np.append(l1, 0), to_w, to_v, mean, b_unit)

    def enter(self, point: Solution) -> Array:
        """Return the v of a point."""
        level = (point.b + self.mean @ point.w) / self.b_unit if self.b_unit else 0.0
        return np.append(self.to_v @ point.w, level)

    def leave(self, v: Array) -> Solution:
        """Return the point of a v."""
        w = self.to_w @ v[:-1]
        return Solution(w, float(self.b_unit * v[-1] - self.mean @ w))

    def objective(self, v: Array, f: Array) -> float:
        """Return P, given the scores f = Zv."""
        losses = self.risk.c @ self.risk.loss.value(f, self.risk.y)
        return float(losses + self.ridge @ v**2 / 2 + self.l1 @ abs(v))

    def prox(self, v: Array, step: float) -> Array:
        """Return the x that minimizes the penalty plus ‖x − v‖²/2step."""
        return np.asarray(soft_threshold(v, step * self.l1) / (1 + step * self.ridge))

    def pull(self, u: Array) -> Array:
        """Return Zᵀu."""
        return np.asarray(self._transpose @ u)

    @cached_property
    def _transpose(self) -> Matrix:
        return self.Z.T

    @cached_property
    def norm(self) -> float:
        """The largest singular value of √c·Z, or 1 if that is less."""
        v, square = np.random.default_rng(0).normal(size=self.ridge.size), 1.0
        for _ in range(_POWER_STEPS):
            v = self.pull(self.risk.c * (self.Z @ v)) / square
            square = float(np.linalg.norm(v)) or 1.0
        return float(np.sqrt(_POWER_MARGIN * max(square, 1)))

"""The one problem that every built-in model is a case of, and a point in it.

    minimize   P = Σ cᵢ ℓ(fᵢ, yᵢ) + R(w),   f = Xw + b,   subject to Aw + ab ≤ h
    maximize   D = −Σ cᵢ ℓ*(−uᵢ/cᵢ) − R*(Xᵀu − Aᵀν) − hᵀν,   subject to Σu = aᵀν, ν ≥ 0

In a classifier, u = y∘α.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from convexml.arrays import Array, runs
from convexml.risk.curvature import Curvature
from convexml.risk.design import Design, Features, Kernelized
from convexml.risk.losses import SQUARED, Loss
from convexml.risk.penalties import L2, Penalty

_EXACT_FIT = 1e-6  # of the objective with w = 0: an exact fit's gap is measured against this


@dataclass(frozen=True)
class Sides:
    """Linear side constraints Aw + ab ≤ h, with A dense or CSR; flagged rows are equalities.

    `rows` maps each label to its rows' indices, in the shape of the user's constraint. `others`
    writes further cvxpy constraints on (w, b), which the dual bound knows nothing of.
    """

    A: Any
    a: Array
    h: Array
    is_equality: Array
    rows: dict[str, Array]
    others: Callable[[Any, Any], list[Any]] | None = None

    def excess(self, w: Array, b: float) -> Array:
        return np.asarray(self.A @ w + self.a * b - self.h)


@dataclass(frozen=True)
class Solution:
    """What a route returns: a primal and a dual point, for the certificate to judge.

    Attributes
    ----------
    w, b : array and float
    u : array of shape (m,), or None
        The rows' multipliers. None stands for −cℓ′(f), where the loss is smooth.
    nu : array or None
        The multipliers of the side constraints.
    iterations : int
    history : dict of str to array
        What an iterative route recorded on the way.
    low : array of shape (n + 1,), or None
        What rounding to float64 took from (w, b), where the route knows it.
    bound : float
        The lower bound that a search reached, where the loss has no dual.
    """

    w: Array
    b: float
    u: Array | None = None
    nu: Array | None = None
    iterations: int = 0
    history: dict[str, Array] | None = None
    low: Array | None = None
    bound: float = 0.0


@dataclass(frozen=True)
class Risk:
    """A loss, a penalty and their data. Row i has weight cᵢ = C·sᵢ.

    `positive` is the class that y = +1 stands for, which only error messages need.
    """

    design: Design
    y: Array
    loss: Loss
    penalty: Penalty
    C: float = 1.0
    sides: Sides | None = None
    positive: Any = None

    @property
    def features(self) -> Features:
        """The design, in a route that needs it to be a matrix."""
        assert isinstance(self.design, Features)
        return self.design

    @property
    def has_kernel(self) -> bool:
        return isinstance(self.design, Kernelized)

    @property
    def is_smooth(self) -> bool:
        """Whether nothing in the problem has a kink or a side constraint."""
        return self.loss.curvature is not None and self.is_rotation_invariant

    @property
    def is_rotation_invariant(self) -> bool:
        """Whether w matters only through the scores and its Euclidean length."""
        return isinstance(self.penalty, L2) and self.sides is None

    @cached_property
    def c(self) -> Array:
        return self.design.s if self.C == 1 else self.C * self.design.s

    @cached_property
    def upper(self) -> Array:
        """The bound on each α of a margin loss: ∞ for the hard margin."""
        assert self.loss.limit is not None
        return self.c if self.loss.limit == 1 else self.c * self.loss.limit

    @cached_property
    def floor(self) -> float:
        """The least value that a gap is taken relative to. Only a regression can fit exactly."""
        if self.loss is not SQUARED:
            return 0.0
        mean = self.c @ self.y / self.c.sum() if self.design.intercept else 0.0
        return _EXACT_FIT * self.total(lambda rows: self.loss.value(mean, self.y[rows]))

    def origin(self) -> Solution:
        return Solution(np.zeros(self.design.width), 0.0)

    def scores(self, w: Array, b: float) -> Array:
        return self.design.scores(w) + b

    def total(self, term: Callable[[slice], Array]) -> float:
        """Return Σ cᵢ·termᵢ, with the terms evaluated on one run of rows at a time."""
        return float(sum(self.c[rows] @ term(rows) for rows in runs(self.y.size)))

    def objective(self, w: Array, f: Array) -> float:
        """Return P, given the scores f."""
        loss = self.total(lambda rows: self.loss.value(f[rows], self.y[rows]))
        return loss + self.penalty.value(w)

    def multipliers(self, f: Array) -> Array:
        """Return the u = −cℓ′(f) that belongs to these scores."""
        u = np.empty(self.y.size)
        for rows in runs(u.size):
            np.multiply(self.c[rows], -self.loss.slope(f[rows], self.y[rows]), out=u[rows])
        return u

    def pull(self, u: Array, nu: Array | None) -> tuple[Array, float]:
        """Return Xᵀu − Aᵀν and Σu − aᵀν, the forces on w and on b. A fixed b feels none."""
        r, r_b = self.design.pull(u), u.sum()
        if self.sides is not None and nu is not None:
            r, r_b = r - nu @ self.sides.A, r_b - nu @ self.sides.a
        return r, float(r_b) if self.design.intercept else 0.0

    def row_curvatures(self, f: Array, which: slice = slice(None)) -> Array:
        """Return the h = cℓ″(f) of some rows, kept above 0 so that Σh > 0."""
        assert self.loss.curvature is not None
        f, y, h = f[which], self.y[which], self.c[which].copy()
        for rows in runs(h.size):
            h[rows] *= np.clip(self.loss.curvature(f[rows], y[rows]), 1e-200, np.inf)
        return h

    def curvature(self, f: Array) -> Curvature:
        """Return the loss's Hessian at these scores."""
        if self.loss is SQUARED and self.C == 1:
            return self.features.curvature
        return Curvature(self.features.X, self.row_curvatures(f), self.design.intercept)

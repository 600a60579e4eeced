"""Each penalty R(w), with its conjugate R*(r), where r = Xᵀu is the pull of the rows on w."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from convexml.arrays import Array


def soft_threshold(v: Any, threshold: Any) -> Any:
    """Move each entry toward 0 by the threshold, and no further. NumPy and Numba both run it."""
    return v - np.minimum(np.maximum(v, -threshold), threshold)


@dataclass(frozen=True)
class L2:
    """(λ/2)‖w‖², and no penalty when λ = 0.

    With a kernel, w is held as the β of Σ βᵢφ(xᵢ), and `metric` is β → Kβ.
    """

    lam: float
    metric: Callable[[Array], Array] = np.asarray

    @property
    def curvature(self) -> float:
        return self.lam

    def value(self, w: Array) -> float:
        return self.lam / 2 * float(w @ self.metric(w)) if self.lam else 0.0

    def conjugate(self, r: Array) -> float:
        """Return R*(r), for an r in its domain."""
        return float(r @ self.metric(r)) / (2 * self.lam) if self.lam else 0.0

    def reach(self, r: Array) -> float:
        """Return the largest t ≤ 1 that puts t·r in the domain of R*."""
        return float(self.lam > 0 or not r.any())

    def subgradient(self, w: Array, r: Array) -> Array:
        """Return the subgradient at w that is nearest to r."""
        return self.lam * w

    def smooth_at(self, w: Array) -> Array:
        """Flag the coefficients that are not at a kink."""
        return np.ones(w.size, dtype=bool)


@dataclass(frozen=True)
class L1:
    """λ‖w‖₁ for λ > 0. Its methods mean what `L2`'s do."""

    lam: float
    curvature = 0.0

    def value(self, w: Array) -> float:
        return self.lam * float(abs(w).sum())

    def conjugate(self, r: Array) -> float:
        return 0.0

    def reach(self, r: Array) -> float:
        return self.lam / float(abs(r).max(initial=self.lam))

    def subgradient(self, w: Array, r: Array) -> Array:
        return np.where(w == 0, np.clip(r, -self.lam, self.lam), self.lam * np.sign(w))

    def smooth_at(self, w: Array) -> Array:
        return np.asarray(w != 0)


Penalty = L1 | L2

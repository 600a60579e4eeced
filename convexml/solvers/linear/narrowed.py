"""The SVM on the rows near its margin. The others keep their α, and pull with a constant force."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from convexml import backend
from convexml.arrays import Array, dense
from convexml.backend.qp import QP
from convexml.solvers.linear.iterate import Iterate
from convexml.solvers.linear.rows import Rows

_SMALL = 100  # rows and columns together, up to which OSQP takes two or three milliseconds
_EXACT = 1e-12  # the relative KKT error of an answer that is accepted


@dataclass(frozen=True)
class Narrowed:
    """The rows `index` of a point, and the `constant` pull of all the others on w and b."""

    point: Iterate
    index: Array
    rows: Rows
    constant: Array
    y: Array
    upper: Array
    alpha: Array
    shortfall: Array

    @classmethod
    def to(cls, index: Array, rows: Rows, point: Iterate) -> "Narrowed":
        """Narrow to these rows, or keep all if a copy of so many would save little."""
        y = point.risk.y
        vectors = y, point.risk.upper, point.alpha, point.shortfall
        if 2 * index.size > y.size:
            return cls(point, np.arange(y.size), rows, 0 * point.theta, *vectors)
        u = y * point.alpha
        u[index] = 0
        return cls(point, index, rows.take(index), rows.pull(u), *(v[index] for v in vectors))

    def widened(self, theta: Array, alpha: Array) -> Iterate:
        """Return the point of the whole problem at which these rows have this α."""
        every = self.point.alpha.copy()
        every[self.index] = alpha
        return Iterate.at(self.point.risk, theta, every)

    def force(self, theta: Array, alpha: Array) -> Array:
        """Return what is left of the pulls on w and b, once the penalty has had its share."""
        force = self.rows.pull(self.y * alpha) + self.constant
        force[:-1] -= theta[:-1]
        return force

    def finished(self) -> Iterate | None:
        """Return OSQP's exact optimum, if these rows are few and no other row then objects."""
        (k, n), centre = self.rows.shape, self.rows.centre
        if k + n > _SMALL:
            return None
        width, slacks = n + self.rows.intercept, k * bool(np.isfinite(self.upper[0]))
        theta = self.point.theta.copy()
        theta[-1] += centre @ theta[:-1]
        xi = self.shortfall.clip(0) * (self.alpha == self.upper)
        found, _ = backend.finish(
            self._program(width, slacks),
            np.concatenate([theta[:width], xi[:slacks]]),
            np.concatenate([self.alpha, (self.upper - self.alpha)[:slacks]]),
        )
        theta[:width], alpha = found.x[:width], np.minimum(found.y[:k], self.upper)
        theta[-1] -= centre @ theta[:-1]
        alpha[:slacks] = np.where(found.y[k:] == 0, self.upper[:slacks], alpha[:slacks])
        end = self.widened(theta, alpha)
        return end if found.error <= _EXACT and end.gap <= max(self.point.gap, _EXACT) else None

    def _program(self, width: int, slacks: int) -> QP:
        """minimize ½‖w‖² − constant·θ + Σ cξ subject to y∘Zθ + ξ ≥ 1 and ξ ≥ 0, with X centred."""
        (k, n), centre = self.rows.shape, self.rows.centre
        A = np.zeros((k + slacks, width + slacks))
        A[:k, :n], A[:k, n:width] = dense(self.rows.matrix()) - centre, 1
        A[:k] *= -self.y[:, None]
        A[:slacks, width:] = A[k:, width:] = -np.eye(slacks)
        pull = self.constant - np.append(centre, 0) * self.constant[-1]
        P = sp.coo_array((np.ones(n), (np.arange(n), np.arange(n))), (width + slacks,) * 2)
        q = np.concatenate([-pull[:width], self.upper[:slacks]])
        return QP(P, q, sp.coo_array(A), np.repeat([-1.0, 0.0], [k, slacks]), equalities=0)

"""OSQP finishes the linear SVM on the few rows near its margin, so support vectors are exact."""

import numpy as np
import scipy.sparse as sp

from convexml import backend
from convexml.arrays import dense
from convexml.backend.qp import QP
from convexml.solvers.linear.iterate import Iterate, Part

_SMALL = 100  # rows and columns together, up to which OSQP takes two or three milliseconds
_EXACT = 1e-12  # the relative KKT error of an answer that is accepted


def finished(point: Iterate) -> Iterate:
    """Return the exact optimum if the unsettled rows are few and no other row then objects."""
    index, n = point.nearest(0), point.theta.size - 1
    if index.size + n > _SMALL:
        return point
    near = point.narrowed(index)
    part, k, centre = near.part, index.size, near.part.rows.centre
    width, slacks = n + part.rows.intercept, 0 if part.is_hard else k
    theta = point.theta.copy()
    theta[-1] += centre @ theta[:-1]
    xi = near.shortfall.clip(0) * (near.alpha == part.upper)
    found, _ = backend.finish(
        _program(part, width, slacks),
        np.concatenate([theta[:width], xi[:slacks]]),
        np.concatenate([near.alpha, (part.upper - near.alpha)[:slacks]]),
    )
    theta[:width], alpha = found.x[:width], np.minimum(found.y[:k], part.upper)
    theta[-1] -= centre @ theta[:-1]
    alpha[:slacks] = np.where(found.y[k:] == 0, part.upper[:slacks], alpha[:slacks])
    end = point.widened(index, theta, alpha)
    return end if found.error <= _EXACT and end.gap <= max(point.gap, _EXACT) else point


def _program(part: Part, width: int, slacks: int) -> QP:
    """minimize ½‖w‖² − constant·θ + Σ cξ subject to y∘Zθ + ξ ≥ 1 and ξ ≥ 0, with X centred."""
    (k, n), centre = part.rows.shape, part.rows.centre
    A = np.zeros((k + slacks, width + slacks))
    A[:k, :n], A[:k, n:width] = dense(part.rows.matrix()) - centre, 1
    A[:k] *= -part.y[:, None]
    A[:slacks, width:] = A[k:, width:] = -np.eye(slacks)
    pull = part.constant - np.append(centre, 0) * part.constant[-1]
    P = sp.coo_array((np.ones(n), (np.arange(n), np.arange(n))), (width + slacks,) * 2)
    q = np.concatenate([-pull[:width], part.upper[:slacks]])
    return QP(P, q, sp.coo_array(A), np.repeat([-1.0, 0.0], [k, slacks]), equalities=0)

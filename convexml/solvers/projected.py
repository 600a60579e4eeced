"""Newton's method under linear side constraints, for data too tall to spend time compiling a QP.

In whitened coordinates a step's QP asks for the feasible point nearest to the free Newton point:
minimize ½‖v‖² subject to Gv + e ≤ 0. Its dual is one non-negative least-squares problem (Lawson and
Hanson's least-distance programming), whose solution gives the multipliers ν, and v = −Gᵀν.
"""

import numpy as np
from scipy.optimize import nnls

from convexml.arrays import Array, dense
from convexml.risk import SQUARED, Risk, Solution
from convexml.solvers import newton
from convexml.solvers.options import Options

_SETTLED = 1e-12  # a squared loss whose first step is this accurate needs no second one


def solve(risk: Risk, options: Options, start: Solution | None) -> Solution:
    """Minimize a loss that has a curvature, with an L2 penalty or none."""
    sides, lam = risk.sides, risk.penalty.lam
    assert sides is not None
    # An equality is two inequalities.
    rows = np.append(np.arange(sides.h.size), np.flatnonzero(sides.is_equality))
    signs = np.where(np.arange(rows.size) < sides.h.size, 1.0, -1.0)
    A = signs[:, None] * np.column_stack([dense(sides.A), sides.a])[rows]
    h, is_bound = signs * sides.h[rows], np.count_nonzero(A, axis=1) == 1

    def step(point: Solution, f: Array, u: Array) -> tuple[Solution, float | None]:
        factor = risk.curvature(f).factor(lam)
        r, r_b = risk.pull(u, None)
        theta = np.append(point.w, point.b) + np.append(*factor.solve(r - lam * point.w, r_b))
        G = np.column_stack([
            (A[:, :-1] - np.outer(A[:, -1], factor.mean)) @ factor.whitener,
            A[:, -1] / np.sqrt(factor.total),
        ])  # fmt: skip
        nu = _least_distance_multipliers(G, A @ theta - h)
        force = nu @ A
        theta -= np.append(*factor.solve(force[:-1], force[-1]))
        row, column = np.nonzero(A * (is_bound & ((nu > 0) | (A @ theta > h)))[:, None])
        theta[column] = h[row] / A[row, column] + 0.0  # exactly on its bound, and never −0
        target = Solution(theta[:-1], float(theta[-1]), nu=np.bincount(rows, signs * nu))
        return target, None if risk.loss is SQUARED and factor.error < _SETTLED else factor.error

    return newton.minimize(risk, step, options, start)


def _least_distance_multipliers(G: Array, e: Array) -> Array:
    lengths = np.linalg.norm(G, axis=1)
    lengths[lengths == 0] = 1
    distance = (e / lengths).max()
    if distance <= 0:
        return np.zeros(e.size)
    system = np.vstack([G.T, e / distance]) / lengths
    try:
        weights, residual = nnls(system, np.eye(G.shape[1] + 1)[-1])
    except (RuntimeError, ValueError) as error:  # too many iterations, or overflow
        raise np.linalg.LinAlgError("the constrained step was not found") from error
    if residual**2 < _SETTLED:
        raise np.linalg.LinAlgError("the side constraints conflict, or nearly")
    return np.asarray(weights / lengths * distance / residual**2)

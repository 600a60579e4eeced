"""Ridge and least squares where no matrix is worth forming: products with X and Xᵀ alone.

Ridge is one Newton step, taken by preconditioned conjugate gradients. Without a penalty it is LSQR
on the centred columns, with no preconditioner, so that w stays in the span of the rows and has the
least norm.
"""

import numpy as np
from scipy.sparse.linalg import LinearOperator, lsqr

from convexml.risk import Risk, Solution
from convexml.solvers.linear.conjugate import Preconditioner, conjugate_gradients
from convexml.solvers.linear.rows import all_rows
from convexml.solvers.options import Options

_PRODUCTS = 20_000
_RESTARTS = 8
_MARGIN = 1e-3  # of `tol`: the error of w is only the square root of the gap


def solve(risk: Risk, options: Options, start: Solution | None) -> Solution:
    """Minimize a squared loss with an L2 penalty or none."""
    lam, limit = risk.penalty.lam, options.max_iter or _PRODUCTS
    if lam == 0:
        return _least_norm(risk, limit)
    rows, point = all_rows(risk.features), start or risk.origin()
    products, M = 0, Preconditioner.of(rows, risk.c, lam, evened=risk.y.size < risk.design.width)
    for _ in range(_RESTARTS):
        f = risk.scores(point.w, point.b)
        r, r_b = risk.pull(risk.multipliers(f), None)
        force = np.append(r - lam * point.w, r_b)
        allowed = 2 * lam * _MARGIN * options.tol * max(risk.objective(point.w, f), risk.floor)
        if not force @ force > allowed or products >= limit:
            break
        error = np.sqrt(allowed / (force @ force)) / 4
        step, spent = conjugate_gradients(
            rows, risk.c, lam, force, M, error=error, limit=limit - products
        )
        products += spent
        point = Solution(point.w + step[:-1], point.b + step[-1], iterations=products)
    return point


def _least_norm(risk: Risk, limit: int) -> Solution:
    X, roots, curvature = risk.features.X, np.sqrt(risk.c), risk.features.curvature
    transposed, mean, level = X.T, curvature.mean, risk.c @ risk.y / curvature.total
    centred = LinearOperator(
        X.shape,
        matvec=lambda w: roots * (X @ w - mean @ w),
        rmatvec=lambda v: transposed @ (roots * v) - mean * (roots @ v),
        dtype=float,
    )
    target = roots * (risk.y - level)
    w, _, steps, *_ = lsqr(centred, target, atol=0, btol=0, conlim=0, iter_lim=limit)
    return Solution(w, float(level - mean @ w), iterations=steps)

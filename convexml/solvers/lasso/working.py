"""The lasso's outer loop: solve on a working set of columns, then look at all the others.

The set holds the support and the columns whose forces most exceed λ. It is solved exactly on its
Gram matrix where that is cheap, and otherwise on its sparse columns. Narrow data are one set, whose
Gram matrix a whole path shares. The set is only a guess: the certificate sees every column.
"""

import numpy as np
import scipy.sparse as sp

from convexml.arrays import Array, Matrix
from convexml.progress import progress
from convexml.risk import L1, Risk, Solution
from convexml.risk.curvature import MAX_FACTORED
from convexml.risk.moments import moments
from convexml.solvers.lasso import columns, gram
from convexml.solvers.options import Options

_ROUNDS = 60
_NARROW = 256  # columns, whose Gram matrix costs no more than a few rounds do
_FIRST_SET = 128
_TIGHTENING = 0.03  # the share of the worst violation that a round on sparse columns leaves
_CANCELLING = 1e3  # terms of the scores this much above the target cost a Gram matrix six digits


def solve(risk: Risk, options: Options, start: Solution | None) -> Solution:
    """Minimize a squared loss with an L1 penalty."""
    X, penalty = risk.features.X, risk.penalty
    assert isinstance(penalty, L1)
    m, n = X.shape
    may_be_whole = _has_cheap_gram(X, n) and n <= max(m, _NARROW)
    w = np.zeros(n) if start is None else start.w.copy()
    if may_be_whole and (n <= _NARROW or start is not None):
        return _whole(risk, penalty, w)
    sweeps, exact_on, size = 0, None, _FIRST_SET
    with progress("lasso", options.verbose) as report:
        for rounds in range((options.max_iter or _ROUNDS) + 1):
            b, u, r = _forces(risk, w)
            gap = _gap(risk, w, u, r)
            report(sweeps, gap)
            violations = abs(r - penalty.subgradient(w, r))
            if exact_on is None:
                is_done = not gap > options.tol / 2 and (rounds > 1 or not violations.any())
            else:
                is_done = not np.delete(violations, exact_on).any()
            if is_done or rounds == (options.max_iter or _ROUNDS):
                break
            size = min(max(size, 2 * int(np.count_nonzero(w))), n)
            chosen = _chosen(np.where(w == 0, abs(r), np.inf), size)
            if may_be_whole and max(3 * size, _NARROW * (rounds + 2)) > n:
                return _whole(risk, penalty, w)
            part, intercept = _columns(X, chosen), risk.design.intercept
            if _has_cheap_gram(X, size):
                known, exact_on = moments(part, risk.y, risk.c, intercept), chosen
                w[chosen], count = gram.minimize(known, penalty, w[chosen], r[chosen])
            else:
                accuracy, exact_on = _TIGHTENING * violations.max(), None
                w[chosen], count = columns.minimize(
                    part, risk.c, intercept, penalty, w[chosen], u, accuracy
                )
            sweeps += count
    return Solution(w, b, iterations=sweeps)


def _whole(risk: Risk, penalty: L1, w: Array) -> Solution:
    known = risk.features.curvature.moments(risk.y)
    w, sweeps = gram.minimize(known, penalty, w)
    if known.spreads[:-2] @ abs(w) > _CANCELLING * known.spreads[-2]:
        w = gram.minimize(known, penalty, w, _forces(risk, w)[2])[0]
    return Solution(w, known.intercept_for(w), iterations=sweeps)


def _forces(risk: Risk, w: Array) -> tuple[float, Array, Array]:
    """Return the best b for w, the multipliers u there, and their force Xᵀu."""
    residual = risk.y - risk.design.scores(w) if w.any() else risk.y
    b = float(risk.c @ residual) / risk.features.curvature.total
    u = risk.c * (residual - b)
    return b, u, risk.design.pull(u)


def _gap(risk: Risk, w: Array, u: Array, r: Array) -> float:
    """Return the relative gap to the dual point t·u, where t brings every force within λ."""
    t, loss, penalty = risk.penalty.reach(r), u @ (u / risk.c) / 2, risk.penalty.value(w)
    return float(((1 - t) ** 2 * loss + penalty - t * (r @ w)) / max(loss + penalty, risk.floor))


def _has_cheap_gram(X: Matrix, size: int) -> bool:
    """Tell whether a Gram matrix of `size` columns is within the limit, and not far above X."""
    return size <= MAX_FACTORED and (size <= _NARROW or not sp.issparse(X) or size**2 <= X.nnz)


def _chosen(priorities: Array, size: int) -> Array:
    return np.sort(np.argpartition(priorities, -size)[-size:])


def _columns(X: Matrix, chosen: Array) -> Matrix:
    return X[:, chosen] if sp.issparse(X) or X.flags.f_contiguous else X.take(chosen, axis=1)

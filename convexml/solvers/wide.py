"""Ridge and least squares on more columns than rows, through the m × m matrix K = XXᵀ.

The optimum of least norm is w = X̃ᵀβ, where X̃ is X centred and weighted, and (X̃X̃ᵀ + λI)β = ỹ. One
Cholesky factor is used again on the residual, which is read from X, until w has settled. Where K is
too near to singular for that, this route gives up, and "normal" factors X itself.
"""

import numpy as np
from scipy.linalg import cho_factor, cho_solve, lapack

from convexml.arrays import EPS, Array
from convexml.risk import Risk, Solution
from convexml.solvers.options import Options

_STEPS = 5
_ERROR = 1e-6  # of one solve, so that each step gains six digits
_SETTLED = 1e-14  # the relative size of a step that is not worth two passes over X


def solve(risk: Risk, options: Options, start: Solution | None) -> Solution:
    """Return the least-norm minimizer of a squared loss with an L2 penalty or none."""
    design, lam, roots = risk.features, risk.penalty.lam, np.sqrt(risk.c)
    ones = roots / np.sqrt(design.curvature.total)  # a unit vector, or 0 without an intercept
    K = design.row_products * roots * roots[:, None]
    lengths = np.sqrt(K.diagonal() + lam)

    def centred(v: Array) -> Array:
        return np.asarray(v - ones * (ones @ v))

    # Centring makes `ones` a null vector of K. Any other eigenvalue there leaves β alone.
    image = K @ ones
    image -= ones * (ones @ image + np.mean(lengths**2)) / 2
    K -= np.column_stack([ones, image]) @ np.vstack([image, ones])
    K[np.diag_indices_from(K)] += lam
    K /= lengths
    K /= lengths[:, None]
    factor = cho_factor(K.T, lower=True, overwrite_a=True, check_finite=False)
    error = EPS / np.float64(lapack.dpocon(factor[0], 1.0, uplo="L")[0])
    if not error <= _ERROR:
        raise np.linalg.LinAlgError("the rows are nearly dependent")

    w, beta, residual = np.zeros(design.width), np.zeros(roots.size), risk.y
    for steps in range(1, (options.max_iter or _STEPS) + 1):
        right = centred(roots * residual) - lam * beta
        step = centred(cho_solve(factor, right / lengths, check_finite=False) / lengths)
        beta, w = beta + step, w + design.pull(roots * step)
        residual = risk.y - design.scores(w)
        if error**steps <= _SETTLED:
            break
    return Solution(w, float(risk.c @ residual) / design.curvature.total, iterations=steps)

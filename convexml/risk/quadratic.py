"""The certificate of a squared loss from its moments, with every rounding error allowed for.

With v = (−w, 1, −b′), where b′ is the intercept on the centred columns, the loss is ½vᵀGv. If its
Hessian is at least μD² for a diagonal D, then for any subgradient g of the objective

    optimum ≥ P − ‖D⁻¹g‖²/2μ.

The computed G differs from the exact one by at most γdⱼdₖ, where d holds the columns' lengths. So
with σ = Σdⱼ|vⱼ| and η = γσ, entry j of Gv errs by at most dⱼη, and vᵀGv by ση. A Cholesky
factorization that succeeds on the scaled Hessian less 3μI proves μ: the error of G and that of the
factorization each have a norm below μ (Rump, "Verification of positive definiteness", 2006).

No row is read, so a path costs one pass in all. Where the allowances are too large, as in a nearly
exact fit or on dependent columns, the bound proves nothing and the rows are read instead.
"""

import numpy as np
from scipy.linalg import lapack

from convexml.arrays import EPS, Array
from convexml.risk.moments import Moments
from convexml.risk.penalties import Penalty

_SHORTEST = 1e-100  # added to each length, so that the allowances cover underflow too


def bracket(moments: Moments, penalty: Penalty, w: Array, b: float) -> tuple[float, float, float]:
    """Return P, a lower bound on the optimum (−∞ if none is proved), and the stationarity."""
    n, G, centre = w.size, moments.gram, moments.centre
    d = moments.spreads + _SHORTEST
    v = np.concatenate([-w, (1, centre[n] - centre[:n] @ w - b)])
    size, forces = d @ abs(v), G @ v
    primal = float(v @ forces) / 2 + penalty.value(w)

    evaluating = (n + 4) * EPS  # twice the relative error of a sum of n + 2 products
    gamma = moments.rounding + evaluating
    intercept_error = evaluating * (abs(centre[:n]) @ abs(w) + abs(centre[n]) + abs(b))
    eta = gamma * size + intercept_error * d[-1]

    wanted = penalty.subgradient(w, forces[:n])
    gradient = np.concatenate([wanted - forces[:n], (0, forces[-1] * moments.intercept)])
    scales = d.copy()
    scales[:n] = np.hypot(d[:n], penalty.curvature**0.5)
    slope = np.linalg.norm(gradient / scales) + np.sqrt(n + 1) * eta
    slope += EPS * np.linalg.norm(wanted / scales[:n])
    mu = (n + 2) * gamma
    allowance = (size + eta) * eta + evaluating * abs(primal) + slope**2 / mu  # twice what is due

    # Were the terms uᵢxᵢⱼ of a force all of one size, it would be about this.
    terms = np.sqrt(abs(v @ forces)) * d / np.sqrt(moments.rows)
    largest = max(terms[:n].max(), abs(wanted).max())
    stationarity = max(abs(gradient[:n]).max() / largest, abs(gradient[-1]) / terms[-1])
    is_proved = _curves_by(moments, penalty.curvature, scales, 3 * mu)
    return primal, float(primal - allowance) if is_proved else -np.inf, float(stationarity)


def _curves_by(moments: Moments, lam: float, scales: Array, least: float) -> bool:
    """Tell whether the scaled Hessian in (w, b′), less `least`·I, has a Cholesky factor."""
    hessian = moments.gram / scales / scales[:, None]
    fixed = slice(-2, -1 if moments.intercept else None)  # y, and the ones if b is fixed
    hessian[fixed], hessian[:, fixed] = 0, 0
    diagonal = np.einsum("ii->i", hessian)
    diagonal[:-2] += lam / scales[:-2] ** 2
    diagonal[fixed] = 1
    diagonal -= least
    root, failed = lapack.dpotrf(hessian.T, lower=True, overwrite_a=True, clean=False)
    return not failed and bool(np.isfinite(root[-1, -1]))

"""Changes of units and of basis that leave a cone program the same but easier to solve."""

from typing import Any

import numpy as np
import scipy.sparse as sp
from scipy.linalg import qr, solve_triangular

from convexml.arrays import EPS, Array

_MOST_ENTRIES = 2e7  # of the dense block that is factored
_DENSE_SHARE = 0.25  # of the fullest column's entries, from which a column counts as dense


def objective_unit(P: Any, q: Array) -> float:
    """Return the size of the objective's coefficients. Solvers' tolerances assume that it is 1."""
    return float(max(abs(P.data).max(initial=0), abs(q).max(initial=0))) or 1.0


def whitening(A: Any, curvature: Array) -> Any:
    """Return T such that, with x = Tu, the dense columns of A become orthonormal.

    Scaling single rows and columns cannot separate columns that are nearly parallel, as those of
    uncentred data are. T is R⁻¹ of their QR factorization, and the identity on other columns.
    """
    counts = np.diff(sp.csc_array(A).indptr)
    dense = np.flatnonzero(counts >= max(_DENSE_SHARE * counts.max(initial=0), 2))
    T = sp.eye_array(counts.size, format="lil")
    if 0 < dense.size * (A.shape[0] + dense.size) <= _MOST_ENTRIES:
        block = sp.csc_array(A)[:, dense].toarray()
        # A column that repeats others keeps the size that its curvature, or else rounding, gives.
        least = np.sqrt(curvature[dense]) + 1e3 * EPS * np.linalg.norm(block, axis=0)
        if np.isfinite(least).all():
            R = qr(np.vstack([block, np.diag(least + (least == 0))]), mode="r")[0][: dense.size]
            T[np.ix_(dense, dense)] = solve_triangular(R, np.eye(dense.size))
    return T.tocsc()

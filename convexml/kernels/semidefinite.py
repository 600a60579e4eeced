"""Refuses a matrix that is not a Gram matrix, and accepts one that rounding has barely spoiled."""

import numpy as np
from scipy import linalg

from convexml.arrays import Array
from convexml.threads import interruptibly

_SINGLE = float(np.finfo(np.float32).eps)
_ENTRY_ERROR = 16 * _SINGLE
"""What computing a kernel in float32 leaves in Kᵢⱼ, relative to √(KᵢᵢKⱼⱼ)."""

_ROWS_AT_ONCE = 256


def _scales(K: Array) -> Array:
    """Return the size of each row's rounding: √Kᵢᵢ, or the typical one where Kᵢᵢ has cancelled."""
    diagonal = np.abs(K.diagonal())
    floor = max(np.median(diagonal), _SINGLE * max(K.max(), -K.min()), np.finfo(np.float64).tiny)
    scales: Array = np.sqrt(np.maximum(diagonal, floor))
    return scales


def symmetrized(K: Array, name: str) -> Array:
    """Return K if it is symmetric, (K + Kᵀ)/2 if it is so to rounding, and refuse it otherwise."""
    if linalg.issymmetric(K):
        return K
    scales, mean = _scales(K), np.empty(K.shape)
    for start in range(0, len(K), _ROWS_AT_ONCE):
        rows = slice(start, start + _ROWS_AT_ONCE)
        mean[rows] = K[rows] / 2 + K[:, rows].T / 2
        skew = np.abs(K[rows] - mean[rows]) > _ENTRY_ERROR * np.outer(scales[rows], scales)
        if skew.any():
            i, j = np.argwhere(skew)[0] + (start, 0)
            raise ValueError(
                f"{name} is not symmetric: for one pair of rows it is {K[i, j]:.9g} one way and "
                f"{K[j, i]:.9g} the other. A kernel needs κ(x, z) = κ(z, x)."
            )
    return mean


def require_semidefinite(K: Array, name: str) -> None:
    """Refuse a symmetric K with an eigenvalue more negative than float32 rounding explains."""
    m, scales = len(K), _scales(K)
    # Independent errors move an eigenvalue by √m times their size; equal ones, by m times.
    slack = _ENTRY_ERROR * np.sqrt(m) + _SINGLE * m / 2
    lifted = K.copy()
    lifted.flat[:: m + 1] += slack * scales**2
    try:
        linalg.cholesky(lifted.T, overwrite_a=True, check_finite=False)
    except linalg.LinAlgError:
        lowest = interruptibly(np.linalg.eigvalsh, K)[0]
        raise ValueError(
            f"{name} is not positive semidefinite: its Gram matrix has the eigenvalue "
            f"{lowest:.3g}, so the program would not be convex. Use a true kernel, or set the "
            "matrix's negative eigenvalues to zero."
        ) from None

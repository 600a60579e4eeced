"""Removes offsets that would swamp the data, such as those of timestamps, with no rounding.

A shift of the columns and the target is a substitution for the intercept, not a change of model:
(x − shift)·w + b′ − (y − level) equals x·w + b − y when b = b′ − shift·w + level.
"""

import numpy as np
import scipy.sparse as sp

from convexml.arrays import Array, Matrix, dense
from convexml.risk import doubled

_SAMPLED_ROWS = 16
_DOMINANT = 64  # an offset below this many ranges costs under three digits, and is worth no copy


def offsets(X: Matrix) -> Array:
    """Return each column's offset, or 0 where it has none that dominates.

    All of a shifted column lies within a factor of 2 of its offset, so the subtraction is exact
    (Sterbenz's lemma), and a sparse column is shifted only if it is full.
    """
    sample = dense(X[:: 1 + X.shape[0] // _SAMPLED_ROWS])
    first = sample[0]
    suspects = np.flatnonzero(abs(sample - first).max(axis=0) < abs(first) / _DOMINANT)
    shift = np.zeros(X.shape[1])
    if suspects.size:
        columns = X if suspects.size == shift.size else X[:, suspects]
        ends = np.vstack([dense(columns.min(axis=0)), dense(columns.max(axis=0))])
        ratios = ends / first[suspects]
        exact = suspects[((ratios > 0.5) & (ratios < 2)).all(axis=0)]
        shift[exact] = first[exact]
    return shift


def shifted(X: Matrix, shift: Array) -> Matrix:
    """Return X less the shift of each column: X itself if there is none, and sparse if X is."""
    if not shift.any():
        return X
    if sp.issparse(X):
        return X - sp.csr_array(np.ones((X.shape[0], 1))) @ sp.csr_array(shift[None])
    return X - shift


def moved(parts: list[float], shift: Array, w: Array) -> float:
    """Return Σ parts + shift·w, rounded only at the end."""
    terms = np.append(w, parts)
    return float(doubled.dot(np.append(shift, np.ones(len(parts))), terms, 0 * terms)[0])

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


def offsets(X: Matrix, rows: Array | None = None) -> Array:
    """Return each column's offset on these rows, or 0 where it has none that dominates.

    All of a shifted column lies within a factor of 2 of its offset, so the subtraction is exact
    (Sterbenz's lemma), and a sparse column is shifted only if it is full.
    """
    m = X.shape[0] if rows is None else rows.size
    few = np.arange(0, m, 1 + m // _SAMPLED_ROWS)
    picked = few if rows is None else rows[few]
    first, shift = dense(X[picked[0] : picked[0] + 1])[0], np.zeros(X.shape[1])
    suspects = np.flatnonzero(first)
    spreads = abs(dense(X[picked][:, suspects]) - first[suspects]).max(axis=0)
    suspects = suspects[spreads < abs(first[suspects]) / _DOMINANT]
    if suspects.size:
        if rows is not None:
            columns = X[np.ix_(rows, suspects)]
        else:
            columns = X if suspects.size == shift.size else X[:, suspects]
        ends = np.vstack([dense(columns.min(axis=0)), dense(columns.max(axis=0))])
        ratios = ends / first[suspects]
        exact = suspects[((ratios > 0.5) & (ratios < 2)).all(axis=0)]
        shift[exact] = first[exact]
    return shift


def shifted(X: Matrix, shift: Array, rows: Array | None = None) -> Matrix:
    """Return these rows less each column's shift, in one copy at most, and sparse if X is."""
    X = X if rows is None else X[rows]
    if not shift.any():
        return X
    if sp.issparse(X):
        return X - sp.csr_array(np.ones((X.shape[0], 1))) @ sp.csr_array(shift[None])
    return np.subtract(X, shift, out=None if rows is None else X)


def moved(parts: list[float], shift: Array, w: Array) -> float:
    """Return Σ parts + shift·w, rounded only at the end."""
    terms = np.append(w, parts)
    return float(doubled.dot(np.append(shift, np.ones(len(parts))), terms, 0 * terms)[0])

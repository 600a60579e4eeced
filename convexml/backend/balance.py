"""Units for the rows and variables of a cone program, whatever units it was written in."""

from typing import Any

import numpy as np
import scipy.sparse as sp
from scipy.sparse.linalg import cg

from convexml.arrays import Array

_SLACK = 6  # binary orders by which a typical row may be off, and a solver cope unaided
_STEPS = 50  # of conjugate gradients; a unit is only wanted to within a power of two


def balance(P: Any, q: Array, A: Any, b: Array, dims: Any) -> tuple[Array, Array]:
    """Return factors for the rows of b − Ax and for the variables, in powers of two.

    They bring the logarithms of all the entries of P, q, A and b nearest to 0, by least squares
    (Curtis and Reid, 1972), with one factor for all the rows of a cone. A solver's equilibration
    ignores b, so it cannot tell that the variables are of size 1e6, as those of a dual often are.
    """
    cones = [*dims.soc, *(n * (n + 1) // 2 for n in dims.psd), *[3] * (dims.exp + len(dims.p3d))]
    sizes = [1] * (dims.zero + dims.nonneg) + cones + [len(alpha) + 1 for alpha in dims.pnd]
    # The unknown exponents are those of the variables, of the cones, and of the objective.
    row = q.size + np.repeat(np.arange(len(sizes)), sizes)
    objective, count = q.size + len(sizes), q.size + len(sizes) + 1
    P, A = sp.coo_array(P), sp.coo_array(A)
    normal, right = sp.csr_array((count, count)), np.zeros(count)
    for entries, *unknowns in (
        (A.data, row[A.row], A.col),
        (b, row),
        (P.data, P.row, P.col, np.full(P.nnz, objective)),
        (q, np.arange(q.size), np.full(q.size, objective)),
    ):
        known = np.isfinite(entries) & (entries != 0)
        columns = np.column_stack(unknowns)[known].ravel()
        starts = np.arange(0, columns.size + 1, len(unknowns))
        sums = sp.csr_array((np.ones(columns.size), columns, starts), (starts.size - 1, count))
        normal, right = normal + sums.T @ sums, right - sums.T @ np.log2(abs(entries[known]))
    jacobi = sp.diags_array(1 / np.maximum(normal.diagonal(), 1))
    exponents = np.rint(cg(normal, right, rtol=1e-4, maxiter=_STEPS, M=jacobi)[0])
    if np.median(abs(exponents[q.size : objective]) if sizes else 0) <= _SLACK:  # well enough as is
        exponents[:] = 0
    return np.exp2(exponents[row]), np.exp2(exponents[: q.size])

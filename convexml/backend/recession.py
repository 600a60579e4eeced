"""Directions in which an unbounded problem falls.

For minimize ½xᵀPx + qᵀx subject to b − Ax ∈ K, they are the d with qᵀd < 0 in the recession cone
{d: Pd = 0, −Ad ∈ K}. A solver's own ray is too rough to verify, and it may give none at all.
"""

from types import SimpleNamespace
from typing import Any

import clarabel
import cvxpy as cp
import numpy as np
import scipy.sparse as sp
from cvxpy.reductions.solvers.conic_solvers.clarabel_conif import dims_to_solver_cones

from convexml.arrays import Array
from convexml.backend.engines import run_clarabel
from convexml.backend.qp import QP
from convexml.backend.refine import refine
from convexml.backend.standard import standard_form

_NOISE = 1e-10  # of the largest entry: a solver's way of writing 0
# In a curved cone, an interior-point method leaves about 1e-5 of a direction that does not exist.
_LEAST_SLOPE = 1e-4
_DRIFT = 1e-7  # of a row's own terms
_FAR = 2.0**200  # so far along the ray that cvxpy's clipping to finite bounds changes nothing


@np.errstate(all="ignore")
def descent_rays(problem: cp.Problem) -> list[dict[int, Array]]:
    """Propose directions of endless descent, each by variable id and with a largest entry of 1."""
    data, chain, inverse = standard_form(problem, cp.CLARABEL)
    q, dims = data["c"] / (abs(data["c"]).max() or 1), data["dims"]
    P = data.get("P", sp.csc_array((0, q.size)))
    is_limit = sp.diags_array(1.0 * np.isfinite(data["b"]))
    rows = sp.vstack([P / abs(P.data).max(initial=1e-300), is_limit @ data["A"]], format="coo")
    if dims.zero + dims.nonneg == data["b"].size:
        found = [_in_polyhedron(q, rows, P.shape[0] + dims.zero)]
    else:
        found = _in_cones(q, rows, [clarabel.ZeroConeT(P.shape[0]), *dims_to_solver_cones(dims)])

    rays = []
    for d in (d for d in found if q @ d < -_NOISE * (abs(q) @ abs(d))):
        far = SimpleNamespace(
            status="Solved", x=_FAR * d, z=None, obj_val=0.0, iterations=0, solve_time=None
        )
        parts = chain.invert(far, inverse).primal_vars
        ray = {key: x.toarray() if sp.issparse(x) else np.asarray(x) for key, x in parts.items()}
        largest = max(abs(x).max(initial=0) for x in ray.values())
        rays.append({key: np.where(abs(x) > _FAR**0.5, x / largest, 0) for key, x in ray.items()})
    return rays


def _in_polyhedron(q: Array, rows: Any, equalities: int) -> Array:
    """Return the projection of −q on the cone, in units that balance its rows and columns."""
    rows.eliminate_zeros()
    n, zeros = q.size, np.zeros(rows.shape[0])
    scaled, unit, _ = QP(sp.coo_array((n, n)), q, rows, zeros, equalities).equilibrated()
    qp = QP(sp.eye_array(n, format="coo"), scaled.q, scaled.A, zeros, equalities)
    cones = [clarabel.ZeroConeT(equalities), clarabel.NonnegativeConeT(zeros.size - equalities)]
    answer = run_clarabel(qp.P, qp.q, qp.A, zeros, cones, None)
    d = refine(qp, answer.x, answer.y)[0].x

    def keeps_each_row(d: Array) -> bool:
        drift = qp.excess(d)
        drift[:equalities] = abs(drift[:equalities])
        return bool((drift <= _DRIFT * (abs(qp.A) @ abs(d))).all())

    # Where units differ widely, an entry that looks like noise may be what keeps a row.
    versions = [_cleaned(d, noise) for noise in (_NOISE, 1e-13, 1e-16, 0)]
    return np.asarray(next(filter(keeps_each_row, versions), versions[0]) * unit)


def _in_cones(q: Array, rows: Any, cones: list[Any]) -> list[Array]:
    """Return the projection of −q on the cone, and a central direction with qᵀd = −1.

    The first is the simpler to read, but lies on the cone's surface, where rounding may spoil it.
    """
    n, zeros = q.size, np.zeros(rows.shape[0])
    steepest = run_clarabel(sp.eye_array(n), q, rows, zeros, cones, None)
    if steepest.status != "solved" or abs(steepest.x).max() < _LEAST_SLOPE:
        return []
    central = run_clarabel(
        sp.csc_array((n, n)),
        np.zeros(n),
        sp.vstack([sp.coo_array(q[None]), rows]),
        np.append(-1, zeros),
        [clarabel.ZeroConeT(1), *cones],
        None,
    )
    # A cone that is only nearly open lets a long step in a free direction hide a short false one.
    return [_cleaned(d) for d in (steepest.x, central.x) if q @ d < -_LEAST_SLOPE * abs(d).max()]


def _cleaned(d: Array, noise: float = _NOISE) -> Array:
    return np.where(abs(d) > noise * abs(d).max(), d, 0)

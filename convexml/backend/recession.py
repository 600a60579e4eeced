"""The direction in which an unbounded problem falls fastest."""

from types import SimpleNamespace

import clarabel
import cvxpy as cp
import numpy as np
import scipy.sparse as sp
from cvxpy.reductions.solvers.conic_solvers.clarabel_conif import dims_to_solver_cones

from convexml.arrays import Array
from convexml.backend.door import standard_form
from convexml.backend.engines import run_clarabel

_NOISE = 1e-9  # of the largest entry: an interior-point method's way of writing 0
_FAR = 2.0**200  # so far along the ray that cvxpy's clipping to finite bounds changes nothing


@np.errstate(all="ignore")
def steepest_ray(problem: cp.Problem) -> dict[int, Array] | None:
    """Propose a direction of endless descent, by variable id, with a largest entry of 1.

    For minimize ½xᵀPx + qᵀx subject to b − Ax ∈ K, it is the projection of −q on the cone
    {d: Pd = 0, −Ad ∈ K}. A solver's own ray is rougher, and may be none at all.
    """
    data, chain, inverse = standard_form(problem, cp.CLARABEL)
    q, dims = data["c"], data["dims"]
    P = data.get("P", sp.csc_array((0, q.size)))
    rows = sp.vstack([P, data["A"]], format="csr")
    size = abs(rows).max(axis=1).toarray().ravel()
    size[P.shape[0] + dims.zero + dims.nonneg :] = 1  # a curved cone's rows share one scale
    size[P.shape[0] :][np.isposinf(data["b"])] = np.inf  # no limit at all
    answer = run_clarabel(
        sp.eye_array(q.size),
        q / (abs(q).max() or 1),
        sp.diags_array(1 / np.where(size > 0, size, 1)) @ rows,
        np.zeros(size.size),
        [clarabel.ZeroConeT(P.shape[0]), *dims_to_solver_cones(dims)],
        None,
    )
    if answer.status != "solved" or not q @ answer.x < 0:
        return None
    far = SimpleNamespace(
        status="Solved", x=_FAR * answer.x, z=None, obj_val=0.0, iterations=0, solve_time=None
    )
    parts = chain.invert(far, inverse).primal_vars
    ray = {key: d.toarray() if sp.issparse(d) else np.asarray(d) for key, d in parts.items()}
    largest = max(abs(d).max(initial=0) for d in ray.values())
    if not largest > 0:
        return None
    return {key: np.where(abs(d) > _NOISE * largest, d / largest, 0) for key, d in ray.items()}

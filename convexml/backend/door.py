"""From a cvxpy problem to a solver and back."""

from dataclasses import dataclass, replace
from types import SimpleNamespace
from typing import Any, Literal

import clarabel
import cvxpy as cp
import numpy as np
import osqp
import scipy.sparse as sp
from cvxpy.reductions.solvers.conic_solvers.clarabel_conif import dims_to_solver_cones

from convexml.backend.balance import balance
from convexml.backend.conditioning import objective_unit, whitening
from convexml.backend.engines import Answer, Status, run_clarabel, run_osqp
from convexml.backend.qp import QP
from convexml.backend.refine import refine
from convexml.backend.standard import is_qp, standard_form

Form = Literal["best", "brief", "conic", "whitened"]

_BRIEF_STEPS = 80  # Newton steps that cost about as much as a whole run of Clarabel
_OVERRULES = 1e-9  # a point with this KKT error refutes a claim that there is no optimum


@dataclass(frozen=True)
class Outcome:
    """A solver's claim about a problem, and the iterations that it and refinement took."""

    status: Status
    iterations: int


def run(
    problem: cp.Problem, solver: str, max_iter: int | None = None, *, form: Form = "best"
) -> Outcome:
    """Solve a convex problem with "osqp" or "clarabel", in silence.

    A QP is scaled first and refined afterwards, whichever solver starts it. If the status is
    "solved", values and multipliers are left on the problem. If it is "infeasible", the multipliers
    are the solver's Farkas ray. If it is "failed", the problem is untouched.

    With `form="brief"`, the refinement of a large QP gives up once Clarabel would be the quicker.
    With `form="conic"` even a QP goes to Clarabel as a cone program, in its own units, and is not
    refined. "whitened" adds a change of basis, for data whose columns are nearly parallel.
    """
    quadratic = form in ("best", "brief") and is_qp(problem)
    with np.errstate(all="ignore"):  # overflow ends in a point that no certificate accepts
        data, chain, inverse = standard_form(problem, cp.OSQP if quadratic else cp.CLARABEL)
        if not isinstance(data, dict) or "dims" not in data:  # there are no variables
            problem.unpack(chain.invert(chain.solve_via_data(problem, data), inverse))
            return Outcome("solved" if problem.status == cp.OPTIMAL else "infeasible", 0)
        if quadratic:
            answer, result = _solve_qp(data, solver, max_iter, form)
        else:
            answer, result = _solve_conic(data, max_iter, form)
        if answer.status != "failed":
            problem.unpack(chain.invert(result, inverse))
    return Outcome(answer.status, answer.iterations)


def _solve_qp(
    data: dict[str, Any], solver: str, max_iter: int | None, form: Form
) -> tuple[Answer, Any]:
    """Return the refined answer, and the same in the form of OSQP's result, which cvxpy reads."""
    P, A = data["P"].tocoo(), sp.vstack([data["A"], data["F"]], format="csc").tocoo()
    A.eliminate_zeros()
    b = np.concatenate([data["b"], np.minimum(data["G"], 1e30)])  # OSQP's infinity
    original = QP(P, data["q"], A, b, data["n_eq"])
    qp, x_unit, y_unit = original.equilibrated()
    if solver == "osqp":
        answer = run_osqp(qp, max_iter)
    else:
        cones = [clarabel.ZeroConeT(qp.equalities), clarabel.NonnegativeConeT(data["n_ineq"])]
        answer = run_clarabel(qp.P, qp.q, qp.A, qp.b, cones, max_iter)

    solved = answer.status == "solved"
    # From a point that has diverged, refinement ends far out along a ray of optima.
    is_near = solved and not qp.is_worse_than_origin(answer.x, answer.y)
    x, y = (answer.x, answer.y) if is_near else (np.zeros_like(qp.q), np.zeros_like(b))
    is_brief = form == "brief" and qp.bordered
    point, steps = refine(qp, x, y, max_iter, patience=_BRIEF_STEPS if is_brief else None)
    if solved or point.error <= _OVERRULES:
        answer = Answer("solved", point.x, point.y, answer.iterations + steps)
    answer = replace(answer, x=answer.x * x_unit, y=answer.y * y_unit)

    status = {
        "solved": osqp.SolverStatus.OSQP_SOLVED,
        "infeasible": osqp.SolverStatus.OSQP_PRIMAL_INFEASIBLE,
        "unbounded": osqp.SolverStatus.OSQP_DUAL_INFEASIBLE,
    }.get(answer.status)
    info = SimpleNamespace(
        status_val=status, obj_val=original.value(answer.x), iter=answer.iterations, run_time=None
    )
    return answer, SimpleNamespace(x=answer.x, y=answer.y, prim_inf_cert=answer.y, info=info)


def _solve_conic(data: dict[str, Any], max_iter: int | None, form: Form) -> tuple[Answer, Any]:
    """Return Clarabel's answer, and the same in the form of its result, which cvxpy reads."""
    q = data["c"]
    P = data.get("P", sp.csc_array((q.size, q.size)))
    cones, A, b = dims_to_solver_cones(data["dims"]), data["A"], data["b"]
    rows, columns = (
        (np.ones(b.size), np.ones(q.size)) if form == "conic" else balance(P, q, A, b, data["dims"])
    )
    A, T = sp.diags_array(rows) @ A, sp.diags_array(columns)
    unit = objective_unit(T @ P @ T, T @ q)
    if form == "whitened":
        # Without a linear cost, the constraints alone decide how large x is.
        T = T @ whitening(A @ T, abs(P.diagonal()) * columns**2 / unit * q.any())
        unit = unit if q.any() else objective_unit(T.T @ P @ T, q)
    answer = run_clarabel(T.T @ P @ T / unit, T.T @ q / unit, A @ T, rows * b, cones, max_iter)
    answer = replace(answer, x=T @ answer.x, y=answer.y * rows * unit)
    status = {"solved": "Solved", "infeasible": "PrimalInfeasible", "unbounded": "DualInfeasible"}
    return answer, SimpleNamespace(
        status=status.get(answer.status),
        x=answer.x,
        z=answer.y,
        obj_val=answer.x @ (P @ answer.x / 2 + q),
        iterations=answer.iterations,
        solve_time=None,
    )

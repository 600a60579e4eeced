"""Quadratic programs with some 0/1 variables, by SCIP's branch and bound."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import cvxpy as cp
import numpy as np
from cvxpy.reductions.solvers.qp_solvers.osqp_qpif import OSQP

from convexml.arrays import Array

# Beside a larger coefficient, a 0/1 variable is 0 within tolerance and still frees its row.
_LARGEST_M = 1e4
_NODES_AT_A_TIME = 10  # progress is reported between these runs of the search
_SETTINGS = {
    "misc/catchctrlc": False,  # SCIP's own handler prints
    # SCIP retries a hard LP at a thousandth of this, and its LP solver prints if asked for less.
    "numerics/feastol": 1e-7,
    "constraints/nonlinear/tightenlpfeastol": False,
    # On columns of mixed scales, SCIP otherwise splits continuous variables without end.
    "constraints/nonlinear/assumeconvex": True,
    "presolving/donotaggr": True,
    "presolving/donotmultaggr": True,
    # With an M, the relaxation is weak, and cheap nodes beat clever ones several times over.
    "nlp/disable": True,
    "branching/pscost/priority": 100_000,
    "constraints/nonlinear/sepafreq": 1,  # the tangents of the squares are the only cuts kept
}


@dataclass(frozen=True)
class Search:
    """Where a search ended: no point beats `bound`. `found` says if values are on the problem."""

    bound: float
    nodes: int
    found: bool


class _Arrays(OSQP):  # type: ignore[misc]
    """Has cvxpy write a mixed-integer QP in OSQP's form. Its SCIP interface would write a cone."""

    MIP_CAPABLE = True

    def name(self) -> str:
        return "MIXED_INTEGER_QP"


def require_scip() -> Any:
    """Return the module `pyscipopt`, or raise an `ImportError` that says how to get it."""
    try:
        import pyscipopt
    except ImportError as error:
        raise ImportError(
            "A mixed-integer program needs the solver SCIP. Install it with `pip install "
            "pyscipopt`, or install convexml with its extra, `mip`."
        ) from error
    return pyscipopt


def branch_and_bound(
    problem: cp.Problem,
    cutoff: float,
    gap: float,
    nodes: float,
    seconds: float,
    report: Callable[[int, float], None],
) -> Search:
    """Look for a point below `cutoff`, in silence, and leave the best one on the problem.

    The objective is linear plus a sum of squares, with no constant term. Each inequality has one
    0/1 variable, which frees it when 1. The search stops at that relative gap or at either limit,
    and calls `report(nodes, gap)` as it goes.
    """
    data = problem.get_problem_data(_Arrays())[0]
    model, x = _written(require_scip(), data)
    model.setParams(_SETTINGS | {"limits/gap": gap, "limits/time": max(seconds, 0)})
    model.setObjlimit(cutoff)
    done = 0
    while True:
        model.setParam("limits/totalnodes", int(min(done + _NODES_AT_A_TIME, nodes)))
        _interruptibly(model)
        done, bound = model.getNTotalNodes(), min(model.getDualbound(), cutoff)
        report(done, 1 - max(bound, 0) / min(model.getPrimalbound(), cutoff))
        if model.getStatus() != "totalnodelimit" or done >= nodes:
            break
    found = model.getNSols() > 0
    if found:
        values = np.array([model.getBestSol()[each] for each in x])
        columns = data[cp.settings.PARAM_PROB].var_id_to_col
        for variable in problem.variables():
            variable.save_value(
                values[columns[variable.id] :][: variable.size].reshape(variable.shape)
            )
    return Search(bound, done, found)


def _interruptibly(model: Any) -> None:
    """Run SCIP in a thread, so that this one is free to take Ctrl-C and tell it to stop."""
    with ThreadPoolExecutor(1) as worker:
        try:
            worker.submit(model.optimizeNogil).result()
        except KeyboardInterrupt:
            model.interruptSolve()
            raise


def _written(scip: Any, data: dict[str, Any]) -> tuple[Any, list[Any]]:
    """Return SCIP's model of: minimize ½xᵀPx + qᵀx subject to Ax = b, Fx ≤ G, for a diagonal P."""
    model, is_binary = scip.Model(), np.zeros(data["n_var"], dtype=bool)
    model.hideOutput()
    model.setSeparating(scip.SCIP_PARAMSETTING.OFF)
    model.setHeuristics(scip.SCIP_PARAMSETTING.FAST)
    is_binary[data["bool_vars_idx"]] = True
    x = [
        model.addVar(vtype="B", obj=cost) if binary else model.addVar(lb=None, obj=cost)
        for binary, cost in zip(is_binary, data["q"], strict=True)
    ]

    def linear(row: Array) -> Any:
        return scip.quicksum(row[j] * x[j] for j in np.flatnonzero(row))

    for each, curvature in zip(x, data["P"].diagonal(), strict=True):
        if curvature:  # SCIP's objective is linear, and its tangents fit one square best
            model.addCons(curvature / 2 * each * each <= model.addVar(obj=1))
    for row, side in zip(data["A"].toarray(), data["b"], strict=True):
        model.addCons(linear(row) == side)
    for row, side in zip(data["F"].toarray(), data["G"], strict=True):
        if abs(row[is_binary]).max() <= _LARGEST_M:
            model.addCons(linear(row) <= side)
        # A row that one 0/1 variable frees is also stated as a rule, which no tolerance evades.
        (switch,) = np.flatnonzero(row * is_binary)
        model.addConsIndicator(linear(row * ~is_binary) <= side, x[switch], activeone=False)
    return model, x

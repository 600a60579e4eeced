"""Calls into OSQP and Clarabel: their settings, their statuses, and Ctrl-C."""

import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, Literal

import clarabel
import numpy as np
import osqp
import scipy.sparse as sp

from convexml.arrays import Array
from convexml.backend.qp import QP
from convexml.threads import locked

Status = Literal["solved", "infeasible", "unbounded", "failed"]

# OSQP swaps the process's SIGINT handler while it runs, so overlapping solves lose Python's.
_OSQP_LOCK = threading.RLock()
# OSQP only has to come near the active set. Past this, refinement gets there sooner than it would.
_OSQP_TOLERANCE = 1e-4
_OSQP_ITERATIONS = 1000
_OSQP_INFINITY = 1e30
_OSQP_BORDERED_ITERATIONS = 50  # where a Newton step costs only as much as five of these
# Multipliers of curved cones are only as accurate as the square root of the gap.
_CLARABEL_TOLERANCE = 1e-12
_CLARABEL_ITERATIONS = 200


@dataclass(frozen=True)
class Answer:
    """What a solver claims. Its y is a Farkas ray if "infeasible", its x a ray if "unbounded"."""

    status: Status
    x: Array
    y: Array
    iterations: int


def run_osqp(qp: QP, max_iter: int | None, start: tuple[Array, Array] | None = None) -> Answer:
    """Run OSQP without its polishing, which prints, and which refinement replaces."""
    failed = Answer("failed", np.zeros_like(qp.q), np.zeros_like(qp.b), 0)
    if not (np.where(qp.is_equality, abs(qp.b), -qp.b) < _OSQP_INFINITY).all():
        return failed  # OSQP would print that its bounds cross
    P, upper = qp.P, qp.P.row <= qp.P.col
    solver = osqp.OSQP(algebra="builtin")
    try:
        solver.setup(
            sp.csc_matrix((P.data[upper], (P.row[upper], P.col[upper])), P.shape),
            qp.q,
            sp.csc_matrix(qp.A),
            np.where(qp.is_equality, qp.b, -np.inf),
            qp.b,
            eps_abs=_OSQP_TOLERANCE,
            eps_rel=_OSQP_TOLERANCE,
            max_iter=max_iter or (_OSQP_BORDERED_ITERATIONS if qp.bordered else _OSQP_ITERATIONS),
            polishing=False,
            verbose=False,
        )
    except osqp.OSQPException:
        return failed
    if start is not None:
        solver.warm_start(*start)
    result = locked(_OSQP_LOCK, lambda: solver.solve(raise_error=False))
    status, iterations = result.info.status, result.info.iter
    if status == "interrupted":
        signal.raise_signal(signal.SIGINT)  # hand it to the main thread
        raise KeyboardInterrupt
    if "primal infeasible" in status:
        return Answer("infeasible", np.zeros_like(qp.q), result.prim_inf_cert.copy(), iterations)
    if "dual infeasible" in status:
        return Answer("unbounded", result.dual_inf_cert.copy(), np.zeros_like(qp.b), iterations)
    if "non convex" in status:
        return Answer("failed", np.zeros_like(qp.q), np.zeros_like(qp.b), iterations)
    return Answer("solved", result.x.copy(), result.y.copy(), iterations)


def run_clarabel(
    P: Any, q: Array, A: Any, b: Array, cones: list[Any], max_iter: int | None
) -> Answer:
    """Run Clarabel on: minimize ½xᵀPx + qᵀx subject to b − Ax in the cones.

    Clarabel does not watch for Ctrl-C, so it runs in a thread that this one can tell to stop.
    """
    settings = clarabel.DefaultSettings()
    settings.verbose = False
    settings.max_iter = max_iter or _CLARABEL_ITERATIONS
    settings.tol_gap_abs = settings.tol_gap_rel = settings.tol_feas = _CLARABEL_TOLERANCE
    solver = clarabel.DefaultSolver(sp.triu(P, format="csc"), q, A.tocsc(), b, cones, settings)
    stop = threading.Event()
    solver.set_termination_callback(lambda _: stop.is_set())
    with ThreadPoolExecutor(1) as worker:
        try:
            result = worker.submit(solver.solve).result()
        finally:
            stop.set()
    x, y, claim = np.array(result.x), np.array(result.z), str(result.status)
    status: Status = "solved" if np.isfinite(x).all() and np.isfinite(y).all() else "failed"
    if "Infeasible" in claim:
        status = "infeasible" if "Primal" in claim else "unbounded"
    return Answer(status, x, y, result.iterations)

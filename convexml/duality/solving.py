"""Solve any convex cvxpy problem, and believe only what can be verified."""

import warnings

import cvxpy as cp
from sklearn.exceptions import ConvergenceWarning

from convexml.certificate import Certificate
from convexml.duality.diagnosis import refute
from convexml.duality.kkt.check import Point, require_tolerance
from convexml.duality.problems import require_convex
from convexml.duality.routes import certified_run
from convexml.duality.state import State, borrowed
from convexml.errors import ConvexMLError

_SOLVERS_VIOLATION = 1e-9  # more than this, though within `tol`, may be a conflict seen from afar


def solve(problem: cp.Problem, tol: float = 1e-6) -> Certificate:
    """Solve a convex problem, leave its values and multipliers on it, and certify them.

    A quadratic program goes to OSQP and is refined to rounding level. Other cones go to Clarabel,
    as does a quadratic program whose first answer `check_kkt` rejects. No solver's status is
    taken on trust. The multiplier of an inactive constraint is exactly 0.

    Parameters
    ----------
    problem : cvxpy.Problem
    tol : float, default 1e-6
        The tolerance of `check_kkt`.

    Returns
    -------
    Certificate
        In the problem's own sense: `primal` of a maximization is the maximum.

    Raises
    ------
    InfeasibleError
        With the constraints that conflict, and a Farkas certificate.
    UnboundedError
        With a direction of endless improvement.
    ConvexMLError
        If the solvers return no point, and neither of those can be shown.
    ValueError
        If the problem is not convex. After any error the problem is as it was.

    Warns
    -----
    sklearn.exceptions.ConvergenceWarning
        If the best point found is not certified.

    Examples
    --------
    >>> import cvxpy as cp
    >>> import convexml as cm
    >>> x = cp.Variable(name="x")
    >>> cap, floor = (x <= 1).set_label("cap"), (x >= -5).set_label("floor")
    >>> certificate = cm.solve(cp.Problem(cp.Minimize((x - 3) ** 2), [cap, floor]))
    >>> certificate.optimal, certificate.primal, float(floor.dual_value)
    (True, 4.0, 0.0)
    """
    certificate, _, _ = attempt(problem, tol=tol)
    if not certificate.optimal:
        warnings.warn(
            f"The best point found is not certified optimal. {' '.join(certificate.notes)} "
            "Check that the optimum is attained, bring the data to like scales, or raise tol.",
            ConvergenceWarning,
            stacklevel=2,
        )
    return certificate


def attempt(
    problem: cp.Problem, *, tol: float, solver: str | None = None, max_iter: int | None = None
) -> tuple[Certificate, str, int]:
    """Do what `solve` does, but never warn; also return the solver's name and the iterations.

    `solver` is "osqp", "clarabel", or None for whichever certifies. `max_iter` limits each run.
    """
    require_tolerance(tol)
    require_convex(problem)
    with borrowed(problem):
        run = certified_run(problem, tol, solver, max_iter)
        answer = State(problem)
        found = run.certificate
        is_clean = found and found.optimal and found.primal_feasibility <= _SOLVERS_VIOLATION
        if not is_clean or Point(problem).dwarfs_a_limit(tol):
            refute(problem)
    if run.certificate is None or run.solver is None:
        raise ConvexMLError(
            "The solvers found no point, nor a proof that the problem is infeasible or unbounded. "
            "Check that the optimum is attained, and bring the data to like scales."
        )
    answer.restore()
    return run.certificate, run.solver, run.iterations

"""Try the solvers in turn, until the KKT check accepts an answer."""

from dataclasses import dataclass

import cvxpy as cp

from convexml import backend
from convexml.certificate import Certificate
from convexml.duality.kkt.check import Point
from convexml.duality.state import State


@dataclass(frozen=True)
class Run:
    """The best answer's certificate and solver, both None if there was no answer."""

    certificate: Certificate | None
    solver: str | None
    iterations: int


def certified_run(
    problem: cp.Problem, tol: float, solver: str | None = None, max_iter: int | None = None
) -> Run:
    """Leave the first certified answer on the problem, or else the nearest to being one."""
    answers, iterations = [], 0
    for name, form in _routes(problem, solver):
        outcome = backend.run(problem, name, max_iter, form=form)
        iterations += outcome.iterations
        if outcome.status == "solved":
            certificate = judge(problem, tol)
            if certificate.optimal:
                return Run(certificate, name, iterations)
            answers.append((certificate, name, State(problem)))
    if not answers:
        return Run(None, None, iterations)
    certificate, name, state = min(answers, key=lambda answer: shortfall(answer[0]))
    state.restore()
    return Run(certificate, name, iterations)


def shortfall(certificate: Certificate) -> float:
    """Return the least tolerance that the residuals would meet."""
    c = certificate
    return max(c.stationarity**2, c.primal_feasibility, c.dual_feasibility, c.complementarity)


def _routes(problem: cp.Problem, solver: str | None) -> list[tuple[str, backend.Form]]:
    routes: list[tuple[str, backend.Form]] = [("clarabel", "best"), ("clarabel", "whitened")]
    if backend.is_qp(problem):
        routes.insert(0, ("osqp", "best" if solver else "brief"))
    routes = [route for route in routes if solver in (None, route[0])]
    if not routes:
        raise ValueError(
            f"solver={solver!r} cannot solve this problem. "
            "OSQP takes only quadratic programs; 'clarabel' takes any."
        )
    return routes


def judge(problem: cp.Problem, tol: float) -> Certificate:
    """Certify a solver's answer, with exact zeros for inactive multipliers if they pass too."""
    point, as_solved = Point(problem), State(problem)
    has_changed = point.zero_inactive_multipliers()
    certificate = point.certificate(tol)
    if has_changed and not certificate.optimal:
        as_solved.restore()
        certificate = point.certificate(tol)
    # cvxpy's own value is NaN or infinite when rounding leaves a point just outside a domain.
    problem._value = certificate.primal
    problem._status = cp.OPTIMAL if certificate.optimal else cp.OPTIMAL_INACCURATE
    return certificate

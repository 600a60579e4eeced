"""Takes routes until the certificate accepts an answer."""

from dataclasses import dataclass

import numpy as np
from joblib import Parallel, delayed

from convexml.certificate import Certificate
from convexml.risk import Risk, Solution, grade
from convexml.solvers.existence import require_margin, require_overlap
from convexml.solvers.options import Options
from convexml.solvers.routes import choose, joint_route, route


@dataclass(frozen=True)
class Optimum:
    """The best point found, its certificate, and the route that found it."""

    solution: Solution
    certificate: Certificate
    route: str


def optimize(risks: list[Risk], options: Options, starts: list[Solution | None]) -> list[Optimum]:
    """Solve problems that differ only in y, such as the classes of a one-vs-all fit.

    Raises
    ------
    NotSeparableError, SeparationError
        If a problem has no optimum.
    """
    first, *others = choose(risks[0], options)
    jobs = [(first, risk, options, start) for risk, start in zip(risks, starts, strict=True)]
    if len(jobs) == 1:
        solutions = [_take(*jobs[0])]
    elif solve_all := joint_route(first):
        with np.errstate(all="ignore"):
            solutions = solve_all(risks, options, starts)
    else:
        solutions = Parallel(options.n_jobs, prefer="threads")(delayed(_take)(*job) for job in jobs)
    if len(jobs) > 1:
        risks[0].design.prepare(np.array([solution.w for solution in solutions]))
    # A limit on iterations would mean nothing if another route went on from there.
    fallbacks = others if options.max_iter is None else []
    return [
        _certified(risk, _graded(first, risk, options, solution), fallbacks, options)
        for risk, solution in zip(risks, solutions, strict=True)
    ]


def _take(name: str, risk: Risk, options: Options, start: Solution | None) -> Solution:
    try:
        with np.errstate(all="ignore"):  # overflow ends in a point that is not certified
            return route(name)(risk, options, start)
    except np.linalg.LinAlgError:
        return start or risk.origin()


def _graded(name: str, risk: Risk, options: Options, solution: Solution) -> Optimum:
    return Optimum(solution, grade(risk, solution, options.tol), name)


def _certified(risk: Risk, best: Optimum, fallbacks: list[str], options: Options) -> Optimum:
    with np.errstate(all="ignore"):
        require_overlap(risk, best.solution)
        if not best.certificate.optimal:
            require_margin(risk, best.solution)
    for name in fallbacks:
        if best.certificate.optimal:
            break
        other = _graded(name, risk, options, _take(name, risk, options, best.solution))
        best = min(best, other, key=lambda optimum: optimum.certificate.shortfall)
    return best

"""The 0/1 loss: search for the rows to give up, and fit a hard margin to the others.

Branch and bound works to a tolerance, so only two things are taken from it: its choice of rows, and
its lower bound. The point comes from an exact hard margin on those rows. Each search is stated in
units of the best value known, which sets both its M and what its tolerance can resolve; if it finds
a far better value, it is run again in the new units.
"""

import time
from dataclasses import replace

import cvxpy as cp
import numpy as np

from convexml import programs
from convexml.arrays import EPS, Array, dense
from convexml.backend.mixed import branch_and_bound, require_scip
from convexml.progress import progress
from convexml.risk import HARD, HINGE, Features, Risk, Solution
from convexml.solvers.bases import in_few_features
from convexml.solvers.declared import by_osqp
from convexml.solvers.options import Options

MAX_ROWS = 100
"""The most rows of positive weight. The search takes time exponential in the rows given up."""

SECONDS = 60.0
"""The time after which the search of one class ends uncertified, unless `max_iter` is set."""

_UNIT = 1e3  # the best value known, in a search's units: far above SCIP's absolute tolerances
_RESOLVED = 1e-2  # of that value: the least that a search in those units is trusted to bound
_NEARLY_ON = 1e-6  # a row this far inside the margin was meant to be on it
_CLEARANCE = 1e-11  # by which kept rows clear the margin, so that rounding never costs C


def require_searchable(rows: int, is_constrained: bool) -> None:
    """Raise `ValueError` for a 0/1-loss problem that is too large, or has no derived M."""
    if rows > MAX_ROWS:
        raise ValueError(
            f'loss="zero_one" is NP-hard and takes up to {MAX_ROWS} rows; X has {rows:,}. Use '
            'fewer rows, or its convex surrogate, loss="hinge".'
        )
    if is_constrained:
        raise ValueError(
            'loss="zero_one" takes no `constraints`: its program needs a bound on w and b, which '
            'rests on w = 0 being feasible. Use loss="hinge".'
        )


def solve(risk: Risk, options: Options, start: Solution | None) -> Solution:
    require_scip()
    return _clear_of_rounding(risk, in_few_features(risk, None, lambda r, _: _search(r, options)))


def _search(risk: Risk, options: Options) -> Solution:
    deadline = time.monotonic() + (SECONDS if options.max_iter is None else 1e9)
    best, nodes = _first_guess(risk), 0
    while True:
        ceiling = _value(risk, best)
        problem = _in_units_of(ceiling, risk, options)
        allowance = (options.max_iter or np.inf) - nodes
        with progress("branch and bound", options.verbose) as report:
            seconds = deadline - time.monotonic()
            search = branch_and_bound(problem, _UNIT, options.tol / 4, allowance, seconds, report)
        nodes += search.nodes
        if search.found:
            best = _better(risk, best, _hard_margin(risk, problem.var_dict["z"].value < 0.5))
        if _value(risk, best) >= _RESOLVED * ceiling:
            return replace(best, iterations=nodes, bound=search.bound * ceiling / _UNIT)


def _in_units_of(ceiling: float, risk: Risk, options: Options) -> cp.Problem:
    """Return the declared program on centred, orthogonal columns, with `ceiling` worth `_UNIT`."""
    X = dense(risk.features.X) * np.sqrt(ceiling / _UNIT)
    if risk.design.intercept:
        X = X - X.mean(axis=0)
    X = X @ np.linalg.svd(X, full_matrices=False)[2].T
    scales = np.hypot(np.sqrt((X * X).mean(axis=0)), _UNIT**-0.5)
    w = cp.multiply(1 / scales, cp.Variable(scales.size))
    b = cp.Variable() if risk.design.intercept else cp.Constant(0.0)
    costs = np.minimum(risk.c / ceiling, 2)  # no row that costs more than the ceiling is given up
    data = {"X": X, "y": risk.y, "C": _UNIT, "s": costs}
    return options.program(w=w, b=b, ceiling=_UNIT, **{k: cp.Constant(v) for k, v in data.items()})


def _first_guess(risk: Risk) -> Solution:
    """Return the best of the constant classifiers, and of those that the hinge suggests."""
    soft = Options(lambda s, **data: programs.soft_margin(C=risk.C, s=s, **data))
    hinge = by_osqp(replace(risk, loss=HINGE), soft, None)
    margins = risk.y * risk.scores(hinge.w, hinge.b)
    choices = [risk.y > 0, risk.y < 0] if risk.design.intercept else [margins == np.inf]
    choices += [margins > level for level in (0, 0.5, 1 - _NEARLY_ON)]
    return _better(risk, *(_hard_margin(risk, kept) for kept in choices))


def _hard_margin(risk: Risk, kept: Array) -> Solution:
    """Return the shortest w that keeps these rows' margins, with multipliers for every row."""
    y, design, u = risk.y[kept], risk.features, np.zeros(risk.y.size)
    if y.size == 0 or (design.intercept and y.min() == y.max()):
        return Solution(np.zeros(design.width), float(y[:1].sum()), u)
    rows = Features(design.X[kept], np.ones(y.size), design.intercept)
    hard = Options(lambda s, **data: programs.hard_margin(**data))
    solution = by_osqp(Risk(rows, y, HARD, risk.penalty), hard, None)
    if solution.u is not None:
        u[kept] = solution.u
    return _clear_of_rounding(risk, replace(solution, u=u))


def _clear_of_rounding(risk: Risk, solution: Solution) -> Solution:
    """Stretch the point until the rows that should keep the margin do so in floating point."""
    assert solution.u is not None
    margins = risk.y * risk.scores(solution.w, solution.b)
    least = margins[(solution.u != 0) | (margins > 1 - _NEARLY_ON)].min(initial=np.inf)
    if not (solution.w.any() and 0 < least < np.inf):
        return solution
    operator = risk.design.operator.matrix() if risk.has_kernel else risk.design.operator
    rounding = 4 * EPS * (abs(operator) @ abs(solution.w) + abs(solution.b)).max()
    t = max(1, (1 + _CLEARANCE + rounding) / least)
    return replace(solution, w=t * solution.w, b=t * solution.b, u=t * solution.u)


def _value(risk: Risk, solution: Solution) -> float:
    return risk.objective(solution.w, risk.scores(solution.w, solution.b))


def _better(risk: Risk, *solutions: Solution) -> Solution:
    return min(solutions, key=lambda solution: np.nan_to_num(_value(risk, solution), nan=np.inf))

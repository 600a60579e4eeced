"""The declared program, through cvxpy and OSQP or Clarabel: centre, scale, solve, refine, map back.

The hinge makes a QP, which is solved whole, in primal or dual form. A loss with a curvature is
solved as a sequence of small QPs, which for the squared loss is one.
"""

from dataclasses import replace

import cvxpy as cp
import numpy as np
import scipy.sparse as sp

from convexml import backend, programs
from convexml.arrays import Array, power_of_two
from convexml.risk import HARD, SQUARED, Kernelized, Risk, Solution, grade, quick_gap
from convexml.solvers import newton, normal
from convexml.solvers.bases import determined, in_few_features
from convexml.solvers.compressed import CompressedStep
from convexml.solvers.existence import require_margin
from convexml.solvers.margins import settled
from convexml.solvers.options import Options
from convexml.solvers.side_constraints import SideConstraints

MAX_ENTRIES = 4_000_000
"""The most entries of data in a program that is handed to OSQP or Clarabel."""


def by_osqp(risk: Risk, options: Options, start: Solution | None) -> Solution:
    return _solve(risk, replace(options, solver="osqp"), start)


def by_clarabel(risk: Risk, options: Options, start: Solution | None) -> Solution:
    return _solve(risk, replace(options, solver="clarabel"), start)


def require_few_entries(count: int, remedy: str) -> None:
    if count > MAX_ENTRIES:
        raise ValueError(
            f"OSQP and Clarabel are given programs with up to {MAX_ENTRIES:,} entries of data, and "
            f"this one would have {count:,}. {remedy}"
        )


def entries(risk: Risk) -> int:
    """Return the size of the data in the largest program that this route would solve."""
    m, n = risk.y.size, risk.design.width
    if risk.has_kernel:
        return m * m
    if risk.loss.curvature is None:
        return int(risk.features.X.size)
    if risk.is_rotation_invariant:
        return int(min(m, n)) ** 2
    return int(n * (n if risk.penalty.curvature else min(m, n)))


def _solve(risk: Risk, options: Options, start: Solution | None) -> Solution:
    remedy = 'Use solver="auto".' if risk.sides is None else "Use fewer rows or columns."
    require_few_entries(entries(risk), remedy)
    if risk.loss.curvature is not None:
        return in_few_features(risk, start, lambda risk, start: _sequence(risk, options, start))
    require_margin(risk, risk.origin())  # much quicker than watching a solver fail
    is_dual = options.form == "dual" or (options.form == "auto" and risk.has_kernel)
    if is_dual and risk.sides is None:
        return settled(risk, _dual(risk, options))
    if risk.has_kernel:
        return settled(risk, in_few_features(risk, None, lambda risk, _: _primal(risk, options)))
    return settled(risk, _primal(risk, options))


def _sequence(risk: Risk, options: Options, start: Solution | None) -> Solution:
    """Newton's method by QPs, refined where nothing but a linear system is left to solve."""
    if risk.sides is None and not risk.y.any():  # only exactly 0 is within a share of this optimum
        return risk.origin()
    has_cones = options.solver == "clarabel" and risk.loss is not SQUARED
    if has_cones and risk.penalty.lam > 0 and risk.features.X.size <= MAX_ENTRIES:
        start = _primal(risk, options)
    step = CompressedStep(risk, options.solver)
    if risk.is_smooth and risk.loss is SQUARED:
        solution = newton.minimize(risk, step, replace(options, max_iter=1), None)
        return normal.refined(risk, determined(risk, solution))
    if risk.sides is not None or options.max_iter is not None:
        return newton.minimize(risk, step, options, start)
    if not risk.is_smooth:
        return _refined_lasso(risk, options, newton.minimize(risk, step, options, start))

    def until_within_tol(point: Solution, f: Array, u: Array) -> tuple[Solution, float | None]:
        target, error = step(point, f, u)
        return target, None if quick_gap(risk, target) <= options.tol else error

    solution = newton.minimize(risk, until_within_tol, options, start)
    refined = newton.minimize(risk, newton.exact_step(risk), options, determined(risk, solution))
    return replace(refined, iterations=solution.iterations)


def _refined_lasso(risk: Risk, options: Options, solution: Solution) -> Solution:
    """A λ that is lost in the rounding of the QP's terms still decides between exact fits."""
    if grade(risk, solution, options.tol).optimal:
        return solution
    from convexml.solvers import lasso  # loads Numba

    return lasso.solve(risk, options, solution)


def _primal(risk: Risk, options: Options) -> Solution:
    """Solve the program with w = v/d, where d evens out the columns, and on centred rows."""
    X, mean = _centred(risk)
    spreads = np.sqrt(np.ravel((X * X).mean(axis=0)))
    least = spreads.max() * 1e-12 if risk.loss is HARD else risk.c.sum() ** -0.5
    w = cp.multiply(1 / power_of_two(np.hypot(spreads, least)), cp.Variable(mean.size))
    b = cp.Variable() if risk.design.intercept else cp.Constant(0.0)
    program = options.program(X=X, y=risk.y, w=w, b=b, s=risk.design.s)
    sides = SideConstraints(risk.sides, w, b - mean @ w)
    outcome = backend.run(sides.added_to(program), options.solver, options.max_iter)
    if outcome.status != "solved":
        return replace(risk.origin(), iterations=outcome.iterations)
    alpha = {each.label: each.dual_value for each in program.constraints}
    u = risk.y * _within_limits(risk, alpha["alpha"], alpha.get("mu")) if alpha else None
    intercept = float(b.value - mean @ w.value)
    return Solution(w.value, intercept, u, sides.multipliers(), outcome.iterations)


def _within_limits(risk: Risk, alpha: Array, mu: Array | None) -> Array:
    """α + μ = c, so a row with μ = 0 has α at its bound exactly."""
    return alpha if mu is None else np.where(mu == 0, risk.upper, np.minimum(alpha, risk.upper))


def _dual(risk: Risk, options: Options) -> Solution:
    assert options.dual is not None
    design, links = risk.design, []
    if isinstance(design, Kernelized):
        norm = programs.gram_norm(design.gram.centred())
    else:
        # Xᵀβ cancels when columns are large, so w is a variable and is solved for with α.
        X, w = _centred(risk)[0], cp.Variable(design.width)

        def norm(beta: cp.Expression) -> cp.Expression:
            links.append(X.T @ beta == w)
            return cp.sum_squares(w)

    program = options.dual(norm=norm, y=risk.y, intercept=design.intercept, s=design.s)
    problem = cp.Problem(program.objective, program.constraints + links)
    outcome = backend.run(problem, options.solver, options.max_iter)
    if outcome.status != "solved":
        return replace(risk.origin(), iterations=outcome.iterations)
    u = risk.y * np.clip(program.var_dict["alpha"].value, 0, risk.upper)
    return Solution(w.value if links else u, 0.0, u, iterations=outcome.iterations)


def _centred(risk: Risk) -> tuple[Array, Array]:
    """Return X less its mean, and that mean. Only dense X with an intercept is centred."""
    X = risk.features.X
    if sp.issparse(X) or not risk.design.intercept:
        return X, np.zeros(X.shape[1])
    mean = X.mean(axis=0)
    return X - mean, mean

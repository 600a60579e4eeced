"""The arrays that cvxpy hands a solver, with ways round the cases that it cannot compile."""

from operator import is_
from typing import Any

import cvxpy as cp
from cvxpy.atoms.affine.affine_atom import AffAtom
from cvxpy.atoms.atom import Atom
from cvxpy.transforms.partial_optimize import PartialProblem

# What cvxpy 1.10 raises from inside its reductions, on DCP problems that they do not foresee.
_FAILURES = (AttributeError, ValueError, TypeError, IndexError, NotImplementedError, cp.SolverError)


def is_qp(problem: cp.Problem) -> bool:
    """Tell whether OSQP can take the problem."""
    return bool(problem.is_qp())


def standard_form(problem: cp.Problem, solver: str) -> tuple[Any, Any, Any]:
    """Return the arrays that cvxpy would hand the solver, and the two records of the way back."""
    # Without DPP, cvxpy compiles parameters several times faster, and still reuses that work.
    settings = {"ignore_dpp": bool(problem.parameters()), "solver_opts": {}}
    try:
        data, chain, inverse = _plain(problem).get_problem_data(solver, **settings)
    except _FAILURES as error:
        raise ValueError(
            f"cvxpy cannot compile this problem for a solver ({error}). Write its rarer atoms and "
            "cones in another form; exact geo_mean and PowConeND must all have one length."
        ) from error
    return data, chain, inverse


def _plain(problem: cp.Problem) -> cp.Problem:
    """Rewrite the terms on which cvxpy 1.10 fails.

    A nonlinear atom of constants becomes its value, or OSQP would be refused the problem. A
    quadratic form's argument gets a variable if it holds a running sum, and `partial_optimize` is
    merged into the outer problem. Variables and constraints keep their ids, so a solution of the
    result unpacks into `problem`.
    """
    ties: list[cp.Constraint] = []

    def rewritten(node: Any) -> Any:
        if isinstance(node, PartialProblem):
            ties.extend(map(rewritten, node.args[0].constraints))
            return rewritten(node.args[0].objective.expr)
        is_nonlinear = isinstance(node, Atom) and not isinstance(node, AffAtom)
        if is_nonlinear and not node.variables() and not node.parameters():
            return cp.Constant(node.value)
        args = [rewritten(arg) for arg in node.args]
        if isinstance(node, cp.QuadForm) and cp.cumsum in args[0].atoms():
            z = cp.Variable(args[0].shape)
            ties.append(z == args[0])
            args[0] = z
        return node if all(map(is_, args, node.args, strict=True)) else node.copy(args)

    given = [problem.objective, *problem.constraints]
    parts = [rewritten(part) for part in given]
    return (
        problem
        if all(map(is_, parts, given, strict=True))
        else cp.Problem(parts[0], parts[1:] + ties)
    )

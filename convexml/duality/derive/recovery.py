"""From a solved dual back to the primal: each primal variable is its own equation's multiplier."""

from collections.abc import Iterable

import cvxpy as cp
import numpy as np

from convexml.arrays import Array
from convexml.backend import run
from convexml.duality.derive.elimination import Solved
from convexml.duality.derive.forms import ONE
from convexml.duality.derive.lagrangian import Equation, dual_objective, is_symmetric
from convexml.duality.derive.operations import inner
from convexml.duality.derive.program import Program
from convexml.duality.derive.writing import value_of, written
from convexml.duality.display.patterns import Identity, dense
from convexml.duality.problems import distinct


def recover(program: Program) -> dict[str, Array]:
    """Return the value of each primal variable, by name."""
    _require_solved(program.problem)
    implied = [(step.equation, _implied_multiplier(program, step)) for step in program.solved]
    known = [(equation, value) for equation, value in implied if value is not None]
    if len(known) < len(implied):
        # The multiplier of ‖u‖₁ ≤ s is one number, and has lost the vector that it stood for.
        program, known = Program(program.primal, simplify=False), []
        if run(program.problem, "clarabel").status != "solved":
            raise ValueError(
                "The dual's solution does not fix the primal variables, and the solver failed on "
                "the equations that would. Solve the primal itself, with convexml.solve."
            )
    known += [
        (equation, -sign * _multiplier(constraint))
        for equation, (sign, constraint) in zip(program.remaining, program.equalities, strict=True)
    ]
    return _by_name(program.primal.variables(), known)


def _require_solved(dual: cp.Problem) -> None:
    if dual.status in cp.settings.INF_OR_UNB:
        verdict = "infeasible" if "unbounded" in dual.status else "unbounded or infeasible"
        raise ValueError(
            f"The dual is {dual.status}, so the primal is {verdict}: it has no optimum."
        )
    unsolved = any(variable.value is None for variable in dual.variables())
    if unsolved or any(
        c.dual_variables[0].value is None for c in dual.constraints if c.variables()
    ):
        raise ValueError("The dual has not been solved. Call convexml.solve(dual.problem) first.")


def _multiplier(constraint: cp.Constraint) -> Array:
    """Return a constraint's multiplier; one between constants needs none."""
    if not constraint.variables():
        return np.zeros(constraint.shape)
    return np.reshape(constraint.dual_value, constraint.shape, order="F")


def _implied_multiplier(program: Program, step: Solved) -> Array | None:
    """Return the multiplier x that an eliminated equation c·u + rest = 0 would have had.

    The dual's own Lagrangian is stationary in u, so c·x is minus the gradient of its other terms.
    That gives w = u for ½‖w‖², and ξ as the multiplier of α ≤ C. Return None at a kink.
    """
    u, key, solved_part = step.variable, Identity(step.variable), program.parts[step.block]
    if step.is_weight or not solved_part.is_smooth:
        return None
    part = step.block.part({k: form for k, form in program.definitions.items() if k != key})
    offset = program.lagrangian.offset.where(lambda term: term.base == key)
    terms = [written(dual_objective(offset, [part]))]
    for constraint, solved in zip(part.constraints, solved_part.constraints, strict=True):
        sign = 1 if isinstance(constraint, cp.PSD) else -1
        terms.append(inner(cp.Constant(sign * _multiplier(solved)), constraint.expr))
    u.save_value(value_of(step.definition))
    with np.errstate(all="ignore"):
        gradients = [term.grad.get(u, np.zeros(u.size)) for term in terms]
    if any(gradient is None for gradient in gradients):
        return None
    gradient = sum(dense(g).reshape(u.shape, order="F") for g in gradients)
    ((term, number),) = step.equation.form.where(lambda term: term.base == key).terms.items()
    x = -gradient / value_of(ONE.with_factors(term.factors) * number)
    return np.asarray(x) if np.isfinite(x).all() else None


def _by_name(
    variables: list[cp.Variable], known: Iterable[tuple[Equation, Array]]
) -> dict[str, Array]:
    values = {x.id: np.zeros(x.shape) for x in variables}  # 0 suits entries that nothing involves
    for (x, _, entries), value in known:
        if x.id in values:
            value = (value + np.swapaxes(value, -2, -1)) / 2 if is_symmetric(x) else value
            values[x.id][... if entries is None else entries.key] = value + 0.0  # never −0
    return dict(zip(distinct(x.name() for x in variables), values.values(), strict=True))

"""The dual as a cvxpy problem, and the names of its variables."""

from collections import Counter
from collections.abc import Sequence
from itertools import chain, count
from typing import Any

import cvxpy as cp
import numpy as np

from convexml.duality.derive.elimination import eliminate
from convexml.duality.derive.entry import CAPITALS, SIGNED
from convexml.duality.derive.forms import ONE
from convexml.duality.derive.lagrangian import Lagrangian, dual_objective
from convexml.duality.derive.operations import broadcast, substituted
from convexml.duality.derive.writing import equality, written
from convexml.duality.display.notation import named_after
from convexml.duality.display.patterns import Identity, is_literal
from convexml.duality.problems import constraint_names


class DualProblem(cp.Problem):  # type: ignore[misc]
    """A cvxpy problem whose `value` survives rounding at the edge of an atom's domain.

    cvxpy evaluates the objective at the solver's point, where an α of −1e-12 makes entr(α)
    infinite. Duals often have their optimum at such an edge; the solver's own value is then right.
    """

    def unpack(self, solution: Any) -> None:
        with np.errstate(invalid="ignore", divide="ignore"):
            super().unpack(solution)
        if not np.isfinite(self.value):
            self._value = solution.opt_val


class Program:
    """The dual of a problem, with the record of how it was reached.

    Attributes
    ----------
    sense : int
        1 if the primal minimizes f. If it maximizes f, −1: the Lagrangian is that of −f.
    equations, solved, remaining
        All the stationarity equations; those solved for a variable; and the others.
    equalities
        For each remaining equation, its constraint and the sign with which that was written.
    parts
        Each block's cost and constraints, as they stand in `problem`.
    """

    def __init__(self, primal: cp.Problem, *, simplify: bool = True) -> None:
        self.primal = primal
        self.sense = 1 if isinstance(primal.objective, cp.Minimize) else -1
        self.lagrangian = lagrangian = Lagrangian()
        lagrangian.push(
            primal.objective.expr, broadcast(ONE * self.sense, primal.objective.expr.shape)
        )
        lagrangian.constrain(primal.constraints)
        equations = lagrangian.stationarity()

        steps = eliminate(lagrangian, equations) if simplify else [(e, None) for e in equations]
        self.equations = [equation for equation, _ in steps]
        self.solved = [solution for _, solution in steps if solution]
        self.remaining = [equation for equation, solution in steps if not solution]
        self.definitions = {Identity(s.variable): s.definition for s in self.solved}
        self._name_variables()

        self.equalities = [equality(equation.form) for equation in self.remaining]
        self.parts = {block: block.part(self.definitions) for block in lagrangian.blocks}
        value = dual_objective(
            substituted(lagrangian.offset, self.definitions), self.parts.values()
        )
        objective = cp.Maximize(written(value)) if self.sense > 0 else cp.Minimize(written(-value))
        constraints = [constraint for _, constraint in self.equalities]
        constraints += [c for part in self.parts.values() for c in part.constraints]
        self.problem = DualProblem(objective, [c for c in constraints if not _is_trivial(c)])
        named_after(self.problem, primal)

    def _name_variables(self) -> None:
        """Name multipliers by their labels. Other variables get a letter, those that stay first."""
        primal = self.primal
        labels = {
            id(constraint): name
            for constraint, name in zip(primal.constraints, constraint_names(primal), strict=True)
            if constraint.label
        }
        leaves = [*primal.variables(), *primal.parameters(), *primal.constants()]
        taken = {leaf.name() for leaf in leaves if not is_literal(leaf)} | set(labels.values())
        unnamed: list[tuple[cp.Variable, Sequence[str]]] = []
        for block in self.lagrangian.blocks:
            first, *others = block.variables
            if label := labels.pop(id(block.source), None):
                first._name = label
            else:
                unnamed.append((first, block.letters))
            unnamed += [(variable, SIGNED) for variable in others]
        unnamed = [
            (u, CAPITALS.get(series, series) if u.ndim > 1 else series) for u, series in unnamed
        ]
        unnamed.sort(key=lambda pair: Identity(pair[0]) in self.definitions)
        staying = Counter(series for u, series in unnamed if Identity(u) not in self.definitions)
        spare = {}
        for series in {series for _, series in unnamed}:
            free = [letter for letter in series if letter not in taken]
            numbered = map(f"{(free or series)[0]}{{}}".format, count(1))
            spare[series] = chain(free if staying[series] <= len(free) else [], numbered)
        for variable, series in unnamed:
            variable._name = next(name for name in spare[series] if name not in taken)
            taken.add(variable.name())


def _is_trivial(constraint: cp.Constraint) -> bool:
    """Tell whether a constraint holds between plain numbers, as 1 ≥ 0 does."""
    if constraint.variables() or constraint.parameters():
        return False
    return all(map(is_literal, constraint.constants())) and bool(constraint.value(tolerance=0))

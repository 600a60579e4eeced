"""`dualize`, and the `Dual` that it returns."""

from collections.abc import Callable

import cvxpy as cp

from convexml.arrays import Array
from convexml.duality.derive import steps
from convexml.duality.derive.forms import Form
from convexml.duality.derive.operations import substituted
from convexml.duality.derive.program import Program
from convexml.duality.derive.recovery import recover
from convexml.duality.derive.writing import written
from convexml.duality.display import Formula, show
from convexml.duality.display.atoms import function_name
from convexml.duality.display.formula import Page, Row
from convexml.duality.problems import constraint_names, require_convex


class Dual:
    """The Lagrange dual of a problem, with the steps that lead to it and the way back.

    Made by `dualize`. It prints as its problem does, and notebooks typeset it.

    Attributes
    ----------
    problem : cvxpy.Problem
        The dual, unsolved. It shares the primal's constants and parameters, and none of its
        variables. It maximizes if the primal minimizes, and the reverse, so their values agree.

    Examples
    --------
    >>> import cvxpy as cp
    >>> import convexml as cm
    >>> x = cp.Variable(name="x")
    >>> dual = cm.dualize(cp.Problem(cp.Minimize(x**2 / 2), [(x >= 3).set_label("mu")]))
    >>> dual.lagrangian
    L = 1/2 x² + mu (3 - x)
    >>> dual.conditions
    stationarity        x = mu    (x)
    primal feasibility  x ≥ 3     (mu)
    dual feasibility    mu ≥ 0
    complementarity     mu (3 - x) = 0
    >>> print(cm.solve(dual.problem).primal, dual.recover()["x"])
    4.5 3.0
    """

    def __init__(self, program: Program) -> None:
        self._program = program
        self.problem = program.problem

    def __repr__(self) -> str:
        return str(show(self.problem))

    def _repr_latex_(self) -> str:
        return show(self.problem)._repr_latex_()

    @property
    def latex(self) -> str:
        """The dual problem in LaTeX, without the delimiters of math mode."""
        return show(self.problem).latex

    @property
    def lagrangian(self) -> Formula:
        """f + Σ ⟨multiplier, left − right⟩ over `left <= right` and `left == right`.

        If the primal maximizes, the sum is subtracted.
        """
        return self._formula(steps.lagrangian)

    @property
    def conditions(self) -> Formula:
        """The KKT conditions: stationarity, primal and dual feasibility, and complementarity."""
        return self._formula(steps.conditions)

    @property
    def derivation(self) -> Formula:
        """The steps from the Lagrangian to the dual."""
        return self._formula(steps.derivation)

    @property
    def conic(self) -> tuple[str, ...]:
        """The atoms that have no closed-form conjugate here, and went through their conic form."""
        return tuple(dict.fromkeys(map(function_name, self._program.lagrangian.conic)))

    @property
    def multipliers(self) -> dict[str, cp.Expression]:
        """Each primal constraint's multiplier, in the variables of `problem`.

        The keys are labels, or `c0`, `c1`, … by position. An eliminated multiplier is an
        expression, such as C − α. A cone of several arguments gives that of its first.
        """
        program, primal = self._program, self._program.primal
        first = {id(block.source): block.variables[0] for block in program.lagrangian.blocks}
        return {
            name: written(substituted(Form.of(first[id(constraint)]), program.definitions))
            for name, constraint in zip(constraint_names(primal), primal.constraints, strict=True)
            if id(constraint) in first
        }

    def recover(self) -> dict[str, Array]:
        """Return an optimum of the primal, by variable name, once `problem` is solved.

        Each primal variable is the multiplier of its stationarity equation. Where that equation
        was eliminated, the gradient of a conjugate gives it, as in w = Xᵀ(y ∘ α). If that
        conjugate has no reliable gradient, the dual is solved once more with the equation kept.
        The primal problem is not changed.

        Raises
        ------
        ValueError
            If `problem` is unsolved, infeasible or unbounded.
        """
        return recover(self._program)

    def _formula(self, rows: Callable[[Program, Page], list[Row]]) -> Formula:
        page = Page(self.problem)
        return page.formula(rows(self._program, page))


def dualize(problem: cp.Problem) -> Dual:
    """Derive the Lagrange dual of a convex problem, in the form that a textbook gives.

    Each constraint gets one multiplier, named by its label. Each nonlinear term s·f(z) is
    replaced by max over u of ⟨u, z⟩ − s·f*(u/s). The Lagrangian is then linear in the primal
    variables, and its stationarity equations eliminate slack multipliers and gradients.

    Parameters
    ----------
    problem : cvxpy.Problem
        A continuous, real problem that follows the DCP rules. It is not changed. Names of
        constants and parameters are kept.

    Returns
    -------
    Dual
        Its `.problem` has the primal's optimal value whenever strong duality holds, as it does if
        some feasible point meets the nonlinear inequalities strictly.

    Raises
    ------
    ValueError
        If the problem is not convex, is integer or complex, or lacks data. It names the term.

    Examples
    --------
    >>> import cvxpy as cp
    >>> import numpy as np
    >>> import convexml as cm
    >>> X, y = cp.Constant(np.eye(2), name="X"), cp.Constant([-1, 1], name="y")
    >>> w, b, xi = cp.Variable(2, name="w"), cp.Variable(name="b"), cp.Variable(2, name="xi")
    >>> cost = cp.sum_squares(w) / 2 + cp.Constant(10, name="C") * cp.sum(xi)
    >>> margin = (cp.multiply(y, X @ w + b) >= 1 - xi).set_label("alpha")
    >>> cm.dualize(cp.Problem(cp.Minimize(cost), [margin, xi >= 0]))
    maximize    sum(alpha) - 1/2 ‖Xᵀ(y ∘ alpha)‖²
    subject to  yᵀalpha = 0
                0 ≤ alpha ≤ C
    """
    require_convex(problem)
    return Dual(Program(problem))

"""Give each nonlinear atom's value a variable of its own, so that all that remains is affine."""

from collections.abc import Callable, Sequence
from typing import Any

import cvxpy as cp
import numpy as np
import scipy.sparse as sp
from cvxpy.atoms.affine.affine_atom import AffAtom
from cvxpy.cvxcore.python.canonInterface import get_problem_matrix
from cvxpy.lin_ops.lin_op import CONSTANT_ID
from cvxpy.reductions.dcp2cone.dcp2cone import Dcp2Cone
from cvxpy.transforms import indicator
from cvxpy.utilities.solver_context import SolverInfo

from convexml.arrays import Array
from convexml.duality.kkt.atoms import local_form
from convexml.duality.kkt.cones import ENTRYWISE, cones_of, members, numbered
from convexml.duality.kkt.links import Block, Lifted, Pieces, Smooth
from convexml.duality.kkt.values import Values
from convexml.duality.problems import attribute_constraints, constraint_names, variable_names

_CONES = SolverInfo(cp.CLARABEL, frozenset({cp.Zero, cp.NonNeg, cp.SOC, cp.ExpCone, cp.PSD}))


def lift(problem: cp.Problem) -> Lifted:
    """Return the problem, as a minimization, at the values that are on its variables."""
    lifter = Lifter(variable_names(problem))
    cost = problem.objective.expr
    lifter.minimize(-cost if isinstance(problem.objective, cp.Maximize) else cost)
    for label, constraint in zip(constraint_names(problem), problem.constraints, strict=True):
        lifter.require(constraint, label, has_multiplier=True)
    return lifter.finish()


class Lifter:
    """Collects the columns, rows and links of a `Lifted`. The rules in `atoms` write to it."""

    def __init__(self, names: dict[int, str]) -> None:
        self.value = Values()
        self._names = names
        self._columns: list[tuple[cp.Variable, Array, str]] = []
        self._rows: list[cp.Expression] = [cp.Constant(0)]  # the objective's place
        self._height, self._width, self._nesting, self._depth = 1, 0, 0, 0
        self._lifted: dict[int, tuple[cp.Expression, cp.Expression]] = {}
        self._variables: dict[int, cp.Variable] = {}
        self._smooth: list[Smooth] = []
        self._pieces: list[Array] = [np.zeros((5, 0))]
        self._blocks: list[Block] = []

    def minimize(self, cost: cp.Expression) -> None:
        self._rows[0] = self.affine(cost)

    def affine(self, node: cp.Expression) -> cp.Expression:
        """Return `node` as an affine expression in the columns."""
        if id(node) not in self._lifted:
            self._lifted[id(node)] = node, self._rewrite(node)
        return self._lifted[id(node)][1]

    def column(self, value: Array, kind: str = "atom") -> tuple[cp.Variable, Array]:
        """Return a new variable that stands for `value`, and the column number of each entry."""
        variable = cp.Variable(np.shape(value))
        self._columns.append((variable, value, kind))
        self._width += variable.size
        return variable, numbered(self._width - variable.size, [variable.shape])[0]

    def rows(self, expression: cp.Expression) -> Array:
        """Append an expression in the columns to the rows, and return each entry's row number."""
        self._rows.append(expression)
        self._height += expression.size
        return numbered(self._height - expression.size, [expression.shape])[0]

    def smooth(
        self,
        function: Callable[..., Array],
        args: Sequence[tuple[cp.Expression, Array]],
        slopes: Sequence[Any],
        roots: Sequence[Any],
        hessian: Any = None,
    ) -> cp.Expression:
        """Link a new variable to `function` of the (expression in the columns, value) pairs."""
        variable, out = self.column(function(*(value for _, value in args)))
        shape = np.broadcast_shapes(*(value.shape for _, value in args))
        rows = [self.rows(arg) for arg, _ in args]
        flat = [[np.broadcast_to(a, shape).ravel() for a in part] for part in (rows, slopes, roots)]
        out = np.broadcast_to(out, shape).ravel()
        self._smooth.append(Smooth(out, flat[0], flat[1], flat[2], function, hessian))
        return variable

    def extreme(
        self, value: Array, pieces: Sequence[tuple[cp.Expression, Array, Sequence[int]]], side: int
    ) -> cp.Expression:
        """Link a new variable to the greatest (side = 1) or the least (−1) of some pieces.

        A piece is an expression in the columns, its value, and the signs with which it is taken.
        It broadcasts against `value`.
        """
        variable, out = self.column(value)
        for expression, z, signs in pieces:
            rows = self.rows(expression)
            for sign in signs:
                table = np.broadcast_arrays(out, rows, sign, side, side * (value - sign * z))
                self._pieces.append(np.reshape(table, (5, -1)))
        return variable

    def require(
        self, constraint: cp.Constraint, label: str | None, *, has_multiplier: bool = False
    ) -> None:
        """Add a constraint on the original expressions."""
        if any(arg.size == 0 for arg in constraint.args[:1]) or constraint.size == 0:
            return
        rows = [self.rows(self.affine(member)) for member in members(constraint)]
        sides: Array | float = 0.0
        if isinstance(constraint, ENTRYWISE) and len(constraint.args) == 2:
            left, right = (abs(self.value(side)) for side in constraint.args)
            sides = np.broadcast_to(np.fmin(left, right), constraint.shape).ravel()
        cones = cones_of(constraint, rows)
        self._blocks.append(Block(constraint, label, has_multiplier, rows, cones, sides))

    def finish(self) -> Lifted:
        A, c = self._coefficients()
        sizes = [variable.size for variable, _, _ in self._columns]
        kinds = np.repeat(np.array([kind for _, _, kind in self._columns], dtype=str), sizes)
        out, rows, sign, side, slack = np.hstack(self._pieces)
        return Lifted(
            A,
            c,
            v=np.concatenate([[], *(np.ravel(value, "F") for _, value, _ in self._columns)]),
            is_variable=kinds == "variable",
            is_auxiliary=kinds == "auxiliary",
            row_group=np.repeat(np.arange(len(self._rows)), [row.size for row in self._rows]),
            column_group=np.repeat(np.arange(len(sizes)), sizes),
            smooth=self._smooth,
            pieces=Pieces(out.astype(int), rows.astype(int), sign, side, slack),
            blocks=self._blocks,
            depth=self._depth,
        )

    def _rewrite(self, node: cp.Expression) -> cp.Expression:
        if isinstance(node, cp.Variable):
            return self._variable(node)
        if isinstance(node, cp.Constant):
            return node
        if node.is_constant():
            return cp.Constant(self.value.stored(node))
        if isinstance(node, AffAtom) and not isinstance(node, cp.cumsum):  # which has no matrix
            return node.copy([self.affine(arg) for arg in node.args])
        self._nesting += 1
        self._depth = max(self._depth, self._nesting)
        form = local_form(self, node)
        form = self._conic(node) if form is None else form
        self._nesting -= 1
        return form if form.shape == node.shape else cp.reshape(form, node.shape, order="F")

    def _variable(self, variable: cp.Variable) -> cp.Expression:
        if variable.id not in self._variables:
            name = self._names.get(variable.id)
            kind = "auxiliary" if name is None else "variable"
            self._variables[variable.id] = self.column(self.value(variable), kind)[0]
            for constraint in attribute_constraints(variable):
                self.require(constraint, name and f"attributes of {name}")
        return self._variables[variable.id]

    def _conic(self, node: cp.Expression) -> cp.Expression:
        """Bound a new variable by the conic form that cvxpy gives a solver for this subtree."""
        form, constraints = Dcp2Cone(solver_context=_CONES).canonicalize_tree(node, False)
        value = self.value(node)
        stand_in = cp.Variable(node.shape)
        self._variables[stand_in.id] = self.column(value)[0]
        bounds = [form <= stand_in] * node.is_convex() + [form >= stand_in] * node.is_concave()
        for constraint in constraints + bounds:
            self.require(constraint, None)
        domain = node.args if isinstance(node, indicator) else node.domain
        for constraint in (limit for limit in domain if limit.is_dcp()):  # |z| ≥ 0 needs no check
            self.require(constraint, f"domain of {type(node).__name__.removesuffix('Approx')}")
        return self._variables[stand_in.id]

    def _coefficients(self) -> tuple[Any, Array]:
        """Return the sparse A and the vector c for which the rows are Av + c."""
        starts = np.cumsum([0, *(variable.size for variable, _, _ in self._columns)])
        tensor = get_problem_matrix(
            [row.canonical_form[0] for row in self._rows if row.size],
            self._width,
            {v.id: int(start) for (v, _, _), start in zip(self._columns, starts, strict=False)},
            {CONSTANT_ID: 1},
            {CONSTANT_ID: 0},
            self._height,
            cp.COO_CANON_BACKEND,
        ).tocoo()
        column, row = np.divmod(tensor.row, self._height)
        is_constant = column == self._width
        c = np.bincount(row[is_constant], tensor.data[is_constant], self._height).astype(float)
        # A row with an infinite limit holds everywhere, like 0 ≥ 0.
        keep = ~is_constant & ~np.isposinf(c)[row] & (tensor.data != 0)
        A = sp.csr_array(
            (tensor.data[keep], (row[keep], column[keep])), (self._height, self._width), dtype=float
        )
        return A, np.where(np.isposinf(c), 0, c)

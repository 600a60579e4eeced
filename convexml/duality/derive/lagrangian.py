"""The Lagrangian, made linear in the primal variables by one recursion over the problem's trees.

`push(e, u)` adds ⟨u, e⟩. A linear atom passes its adjoint of u to its arguments. Any other atom is
the maximum of functions that are linear in its argument, over a new dual variable. What is left is

    offset − Σ h(u, s) + Σ ⟨coefficient of x, x⟩,

whose infimum over x is finite only where every coefficient is 0. Those are the stationarity
equations, and the rest is the dual objective.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import cvxpy as cp
import numpy as np
from cvxpy.atoms.affine.affine_atom import AffAtom
from cvxpy.atoms.affine.hstack import Hstack
from cvxpy.atoms.affine.vstack import Vstack
from cvxpy.constraints import PSD, Equality
from cvxpy.transforms.indicator import indicator
from cvxpy.transforms.partial_optimize import PartialProblem

from convexml.duality.derive.adjoints import adjoint, spread
from convexml.duality.derive.cones import Pricing, pricing
from convexml.duality.derive.conic import as_conjugate, conic_form
from convexml.duality.derive.conjugates import entry_for
from convexml.duality.derive.entry import SIGNED, Entry, Part, times
from convexml.duality.derive.forms import ONE, ZERO, Form
from convexml.duality.derive.operations import (
    Definitions,
    Entries,
    broadcast,
    reshaped,
    scaled,
    substituted,
    symmetrized,
    total,
)
from convexml.duality.derive.rewrites import rewritten
from convexml.duality.derive.writing import equality, is_positive, value_of, written
from convexml.duality.display.patterns import Identity
from convexml.duality.problems import attribute_constraints


@dataclass(eq=False)
class Block:
    """The dual variables that one constraint or one atom brings.

    Attributes
    ----------
    source : constraint or atom
    variables, letters
        The variables, and what such variables are usually called.
    shares
        The pairs (z, u) for which the block adds ⟨u, z⟩ to the Lagrangian.
    h : function of the variables and the weight
        Their cost and their domain.
    weight
        What multiplies an atom.
    slope
        The value of an atom's variable in terms of the primal ones, if the atom is differentiable.
    """

    source: cp.Constraint | cp.Expression
    variables: list[cp.Variable]
    letters: Sequence[str]
    shares: list[tuple[cp.Expression, Form]]
    h: Callable[[Sequence[Form], Form], Part]
    weight: Form = ZERO
    slope: Callable[[], Form] | None = None

    @property
    def is_atom(self) -> bool:
        return not isinstance(self.source, cp.Constraint)

    def part(self, definitions: Definitions) -> Part:
        """Return the block's cost and domain, with eliminated variables replaced."""
        duals = [substituted(Form.of(variable), definitions) for variable in self.variables]
        return self.h(duals, substituted(self.weight, definitions))


class Equation(NamedTuple):
    """The coefficient of a primal variable, or of some of its entries, which must be 0."""

    variable: cp.Variable
    form: Form
    entries: Entries | None = None


class Lagrangian:
    """Collects the terms of a Lagrangian. See the module's docstring."""

    def __init__(self) -> None:
        self.blocks: list[Block] = []
        self.conic: list[cp.Expression] = []
        self._offset: list[Form] = []
        self._implied: set[tuple[Identity, str | None]] = set()
        self._coefficients: dict[Identity, list[Form]] = defaultdict(list)

    @property
    def offset(self) -> Form:
        """The terms that are linear in the dual variables and free of the primal ones."""
        return Form.sum((), self._offset)

    def push(self, node: cp.Expression, weight: Form) -> None:
        """Add ⟨weight, node⟩."""
        if not node.size:
            return
        if isinstance(node, cp.Variable):
            self._coefficients[Identity(node)].append(weight)
        elif isinstance(node, indicator):
            self.constrain(node.args)
        elif isinstance(node, PartialProblem):
            self.push(node.args[0].objective.expr, weight)
            self.constrain(node.args[0].constraints)
        elif node.is_constant() and not node.variables() and not _is_block(node):
            self._offset.append(total(scaled(weight, node)))
        elif isinstance(node, AffAtom):
            for argument, share in adjoint(node, weight):
                self.push(argument, share)
        elif (simpler := rewritten(node)) is not None:
            self.push(simpler, reshaped(weight, simpler.shape))
        else:
            s = weight if node.is_atom_convex() else -weight
            entry = entry_for(node, s)
            if entry is not None and entry.domain is None and _vanishes(s):
                self.push(entry.argument(node), Form(entry.argument(node).shape))
            elif entry is not None:
                self._implied.add((Identity(entry.argument(node)), entry.domain))
                self._add(_from_table(node, entry, weight))
            else:
                self._add(self._conic(node, weight))

    def constrain(self, constraints: Iterable[cp.Constraint]) -> None:
        """Add each constraint, times a new multiplier."""
        for constraint in constraints:
            priced = pricing(constraint)
            if all(term.size for term in priced.terms):
                self._add(_from_constraint(constraint, priced))

    def stationarity(self) -> list[Equation]:
        """Add the constraints that the variables' attributes impose, and return the equations."""
        variables = [key.node for key in self._coefficients]
        for x in variables:
            # Symmetry needs no multiplier: only the symmetric part of the coefficient must vanish.
            # Nor does an attribute that an atom implies, as log_det(X) does X ⪰ 0.
            given = (k for k, v in x.attributes.items() if v is not None and v is not False)
            declared = {(Identity(x), name) for name in given}
            if not declared <= self._implied:
                implied = attribute_constraints(x)
                self.constrain(c for c in implied if type(c) is not Equality or c.args[0] is not x)
        forms = (Form.sum(x.shape, self._coefficients[Identity(x)]) for x in variables)
        return [
            Equation(x, symmetrized(form) if is_symmetric(x) else form)
            for x, form in zip(variables, forms, strict=True)
        ]

    def _add(self, block: Block) -> None:
        self.blocks.append(block)
        for argument, share in block.shares:
            self.push(argument, share)

    def _conic(self, node: cp.Expression, weight: Form) -> Block:
        self.conic.append(node)
        number, form = len(self.conic), conic_form(node)

        def h(duals: Sequence[Form], weight: Form) -> Part:
            """−h(u) is the least value of ⟨weight, f(z)⟩ − ⟨u, z⟩, and so the value of its dual."""
            inner = Lagrangian()
            inner.push(form.value, reshaped(weight, form.value.shape))
            for point, u in zip(form.points, duals, strict=True):
                inner.push(point, -u)
            inner.constrain(form.cones)
            equations = [equality(equation.form)[1] for equation in inner.stationarity()]
            parts = [block.part({}) for block in inner.blocks]
            constraints = equations + [c for part in parts for c in part.constraints]
            cost = -dual_objective(inner.offset, parts)
            return as_conjugate(Part(cost, constraints), form, duals, weight, number)

        arguments = [arg for arg in node.args if not arg.is_constant()]
        duals = [cp.Variable(argument.shape) for argument in arguments]
        shares = list(zip(arguments, map(Form.of, duals), strict=True))
        return Block(node, duals, SIGNED, shares, h, weight)


def dual_objective(offset: Form, parts: Iterable[Part]) -> Form:
    """Return the offset less every cost."""
    return Form.sum((), [offset, *(-total(part.cost) for part in parts)])


def is_symmetric(variable: cp.Variable) -> bool:
    """Tell whether a variable is declared to be a symmetric matrix."""
    return any(variable.attributes[name] for name in ("symmetric", "PSD", "NSD"))


def _is_block(node: cp.Expression) -> bool:
    """Tell whether a node is part of a `bmat`, whose constants read best one at a time."""
    is_entry = isinstance(node, cp.reshape) and node.size == 1
    return is_entry or (isinstance(node, Hstack | Vstack) and node.ndim == 2)


def _vanishes(s: Form) -> bool:
    """Tell whether a weight is 0, whatever values the parameters take."""
    return s.is_constant and not written(s).parameters() and not np.any(value_of(s))


def _from_constraint(constraint: cp.Constraint, priced: Pricing) -> Block:
    symmetric = isinstance(constraint, PSD)
    duals = [cp.Variable(term.shape, symmetric=symmetric) for term in priced.terms]
    shares = [(z, Form.of(u) * priced.sign) for z, u in zip(priced.terms, duals, strict=True)]
    return Block(constraint, duals, priced.letters, shares, lambda u, _: priced.domain(u))


def _from_table(node: cp.Expression, entry: Entry, weight: Form) -> Block:
    sign = 1 if node.is_atom_convex() else -1
    z, s = entry.argument(node), weight * sign
    dual = cp.Variable(z.shape, symmetric=entry.is_symmetric)
    is_outside = entry.is_outside or (entry.divides and s.is_constant and not is_positive(s))
    # Of the weight ½·s, the ½ stays inside, so that u is the residual rather than twice that.
    size = abs(s.terms[s.lead]) if len(s.terms) == 1 and not entry.is_outside else 1.0
    inside, outside = broadcast(ONE * size, s.shape), s * (1 / size)

    def h(duals: Sequence[Form], weight: Form) -> Part:
        if not is_outside:
            return entry.h(node, duals[0], weight * sign)
        part = entry.h(node, duals[0], inside)
        factor = spread(node, outside) if part.cost.shape else outside
        return part._replace(cost=times(part.cost, factor)) if part.cost.terms else part

    def slope() -> Form:
        assert entry.slope is not None
        return times(entry.slope(z), spread(node, inside if is_outside else s))

    share = entry.pull(Form.of(dual))
    share = times(share, spread(node, outside)) if is_outside else share
    return Block(node, [dual], entry.letters, [(z, share)], h, weight, entry.slope and slope)

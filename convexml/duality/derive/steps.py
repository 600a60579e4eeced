"""The argument from primal to dual, as rows of a formula."""

from collections.abc import Iterator
from typing import Any

import cvxpy as cp
from cvxpy.constraints import Equality, Inequality, NonNeg, NonPos, Zero

from convexml.duality.derive.entry import times
from convexml.duality.derive.forms import ZERO, Form
from convexml.duality.derive.lagrangian import Block, dual_objective
from convexml.duality.derive.operations import inner, substituted, total
from convexml.duality.derive.program import Program
from convexml.duality.derive.writing import equal, equality, written
from convexml.duality.display import constraints
from convexml.duality.display.formula import Page, Row, headed
from convexml.duality.display.notation import Notation, written_as
from convexml.duality.display.patterns import Identity
from convexml.duality.display.typeset import Binding, fill, listed


def lagrangian(program: Program, page: Page) -> list[Row]:
    """Print the objective plus each constraint times its multiplier; minus, for a maximization."""
    terms = [_pairing(block) * program.sense for block in _multipliers(program)]
    signed = [written(term) for group in terms for term in group]
    whole = cp.AddExpression([program.primal.objective.expr, *signed])
    return page.block("", [Notation("L = #1", r"\mathcal{L} = #1", (whole,))])


def conditions(program: Program, page: Page) -> list[Row]:
    """Print the four KKT conditions."""
    blocks = _multipliers(program)
    domains = [c for block in blocks for c in block.part({}).constraints]
    slack = [block for block in blocks if not isinstance(block.source, Equality | Zero)]
    return [
        *_stationarity(program, page),
        *page.block("with", map(_link, _named_atoms(program))),
        *page.block("primal feasibility", [block.source for block in blocks]),
        *page.block("dual feasibility", domains),
        *page.block("complementarity", map(_complementarity, slack)),
    ]


def derivation(program: Program, page: Page) -> list[Row]:
    """Print the Lagrangian, the conjugates, stationarity, the eliminations and the dual."""
    inlined = _slopes(program)
    eliminated = [s for s in program.solved if Identity(s.variable) not in inlined]
    return [
        *headed("Lagrangian", [row[1:] for row in lagrangian(program, page)]),
        *page.block("conjugates", [_conjugate(page, block) for block in _named_atoms(program)]),
        *_stationarity(program, page),
        *page.block("eliminate", [equal(s.variable, written(s.definition)) for s in eliminated]),
        *page.program(program.problem),
    ]


def _multipliers(program: Program) -> list[Block]:
    return [block for block in program.lagrangian.blocks if not block.is_atom]


def _slopes(program: Program) -> dict[Identity, Form]:
    """Return the gradients that print in place of their variables, as w does for ½‖w‖²."""
    steps = (s for s in program.solved if s.block.slope is not None)
    return {Identity(s.variable): s.block.slope() for s in steps if s.block.slope}


def _named_atoms(program: Program) -> Iterator[Block]:
    inlined = _slopes(program)
    atoms = (block for block in program.lagrangian.blocks if block.is_atom)
    return (block for block in atoms if Identity(block.variables[0]) not in inlined)


def _stationarity(program: Program, page: Page) -> list[Row]:
    slopes = _slopes(program)
    lines = [
        (page.write(equality(substituted(form, slopes))[1]), fill("(#1)", "(#1)", page.write(x)))
        for x, form, _ in program.equations
    ]
    return headed("stationarity", lines)


def _pairing(block: Block) -> Form:
    """Return the block's terms ⟨u, z⟩, each taken whole."""
    signs = [-1 if u.is_negative else 1 for _, u in block.shares]
    pairs = zip(block.shares, signs, strict=True)
    return Form.sum((), (Form.of(inner(written(u * k), z)) * k for (z, u), k in pairs))


def _complementarity(block: Block) -> cp.Constraint:
    if isinstance(block.source, Inequality | NonNeg | NonPos):
        return cp.multiply(block.variables[0], block.shares[0][0]) == 0
    return written(-_pairing(block)) == 0


def _link(block: Block) -> Any:
    """Say that an atom's variable is its gradient, or one of its subgradients."""
    if block.slope is not None:
        return equal(block.variables[0], written(block.slope()))
    partial = Notation("∂#1", r"\partial #1", (block.source,), Binding.POWER)
    subgradients = Form.of(written_as(cp.Variable(block.source.shape), partial))
    parts = block.variables, written(times(subgradients, block.weight))
    return Notation("#1 ∈ #2", r"#1 \in #2", parts)


def _conjugate(page: Page, block: Block) -> Notation:
    """Write an atom as the maximum of functions that are linear in its argument."""
    part = block.part({})
    term = written(total(times(Form.of(block.source), block.weight)))
    linear = written(_pairing(block) + dual_objective(ZERO, [part]))
    parts = term, block.variables, linear
    maximum = Notation("#1 = max over #2 of #3", r"#1 = \max_{#2}\ #3", parts)
    if not part.constraints:
        return maximum
    domain = listed(line for line, _ in constraints.lines(page.write, part.constraints))
    return Notation("#1, for #2", r"#1,\ \text{for}\ #2", (maximum, domain))

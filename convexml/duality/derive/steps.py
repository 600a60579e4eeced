"""The argument from primal to dual, as rows of a formula."""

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
from convexml.duality.display.patterns import Identity, is_square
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
    solved = {step.block for step in program.solved}
    inlined = [
        block
        for block in _atoms(program, [])
        if block.slope and (block in solved or isinstance(block.shares[0][0], cp.Variable))
    ]
    return [
        *_stationarity(program, page, inlined),
        *page.block("with", map(_link, _atoms(program, inlined))),
        *page.block("primal feasibility", [block.source for block in blocks]),
        *page.block("dual feasibility", domains),
        *page.block("complementarity", map(_complementarity, slack)),
    ]


def derivation(program: Program, page: Page) -> list[Row]:
    """Print the Lagrangian, the conjugates, stationarity, the eliminations and the dual."""
    # Nobody takes the conjugate of ½‖w‖² on a blackboard: its gradient is w.
    quadratic = (s.block for s in program.solved if s.block.slope)
    inlined = [b for b in quadratic if is_square(b.source) or isinstance(b.source, cp.QuadForm)]
    eliminated = [step for step in program.solved if step.block not in inlined]
    return [
        *headed("Lagrangian", [row[1:] for row in lagrangian(program, page)]),
        *page.block("conjugates", [_conjugate(page, block) for block in _atoms(program, inlined)]),
        *_stationarity(program, page, inlined),
        *page.block("eliminate", [equal(s.variable, written(s.definition)) for s in eliminated]),
        *page.program(program.problem),
    ]


def _multipliers(program: Program) -> list[Block]:
    return [block for block in program.lagrangian.blocks if not block.is_atom]


def _atoms(program: Program, inlined: list[Block]) -> list[Block]:
    return [b for b in program.lagrangian.blocks if b.is_atom and b not in inlined]


def _stationarity(program: Program, page: Page, inlined: list[Block]) -> list[Row]:
    """Print the equations, with some atoms' gradients in place of their variables."""
    slopes = {Identity(block.variables[0]): block.slope() for block in inlined if block.slope}
    lines = [
        (
            page.write(equality(substituted(form, slopes))[1]),
            fill("(#1)", "(#1)", page.write(x if entries is None else x[entries.key])),
        )
        for x, form, entries in program.equations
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

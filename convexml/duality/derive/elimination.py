"""Solve the stationarity equations for the dual variables that a textbook would not keep.

A variable goes if it stands bare in one equation and in no other, and is one of these:

1. the variable of an atom, such as the gradient of ½‖w‖², which leaves ‖Xᵀ(y ∘ α)‖²;
2. a slack, which is in no cost and only turns its equation into an inequality, such as α ≤ C;
3. a multiplier that the equation fixes at a positive constant.

No definition then holds another eliminated variable, so they can all be substituted at once.
"""

from collections import Counter, defaultdict
from typing import NamedTuple

import cvxpy as cp
import numpy as np

from convexml.duality.derive.forms import Form
from convexml.duality.derive.lagrangian import Block, Equation, Lagrangian, is_symmetric
from convexml.duality.derive.operations import Entries, selected
from convexml.duality.derive.writing import is_positive
from convexml.duality.display.patterns import Identity

_MOST_PIECES = 20  # each piece of a split equation repeats the terms that span the whole variable


class Solved(NamedTuple):
    """An equation c·u + rest = 0, solved for the variable u of a block."""

    equation: Equation
    block: Block
    variable: cp.Variable
    definition: Form
    is_weight: bool


def eliminate(
    lagrangian: Lagrangian, equations: list[Equation]
) -> list[tuple[Equation, Solved | None]]:
    """Return the equations, some of them split, each with its solution if it has one."""
    owners = {Identity(u): block for block in lagrangian.blocks for u in block.variables}
    weights = {base for block in lagrangian.blocks for base in block.weight.bases}
    priced = lagrangian.offset.bases
    uses = Counter(term.base for equation in equations for term in equation.form.terms)

    def solved(equation: Equation) -> Solved | None:
        options = []
        for term in equation.form:
            base = term.lead.base
            if base is None or uses[base] > 1 or not _is_bare(term, equation):
                continue
            block = owners[base]
            is_wanted = base not in weights and (block.is_atom or base not in priced)
            if not is_wanted and len(equation.form.bases) > 1:
                continue
            rest = (term - equation.form) * (1 / term.terms[term.lead])
            definition = rest.with_factors(term.lead.factors, -1)
            if is_wanted or is_positive(definition):
                options.append(Solved(equation, block, base.node, definition, base in weights))
        return min(
            options, key=lambda s: (not s.block.is_atom, s.block.slope is None), default=None
        )

    found = []
    for whole in equations:
        pieces = [whole] if solved(whole) else _split(whole)
        uses.subtract(term.base for term in whole.form.terms)
        uses.update(term.base for equation in pieces for term in equation.form.terms)
        found += [(equation, solved(equation)) for equation in pieces if equation.form.terms]
    return found


def _is_bare(term: Form, equation: Equation) -> bool:
    """Tell whether a term is a variable times a scalar that one may divide by."""
    factors, maps, base = term.lead
    if maps or base is None or any(factor.node.value == 0 for factor, _ in factors):
        return False
    return not is_symmetric(base.node) or is_symmetric(equation.variable)


def _split(equation: Equation) -> list[Equation]:
    """Write one equation for each of x[:2], x[2] and so on, if the problem uses them apart."""
    x, form = equation.variable, equation.form
    placed: dict[Entries, list[Form]] = defaultdict(list)
    for term in form:
        if term.kind == "place":
            placed[term.outer.data].append(term.inner)
    spanning = Form.sum(form.shape, (term for term in form if term.kind != "place"))
    if not placed or (len(placed) > _MOST_PIECES and not spanning.is_constant):
        return [equation]
    counts = np.bincount(np.concatenate([piece.positions for piece in placed]), minlength=x.size)
    if counts.max() > 1:
        return [equation]
    if counts.min() == 0:
        placed[Entries(x.shape, _key(counts.reshape(x.shape, order="F") == 0))] = []
    return [
        Equation(x, Form.sum(piece.shape, [selected(spanning, piece), *placed[piece]]), piece)
        for piece in sorted(placed, key=lambda piece: int(piece.positions.min()))
    ]


def _key(mask: np.ndarray) -> object:
    """Return a mask as an index or a slice, where one will do."""
    picked = np.flatnonzero(mask).tolist()
    if mask.ndim > 1 or picked[-1] - picked[0] >= len(picked):
        return mask
    return slice(picked[0], picked[-1] + 1) if picked[1:] else picked[0]

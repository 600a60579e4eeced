"""What the table of conjugates says of an atom, and the pieces that its entries are made from."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import cvxpy as cp

from convexml.duality.derive.forms import ZERO, Form
from convexml.duality.derive.operations import scaled, uniform
from convexml.duality.derive.writing import unsigned, written
from convexml.duality.display.notation import UNSAID, Notation, folded_into, written_as

SIGNED = ("u", "v", "theta", "omega")
NONNEGATIVE = ("alpha", "beta", "gamma", "delta")
MATRIX = ("Z", "Y", "V", "U")
CAPITALS: dict[Sequence[str], Sequence[str]] = {SIGNED: ("U", "V", "Theta", "Omega")}


class Part(NamedTuple):
    """What some dual variables cost in the dual objective, entry by entry, and what confines them.

    `is_smooth` says that the cost and the constraints have gradients that are safe to read at a
    solver's answer.
    """

    cost: Form = ZERO
    constraints: Sequence[cp.Constraint] = ()
    is_smooth: bool = True


class Entry(NamedTuple):
    """The identity s·f(z) = max over u of ⟨pull(u), z⟩ − h(u, s), for a weight s ≥ 0.

    For a concave atom, f is its negative.

    Attributes
    ----------
    h : function of the atom, u and s
        The conjugate, with its domain. It implies s ≥ 0.
    letters
        What u is usually called.
    slope : function of z, or None
        The maximizing u for s = 1, where f is differentiable.
    pull : function of u
        What multiplies z.
    argument : function of the atom
        Finds z.
    domain
        The attribute, such as "nonneg", that z has wherever f is finite. Without one, a weight of 0
        removes f.
    divides
        Whether h divides by s. A constant s with zeros is then kept outside, as in
        s·max(⟨u, z⟩ − h(u, 1)).
    is_outside
        Whether s is always kept outside.
    is_symmetric
        Whether u is a symmetric matrix.
    """

    h: Callable[[Any, Form, Form], Part]
    letters: Sequence[str] = SIGNED
    slope: Callable[[cp.Expression], Form] | None = None
    pull: Callable[[Form], Form] = lambda u: u
    argument: Callable[[cp.Expression], cp.Expression] = lambda node: node.args[0]
    domain: str | None = None
    divides: bool = False
    is_outside: bool = False
    is_symmetric: bool = False


def times(form: Form, s: Form) -> Form:
    """Multiply two forms, entry by entry."""
    if s.is_constant:
        return scaled(form, written(s))
    return Form.of(cp.multiply(written(s), written(form)))


def over(form: Form, s: Form) -> Form:
    """Divide a form by a constant one, entry by entry."""
    return scaled(form, written(s), -1)


def box(u: Form, s: Form) -> list[cp.Constraint]:
    """Write |u| ≤ s as two inequalities, whose multipliers hold the primal point."""
    level = uniform(s) if u.size > 1 else None
    size = cp.abs(unsigned(u)) if level is None else cp.norm_inf(unsigned(u))
    summary = Notation("#1", "#1", (size <= written(level or s),))
    return [folded_into(written(v) <= written(s), summary) for v in (u, -u)]


def epigraph(cost: Any, s: Form, cone: Callable[[cp.Variable], cp.Constraint]) -> Part:
    """Stand a variable in for a perspective that cvxpy has no atom for, and print it as `cost`."""
    t = written_as(cp.Variable(s.shape, name="epigraph"), cost)
    return Part(Form.of(t), [folded_into(cone(t), UNSAID)], is_smooth=False)

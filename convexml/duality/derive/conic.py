"""The conjugate of an atom outside the table, as the dual of cvxpy's conic form of that atom."""

from collections.abc import Sequence
from typing import NamedTuple

import cvxpy as cp
from cvxpy.reductions.dcp2cone.canonicalizers import CANON_METHODS
from cvxpy.utilities.solver_context import SolverInfo

from convexml.duality.derive.entry import Part, times
from convexml.duality.derive.forms import Form
from convexml.duality.derive.operations import total
from convexml.duality.derive.writing import written
from convexml.duality.display.atoms import function_name
from convexml.duality.display.notation import Notation, folded_into, written_as

_CONES = frozenset({cp.Zero, cp.NonNeg, cp.SOC, cp.ExpCone, cp.PSD})


class ConicForm(NamedTuple):
    """An atom at some new `points` is the best `value` that the `cones` allow."""

    atom: cp.Expression
    points: list[cp.Variable]
    value: cp.Expression
    cones: list[cp.Constraint]


def conic_form(node: cp.Expression) -> ConicForm:
    """Return cvxpy's conic form of an atom, with a new variable for each argument that varies."""
    if type(node) not in CANON_METHODS:
        raise ValueError(
            f"The atom {function_name(node)} has no conic form in cvxpy, so its dual is not known. "
            "Write it with other atoms."
        )
    args = [arg if arg.is_constant() else _like(arg, node) for arg in node.args]
    points = [arg for arg in args if not arg.is_constant()]
    for k, point in enumerate(points, start=1):
        written_as(point, Notation(f"z{k}", f"z_{{{k}}}") if points[1:] else Notation("z", "z"))
    atom = node.copy(args)  # some conic forms read the atom's own arguments
    value, cones = CANON_METHODS[type(node)](atom, args, SolverInfo(supported_constraints=_CONES))
    return ConicForm(atom, points, value, list(cones))


def _like(argument: cp.Expression, node: cp.Expression) -> cp.Variable:
    """Return a variable for an argument, with the attributes that some atoms insist on."""
    is_scale = function_name(node) == "perspective" and argument is node.args[0]
    is_symmetric = argument.ndim == 2 and argument.size > 1 and argument.is_symmetric()
    return cp.Variable(argument.shape, symmetric=is_symmetric, nonneg=is_scale)


def as_conjugate(
    dual: Part, form: ConicForm, duals: Sequence[Form], weight: Form, number: int
) -> Part:
    """Make the dual of a conic form print as f*(u) and u ∈ dom f*, with f in the legend."""
    f = Notation(f"f{number}", f"f_{{{number}}}") if number > 1 else Notation("f", "f")
    star = Notation("#1*", "#1^*", (f,))
    definition = Notation(
        "#1 #2(#3) = #4, #5",
        r"#1\ #2(#3) = #4,\ #5",
        (
            "the conjugate of",
            f,
            form.points,
            written(total(times(Form.of(form.atom), weight))),
            "solved in conic form",
        ),
    )
    at = [written(u) for u in duals]
    cost = Notation("#1(#2)", r"#1\!\left(#2\right)", (star, at), legend=(star, definition))
    point = Notation("(#1)", r"\left(#1\right)", (at,)) if duals[1:] else at
    domain = Notation("#1 ∈ dom #2", r"#1 \in \operatorname{dom} #2", (point, star))
    # A sum would lose its notation when added to another, so it is wrapped.
    whole = written_as(cp.sum(written(dual.cost)), cost)
    return Part(Form.of(whole), [folded_into(c, domain) for c in dual.constraints], is_smooth=False)

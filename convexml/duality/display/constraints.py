"""Constraints, variable attributes, and the chaining of two bounds on one expression."""

from collections.abc import Iterable, Iterator
from typing import Any

import cvxpy as cp
import numpy as np
from cvxpy.atoms.affine.binary_operators import MulExpression
from cvxpy.constraints import PSD, SOC, Equality, Inequality, NonNeg, NonPos, Zero

from convexml.duality.display.arithmetic import Write, operands
from convexml.duality.display.atoms import as_call
from convexml.duality.display.notation import UNSAID, Notation, notation_of, summary_of
from convexml.duality.display.typeset import EMPTY, Math, fill, listed, symbol

_AGAINST_ZERO = {
    NonNeg: ("#1 ≥ 0", r"#1 \ge 0"),
    NonPos: ("#1 ≤ 0", r"#1 \le 0"),
    PSD: ("#1 ⪰ 0", r"#1 \succeq 0"),
    Zero: ("#1 = 0", "#1 = 0"),
}
_ATTRIBUTES = {
    "nonneg": _AGAINST_ZERO[NonNeg],
    "nonpos": _AGAINST_ZERO[NonPos],
    "PSD": _AGAINST_ZERO[PSD],
    "NSD": ("#1 ⪯ 0", r"#1 \preceq 0"),
    "pos": ("#1 > 0", "#1 > 0"),
    "neg": ("#1 < 0", "#1 < 0"),
}


def constraint(write: Write, node: cp.Constraint) -> Math:
    """Print one constraint, without its label."""
    if isinstance(node, Equality):
        return fill("#1 = #2", "#1 = #2", *map(write, operands(node.args)))
    if isinstance(node, Inequality):
        low, high = operands(node.args)
        if _interest(high) > _interest(low):
            return fill("#1 ≥ #2", r"#1 \ge #2", write(high), write(low))
        return fill("#1 ≤ #2", r"#1 \le #2", write(low), write(high))
    if isinstance(node, SOC):
        bound, inside = node.args
        length = cp.pnorm(inside, 2, axis=node.axis if inside.ndim > 1 else None)
        return fill("#1 ≤ #2", r"#1 \le #2", write(length), write(bound))
    if type(node) in _AGAINST_ZERO:
        return fill(*_AGAINST_ZERO[type(node)], write(node.args[0]))
    return as_call(write, node)


def _interest(side: cp.Expression) -> tuple[bool, int, bool]:
    """Rank the sides of an inequality: cvxpy forgets which one was written first."""
    return not side.is_affine(), len(side.variables()), MulExpression in side.atoms()


def attributes(variable: cp.Variable) -> Iterator[Any]:
    """Yield what a variable's attributes say of it, as constraints or notations."""
    for name, setting in variable.attributes.items():
        if name == "bounds" and setting is not None:
            low, high = map(cp.Expression.cast, variable.bounds)
            finite = [b.parameters() or np.isfinite(b.value).any() for b in (low, high)]
            yield from [Inequality(low, variable)] * bool(finite[0])
            yield from [Inequality(variable, high)] * bool(finite[1])
        elif name in _ATTRIBUTES and setting:
            yield Notation(*_ATTRIBUTES[name], (variable,))
        elif setting is not None and setting is not False:
            kind = {"diag": "diagonal", "sparsity": "sparse", "imag": "imaginary"}.get(name, name)
            partly = "" if setting is True or name == "sparsity" else "partly "
            yield Notation("#1 #2", r"#1 \ #2", (variable, partly + kind))


def lines(write: Write, constraints: Iterable[Any]) -> list[tuple[Math, Math]]:
    """Print constraints beside their labels, with `a ≤ x` and `x ≤ b` joined in one line."""
    found: list[tuple[Math, list[Any]]] = []
    unpaired: dict[tuple[bool, Math], tuple[int, Math]] = {}
    summaries = {id(UNSAID)}
    for node in constraints:
        if summary := summary_of(node):
            if id(summary) not in summaries:
                summaries.add(id(summary))
                found.append((write(summary), []))
            continue
        if bound := _bound(write, node):
            is_upper, middle, limit = bound
            if (not is_upper, middle) in unpaired:
                line, other = unpaired.pop((not is_upper, middle))
                ends, pair = [other, limit], [*found[line][1], node]
                order = 1 if is_upper else -1
                chain = fill("#1 ≤ #3 ≤ #2", r"#1 \le #3 \le #2", *ends[::order], middle)
                found[line] = chain, pair[::order]
                continue
            unpaired[is_upper, middle] = len(found), limit
        found.append((write(node), [node]))
    return [(line, labels(nodes)) for line, nodes in found]


def _bound(write: Write, node: Any) -> tuple[bool, Math, Math] | None:
    """Read an inequality as a bound: whether from above, on what, and by what."""
    if not isinstance(node, Inequality) or notation_of(node) is not None:
        return None
    low, high = operands(node.args)
    is_upper = _interest(low) >= _interest(high)
    if _interest(low) == _interest(high) and write(low).text.startswith("-"):  # -t ≤ x ≤ t
        is_upper = False
    middle, limit = (low, high) if is_upper else (high, low)
    return is_upper, write(middle), write(limit)


def labels(nodes: list[Any]) -> Math:
    """Print the labels of the constraints in one line, if any has one."""
    given = [node.label if isinstance(node, cp.Constraint) else None for node in nodes]
    if not any(given):
        return EMPTY
    shown = [symbol(label) if label else Math("·", r"\cdot") for label in given]
    shown = [name._replace(text=name.text.strip('"')) for name in shown]
    return fill("(#1)", "(#1)", listed(shown))

"""How a node asks to be printed, where its cvxpy spelling would hide the mathematics."""

from typing import Any, NamedTuple

from convexml.duality.display.typeset import Binding


class Notation(NamedTuple):
    """Two templates for `typeset.fill`, and their parts.

    A part is an expression, a constraint, another notation, a `Key`, plain words, a piece that
    is printed already, or a list of these.
    `legend` is a symbol and its meaning, to be listed under any formula that uses the notation.
    """

    text: str
    latex: str
    parts: tuple[Any, ...] = ()
    binding: Binding = Binding.ATOM
    legend: tuple[Any, Any] | None = None


UNSAID = Notation("", "")
"""The summary of constraints that only spell out an atom, and print as nothing."""


class Key(NamedTuple):
    """What stands between the brackets of `x[...]`."""

    key: Any


def written_as[Node](node: Node, notation: Any) -> Node:
    """Make a node print as a notation, or as another expression of the same value."""
    vars(node)["_convexml_notation"] = notation
    return node


def notation_of(node: object) -> Any:
    """Return what `written_as` attached to a node, or None."""
    return getattr(node, "_convexml_notation", None)


def folded_into[Node](constraint: Node, summary: Notation) -> Node:
    """Make a problem print one summary for all the constraints that share it."""
    vars(constraint)["_convexml_summary"] = summary
    return constraint


def summary_of(constraint: object) -> Notation | None:
    """Return what `folded_into` attached to a constraint, or None."""
    return getattr(constraint, "_convexml_summary", None)


def named_after[Node](problem: Node, original: object) -> Node:
    """Make a problem give unnamed arrays the symbols that they have in another."""
    vars(problem)["_convexml_original"] = original
    return problem


def original_of(problem: object) -> Any:
    """Return what `named_after` attached to a problem, or None."""
    return getattr(problem, "_convexml_original", None)

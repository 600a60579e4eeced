"""Sums and products, with their signs, fractions and implied broadcasting."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import cvxpy as cp
import numpy as np
from cvxpy.atoms.affine.add_expr import AddExpression
from cvxpy.atoms.affine.binary_operators import DivExpression, MulExpression
from cvxpy.atoms.affine.unary_operators import NegExpression

from convexml.duality.display.notation import notation_of
from convexml.duality.display.patterns import Difference, literal_number, summands, unbroadcast
from convexml.duality.display.typeset import (
    Binding,
    Math,
    call,
    fill,
    fraction,
    join,
    number,
    words,
)

Write = Callable[[Any], Math]
"""Prints any part of a formula."""


def operands(nodes: Sequence[cp.Expression]) -> list[cp.Expression]:
    """Return the operands of an elementwise operation, less the broadcasting that it implies."""

    def smallest(node: cp.Expression) -> cp.Expression:
        if notation_of(node) is not None:
            return node
        if isinstance(node, NegExpression):
            bare = smallest(node.args[0])
            return node if bare is node.args[0] else -bare
        node = unbroadcast(node)
        filler = literal_number(node) if node.shape else None
        return node if filler is None else cp.Constant(filler)

    bare = [smallest(node) for node in nodes]
    shapes = [np.broadcast_shapes(*{node.shape for node in group}) for group in (nodes, bare)]
    return bare if np.prod(shapes[0]) == np.prod(shapes[1]) else list(nodes)


def added(write: Write, node: cp.Expression) -> Math:
    """Print a sum."""
    bare = dict(zip(map(id, node.args), operands(node.args), strict=True))
    text: list[str] = []
    latex: list[str] = []
    for term in summands(node):
        shown = bare.get(id(term), term)
        negative, size = _signed(write, shown)
        if isinstance(shown, AddExpression) and size.text[0] == "-" and text:  # a + (-b - c)
            text.append(f" - {size.text[1:]}")
            latex.append(f" - {size.latex[1:]}")
            binding = Binding.SUM
            continue
        if size.text == "0" and text:  # as in `X >> 0`, which cvxpy stores as X - 0
            continue
        size = size.within(Binding.PRODUCT) if negative or size.text[0] == "-" else size
        sign = (" - " if negative else " + ") if text else ("-" if negative else "")
        text.append(sign + size.text)
        latex.append(sign + size.latex)
        binding = Binding.SUM if sign else size.binding
    return Math("".join(text), "".join(latex), binding)


def multiplied(write: Write, node: cp.Expression) -> Math:
    """Print a negation, an elementwise product or a quotient."""
    negative, size = _signed(write, node)
    return (
        fill("-#1", "-#1", size.within(Binding.PRODUCT), binding=Binding.SUM) if negative else size
    )


def transposed(matrix: Math) -> Math:
    """Mark a piece as transposed."""
    return fill("@1ᵀ", r"@1^{\top}", matrix, binding=Binding.POWER)


def matrix_product(write: Write, node: cp.Expression) -> Math:
    """Print `left @ right`, with every vector a column."""
    left, right = node.args
    if unbroadcast(node) is not node:
        return broadcast(write, node)
    if left.ndim == 1 and right.ndim == 2:
        return beside(write(right.T), write(left))
    if left.ndim > 1:
        return beside(write(left), write(right))
    if type(left) is MulExpression and left.args[0].ndim == 1 and notation_of(left) is None:
        return beside(transposed(write(left.args[0])), write(left.args[1]), write(right))
    return beside(transposed(write(left)), write(right))


def beside(*factors: Math) -> Math:
    """Print a product of matrices."""
    product = join(" ", r"\, ", factors, Binding.MATRIX_PRODUCT)
    return product._replace(text=product.text.replace("ᵀ ", "ᵀ"))


def broadcast(write: Write, node: cp.Expression) -> Math:
    """Print a broadcast that no other operand implies."""
    ones, repeated = call("ones", *map(number, node.shape)), unbroadcast(node)
    if literal_number(repeated) == 1:
        return ones
    between = (" ", r"\, ") if repeated.size == 1 else (" ∘ ", r" \circ ")
    return join(*between, [write(repeated), ones], Binding.PRODUCT)


def difference(write: Write, found: Difference) -> Math:
    """Print the differences of neighbouring entries."""
    axis = [words(f"axis={found.axis}")] if found.of.ndim > 1 else []
    return call("diff", write(found.of), *axis)


@dataclass
class _Side:
    """The factors on one side of a fraction's bar."""

    number: float = 1.0
    coefficients: list[Math] = field(default_factory=list)
    scalars: list[Math] = field(default_factory=list)
    arrays: list[Math] = field(default_factory=list)

    def coefficient(self) -> list[Math]:
        return [number(abs(self.number))] * (abs(self.number) != 1) + self.coefficients

    def body(self) -> list[Math]:
        arrays = [a.within(Binding.POWER) for a in self.arrays] if self.arrays[1:] else self.arrays
        return self.scalars + ([join(" ∘ ", r" \circ ", arrays, Binding.PRODUCT)] if arrays else [])


def _signed(write: Write, node: cp.Expression | Difference) -> tuple[bool, Math]:
    """Return whether a product is negated, and the product without its sign."""
    if isinstance(node, Difference):
        return False, difference(write, node)
    top, bottom = _Side(), _Side()
    _gather(write, node, top, bottom)
    if abs(top.number) == 0.5 and (top.scalars or top.arrays):  # 0.5 ‖w‖² reads as 1/2 ‖w‖²
        top.number, bottom.number = 2 * top.number, 2 * bottom.number
    above, below = top.coefficient(), bottom.coefficient()
    body, divisor = top.body(), bottom.body()
    if not body or (not above and bottom.coefficients):  # ‖v‖²/(2 lambda), but lambda/2 ‖v‖²
        above, body, below, divisor = [], above + body, [], below + divisor
    factors = [fraction(_side_by_side(above), _side_by_side(below))] if below else above
    factors += [fraction(_side_by_side(body), _side_by_side(divisor))] if divisor else body
    return (top.number < 0) != (bottom.number < 0), _side_by_side(factors)


def _gather(write: Write, node: cp.Expression, side: _Side, other: _Side) -> None:
    plain = notation_of(node) is None
    if plain and isinstance(node, NegExpression):
        side.number *= -1
        _gather(write, node.args[0], side, other)
    elif plain and isinstance(node, cp.multiply | DivExpression):
        left, right = operands(node.args)
        _gather(write, left, side, other)
        _gather(
            write, right, *((other, side) if isinstance(node, DivExpression) else (side, other))
        )
    elif plain and node.shape == () and (value := literal_number(node)) is not None:
        side.number *= value
    elif node.shape:
        side.arrays.append(write(node))
    elif node.is_constant() and (not node.args or isinstance(node, AddExpression)):
        side.coefficients.append(write(node))
    else:
        side.scalars.append(write(node))


def _side_by_side(factors: list[Math]) -> Math:
    return join(" ", r"\, ", factors, Binding.PRODUCT) if factors else number(1)

"""Linear operations on forms, each with the simplifications that a person makes unasked."""

from collections.abc import Callable, Mapping
from functools import lru_cache
from math import prod
from typing import Any

import cvxpy as cp
import numpy as np
from cvxpy.atoms.affine.binary_operators import DivExpression
from cvxpy.atoms.affine.unary_operators import NegExpression
from scipy import sparse

from convexml.arrays import Array
from convexml.duality.derive.forms import Form, Map, Shape
from convexml.duality.display.notation import Notation, written_as
from convexml.duality.display.patterns import Identity, is_literal, literal_number, unbroadcast

Definitions = Mapping[Identity, Form]
"""What each eliminated variable stands for."""


def substituted(form: Form, definitions: Definitions) -> Form:
    """Replace variables by their definitions."""

    def replaced(term: Form) -> Form:
        factors, maps, base = term.lead
        if base is None or base not in definitions:
            return term
        result = definitions[base].with_factors(factors) * term.terms[term.lead]
        for step in maps:
            result = _again(step, result)
        return result

    return Form.sum(form.shape, map(replaced, form))


def _again(step: Map, form: Form) -> Form:
    """Apply a map to a new form, where it may simplify as it did not before."""
    if step.kind == "sum" and step.shape == ():
        return total(form)
    if step.kind == "inner":
        return total(scaled(form, step.data.node))
    return form.mapped(step.kind, step.shape, step.apply, step.data)


def uniform(form: Form) -> Form | None:
    """Return the scalar that fills a form, if one plainly does."""
    if form.shape == ():
        return form
    if all(term.kind == "broadcast" and term.outer.source == () for term in form):
        return Form.sum((), (term.inner for term in form))
    return None


def _rearranged(form: Form, shape: Shape, rule: Callable[[Form], Form]) -> Form:
    """Move entries about by a rule for one term; a term that is uniform stays so."""
    levels = ((term, uniform(term)) for term in form)
    return Form.sum(shape, (broadcast(level, shape) if level else rule(t) for t, level in levels))


def broadcast(form: Form, shape: Shape) -> Form:
    """Repeat entries, as NumPy does."""
    if form.shape == shape:
        return form

    def repeat(part: cp.Expression) -> cp.Expression:
        if part.shape == ():
            return cp.promote(part, shape)
        if len(shape) != 2:
            return cp.broadcast_to(part, shape)
        part = cp.reshape(part, (1, part.size), order="F") if part.ndim == 1 else part
        part = part if part.shape[0] == shape[0] else np.ones((shape[0], 1)) @ part
        return part if part.shape[1] == shape[1] else part @ np.ones((1, shape[1]))

    return Form.sum(shape, ((uniform(t) or t).mapped("broadcast", shape, repeat) for t in form))


def total(form: Form) -> Form:
    """Add up all entries."""

    def added(term: Form) -> Form:
        if term.shape == ():
            return term
        if term.kind == "select" and term.size == 1:
            return _entry(term, 0)
        if term.kind == "broadcast":
            return total(term.inner) * (term.size // term.inner.size)
        if term.kind in ("reshape", "transpose", "place", "sum", "sym"):
            return total(term.inner)
        if term.kind == "times" and is_literal(array := term.outer.data.node):
            return term.inner * float(array.value.sum())
        if term.kind == "times" and not term.is_constant:
            return scaled(term.inner, cp.sum(term.outer.data.node))
        if term.kind == "multiply":
            array = term.outer.data.node
            return term.inner.mapped("inner", (), lambda v: inner(array, v), term.outer.data)
        return term.mapped("sum", (), cp.sum)

    return Form.sum((), map(added, form))


def inner(left: cp.Expression, right: cp.Expression) -> cp.Expression:
    """Write the inner product of two expressions of one shape."""
    if left.ndim == right.ndim == 1:
        return cp.matmul(left, right)
    product = cp.multiply(left, right)
    return cp.sum(product) if product.shape else product


def summed(form: Form, axes: tuple[int, ...], shape: Shape) -> Form:
    """Add up along some axes, and give the result a shape."""
    if prod(shape) == 1:
        return broadcast(total(form), shape)
    count = form.size // prod(shape)
    if count == 1:
        return reshaped(form, shape)
    kept = tuple(length for axis, length in enumerate(form.shape) if axis not in axes)
    axis = axes[0] if len(axes) == 1 else axes

    def added(term: Form) -> Form:
        if level := uniform(term):
            return broadcast(level * count, kept)
        return term.mapped("sum", kept, lambda v: cp.sum(v, axis=axis), axes)

    return reshaped(Form.sum(kept, map(added, form)), shape)


def reshaped(form: Form, shape: Shape, order: str = "F") -> Form:
    """Give the same entries another shape."""
    if form.size == 1:
        return form if form.shape == shape else broadcast(total(form), shape)

    def rule(term: Form) -> Form:
        if term.kind == "reshape" and term.outer.data == order:
            term = term.inner
        if term.shape == shape:
            return term
        return term.mapped("reshape", shape, lambda v: cp.reshape(v, shape, order=order), order)

    return _rearranged(form, shape, rule)


def transposed(form: Form, axes: tuple[int, ...]) -> Form:
    """Permute the axes."""
    shape = tuple(form.shape[axis] for axis in axes)

    def rule(term: Form) -> Form:
        if axes != (1, 0):
            return term.mapped("permute", shape, lambda v: cp.transpose(v, axes), axes)
        if term.kind == "transpose":
            return term.inner
        return term if _is_symmetric(term) else term.mapped("transpose", shape, cp.transpose)

    return _rearranged(form, shape, rule)


def symmetrized(form: Form) -> Form:
    """Return the symmetric part, (A + Aᵀ)/2."""

    def half(matrix: cp.Expression) -> cp.Expression:
        notation = Notation("sym(#1)", r"\operatorname{sym}\left(#1\right)", (matrix,))
        return written_as((matrix + cp.swapaxes(matrix, -2, -1)) / 2, notation)

    def rule(term: Form) -> Form:
        term = term.inner if term.kind == "transpose" else term
        return term if _is_symmetric(term) else term.mapped("sym", term.shape, half)

    return _rearranged(form, form.shape, rule)


def _is_symmetric(term: Form) -> bool:
    if term.kind == "times":
        matrix = term.outer.data.node
        if isinstance(matrix, cp.Constant):  # cvxpy's own test passes any matrix of tiny entries
            return term.shape[1:] == term.shape[:1] and not (matrix.value != matrix.value.T).sum()
        return isinstance(matrix, cp.Parameter) and matrix.is_symmetric()
    if term.kind == "" and term.lead.base is not None:
        return bool(getattr(term.lead.base.node, "attributes", {}).get("symmetric"))
    return term.kind == "sym" or (term.kind == "diag" and term.outer.data == 0)


@lru_cache(maxsize=4)
def _numbered(shape: Shape) -> Array:
    return np.arange(prod(shape)).reshape(shape, order="F")


class Entries:
    """The entries that `[key]` picks from an array of some shape."""

    def __init__(self, shape: Shape, key: Any) -> None:
        picked = np.asarray(_numbered(shape)[key])
        self.key, self.shape, self.positions = key, picked.shape, picked.ravel(order="F")

    def __hash__(self) -> int:
        return hash(self.positions.tobytes())

    def __eq__(self, other: object) -> bool:
        alike = isinstance(other, Entries) and self.shape == other.shape
        return alike and np.array_equal(self.positions, other.positions)  # type: ignore[attr-defined]


def _entry(selection: Form, place: int) -> Form:
    """Write one entry of Z[...] as Z[i, j]."""
    whole = selection.inner
    index = np.unravel_index(selection.outer.data.positions[place], whole.shape, order="F")
    return selected(whole, Entries(whole.shape, tuple(map(int, index))))


def selected(form: Form, entries: Entries) -> Form:
    """Pick entries."""

    def rule(term: Form) -> Form:
        if term.kind == "times" and not sparse.issparse((array := term.outer.data.node).value):
            is_number = is_literal(array) and entries.shape == ()
            picked = cp.Constant(array.value[entries.key]) if is_number else array[entries.key]
            return scaled(broadcast(term.inner, entries.shape), picked)
        if term.kind == "select" and entries.positions.size == 1:
            return broadcast(_entry(term, entries.positions[0]), entries.shape)
        return term.mapped("select", entries.shape, lambda v: v[entries.key], entries)

    return _rearranged(form, entries.shape, rule)


def scaled(form: Form, constant: cp.Expression, power: int = 1) -> Form:
    """Multiply entry by entry with a constant expression, or divide if `power` is −1."""
    bare = unbroadcast(constant)
    if isinstance(bare, NegExpression):
        return -scaled(form, bare.args[0], power)
    if isinstance(bare, cp.multiply | DivExpression):
        second = -power if isinstance(bare, DivExpression) else power
        return scaled(scaled(form, bare.args[0], power), bare.args[1], second)
    if (number := literal_number(bare)) is not None:
        if number == 0 and power < 0:
            raise ValueError("The problem divides by zero. Check its constant divisors.")
        return form * number**power
    if bare.shape == ():
        return form.with_factors([(Identity(bare), power)])
    array = bare if bare.shape == form.shape else repeated_to(bare, form.shape)
    return Form.sum(form.shape, (_scaled_by_array(term, Identity(array), power) for term in form))


def repeated_to(constant: cp.Expression, shape: Shape) -> cp.Expression:
    """Write an expression repeated to a shape."""
    repeated = broadcast(Form.of(constant), shape)
    return repeated.outer.apply(constant) if repeated.kind else constant


def _scaled_by_array(term: Form, array: Identity, power: int) -> Form:
    undone = ("divide",) if power > 0 else ("multiply", "times")
    if term.kind in undone and term.outer.data == array:
        return broadcast(term.inner, term.shape)
    if power < 0:
        return term.mapped("divide", term.shape, lambda v: v / array.node, array)
    if level := uniform(term):

        def times(scalar: cp.Expression) -> cp.Expression:
            return array.node if literal_number(scalar) == 1 else scalar * array.node

        return level.mapped("times", term.shape, times, array)
    return term.mapped("multiply", term.shape, lambda v: cp.multiply(array.node, v), array)

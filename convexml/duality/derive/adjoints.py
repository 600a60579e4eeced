"""The adjoint of each linear atom: ⟨u, A(z)⟩ = ⟨Aᵀ(u), z⟩ moves a weight u down to z."""

from collections.abc import Callable, Iterator
from itertools import accumulate
from math import prod
from typing import Any

import cvxpy as cp
import numpy as np
from cvxpy.atoms.affine.binary_operators import MulExpression
from cvxpy.atoms.affine.unary_operators import NegExpression
from cvxpy.atoms.affine.wraps import Wrap
from scipy import sparse

from convexml.duality.derive.forms import Form, Shape
from convexml.duality.derive.operations import (
    Entries,
    broadcast,
    reshaped,
    scaled,
    selected,
    summed,
    transposed,
)
from convexml.duality.display.atoms import function_name, key_of
from convexml.duality.display.notation import Key, Notation, written_as
from convexml.duality.display.patterns import Difference, Identity, summands, unbroadcast
from convexml.duality.display.typeset import Binding, subscript

Shares = Iterator[tuple[cp.Expression, Form]]
"""Arguments, each with the weight that falls on it."""


def adjoint(node: cp.Expression, u: Form) -> Shares:
    """Share the weight of a linear atom among its arguments."""
    if (repeated := unbroadcast(node)) is not node:
        return iter([(repeated, unspread(u, repeated.shape))])
    if isinstance(node, Wrap | cp.conj | cp.real):
        return iter([(node.args[0], u)])
    return _ADJOINTS.get(type(node).__name__, _by_jacobian)(node, u)


def unspread(u: Form, shape: Shape) -> Form:
    """Undo broadcasting, by summing over the axes along which entries were repeated."""
    padded = (1,) * (len(u.shape) - len(shape)) + shape
    return summed(u, tuple(k for k, n in enumerate(u.shape) if padded[k] != n), shape)


def axes_of(node: cp.Expression) -> tuple[int, ...]:
    """Return the axes of its argument that an atom reduces; none, if it is elementwise."""
    ndim, axis = node.args[0].ndim, getattr(node, "axis", None)
    if node.shape == node.args[0].shape:
        return ()
    return tuple(range(ndim)) if axis is None else tuple(int(k) % ndim for k in np.ravel(axis))


def spread(node: cp.Expression, s: Form) -> Form:
    """Repeat a form of an atom's shape along the axes that the atom reduces."""
    shape, axes = node.args[0].shape, axes_of(node)
    kept = tuple(1 if axis in axes else length for axis, length in enumerate(shape))
    return broadcast(reshaped(s, kept[1:] if axes == (0,) else kept), shape)


def product(matrix: cp.Expression, u: Form, *, transpose: bool) -> Form:
    """Multiply from the left by a constant matrix, or by its transpose."""
    if isinstance(matrix, NegExpression):
        return -product(matrix.args[0], u, transpose=transpose)
    left = matrix.T if transpose else matrix
    shape = (left.shape[0], *u.shape[1:])
    return u.mapped("left", shape, lambda v: left @ v, (Identity(matrix), transpose))


def _matrix_product(node: MulExpression, u: Form) -> Shares:
    left, right = node.args
    if not {left.ndim, right.ndim} <= {1, 2}:
        yield from _by_jacobian(node, u)
        return
    u = reshaped(u, (*left.shape[:-1], *right.shape[1:]))
    A, z = (left, right) if left.is_constant() else (right, left)
    if A.ndim == z.ndim == 1:
        yield z, scaled(broadcast(u, z.shape), A)
    elif A.ndim == 1:
        order = 1 if A is left else -1
        yield (
            z,
            u.mapped("outer", z.shape, lambda v: cp.outer(*(A, v)[::order]), (Identity(A), order)),
        )
    elif A is left or z.ndim == 1:
        yield z, product(A, u, transpose=A is left)
    else:
        yield z, u.mapped("right", z.shape, lambda v: v @ A.T, Identity(A))


def _add(node: cp.Expression, u: Form) -> Shares:
    for term in summands(node):
        if isinstance(term, Difference):
            yield term.of, _undifferenced(term, unspread(u, term.shape))
        else:
            yield term, unspread(u, term.shape)


def _multiply(node: cp.Expression, u: Form) -> Shares:
    constant, z = node.args if node.args[0].is_constant() else node.args[::-1]
    yield z, unspread(scaled(u, constant), z.shape)


def _divide(node: cp.Expression, u: Form) -> Shares:
    yield node.args[0], unspread(scaled(u, node.args[1], -1), node.args[0].shape)


def _index(node: cp.Expression, u: Form) -> Shares:
    z = node.args[0]
    entries = Entries(z.shape, key_of(node).key)

    def place(v: cp.Expression) -> cp.Expression:
        notation = _unit_vector if z.ndim == 1 and entries.shape == () else _placed
        return _flat_product(_placing(entries, z.size), v, z.shape, notation(v, entries))

    yield z, reshaped(u, entries.shape).mapped("place", z.shape, place, entries)


def _unit_vector(v: cp.Expression, entries: Entries) -> Notation:
    index = entries.positions[0]
    meaning = Notation("eᵢ", "e_i"), "the unit vector of entry i"
    unit = Notation(f"e{subscript(index)}", f"e_{{{index}}}", legend=meaning)
    return Notation("#1", "#1", (v * written_as(cp.Variable(1), unit),), Binding.PRODUCT)


def _placed(v: cp.Expression, entries: Entries) -> Notation:
    meaning = Notation("place(u, [k])", r"\mathrm{place}(u, [k])"), "zeros, with u added at [k]"
    latex = r"\mathrm{place}\!\left(#1, [#2]\right)"
    return Notation("place(#1, [#2])", latex, (v, Key(entries.key)), legend=meaning)


def _placing(entries: Entries, size: int) -> Any:
    count = entries.positions.size
    return sparse.csc_array(
        (np.ones(count), entries.positions, np.arange(count + 1)), (size, count)
    )


def _undifferenced(difference: Difference, u: Form) -> Form:
    z, axis = difference

    def apply(v: cp.Expression) -> cp.Expression:
        later, earlier = (
            _placing(Entries(z.shape, _along(axis, part)), z.size)
            for part in (slice(1, None), slice(-1))
        )
        notation = _adjoint_notation("diff", v, axis if z.ndim > 1 else None)
        return _flat_product(later - earlier, v, z.shape, notation)

    return u.mapped("diff", z.shape, apply, axis)


def _cumsum(node: cp.Expression, u: Form) -> Shares:
    z, axis = node.args[0], (node.axis or 0) % max(node.ndim, 1)
    backwards = _along(axis, slice(None, None, -1))

    def apply(v: cp.Expression) -> cp.Expression:
        notation = _adjoint_notation("cumsum", v, axis if v.ndim > 1 else None)
        return written_as(cp.cumsum(v[backwards], axis)[backwards], notation)

    yield z, reshaped(u.mapped("cumsum", u.shape, apply, axis) if u.shape else u, z.shape, "C")


def _convolve(node: cp.Expression, u: Form) -> Shares:
    kernel, z = node.args
    if kernel.ndim != 1 or z.ndim != 1:
        yield from _by_jacobian(node, u)
        return

    def correlate(v: cp.Expression) -> cp.Expression:
        valid = cp.convolve(kernel[::-1], v)[kernel.size - 1 : v.size]
        latex = r"\mathrm{correlate}\!\left(#1, #2\right)"
        return written_as(valid, Notation("correlate(#1, #2)", latex, (v, kernel)))

    yield z, u.mapped("correlate", z.shape, correlate, Identity(kernel))


def _stack(node: cp.Expression, u: Form) -> Shares:
    default = {"Hstack": min(1, node.ndim - 1), "Vstack": 0}.get(type(node).__name__)
    axis = (getattr(node, "axis", default) or 0) % node.ndim
    across = node.size // node.shape[axis]
    ends = list(accumulate(z.size // across for z in node.args))
    for z, start, stop in zip(node.args, [0, *ends], ends, strict=False):
        part = start if z.ndim < node.ndim or z.size == node.ndim == 1 else slice(start, stop)
        yield z, reshaped(selected(u, Entries(node.shape, _along(axis, part))), z.shape, "C")


def _diagonal(node: cp.Expression, u: Form) -> Shares:
    """`diag` makes a matrix of a vector and a vector of a matrix; each is the other's adjoint."""
    z = node.args[0]
    if max(z.size, node.size) == 1:
        yield z, reshaped(u, z.shape)
    else:
        kind = "diag" if z.ndim == 2 else "diagonal"
        yield z, u.mapped(kind, z.shape, lambda v: cp.diag(v, node.k), node.k)


def _trace(node: cp.Expression, u: Form) -> Shares:
    z = node.args[0]
    if z.ndim > 2:
        yield from _by_jacobian(node, u)
    else:
        yield z, scaled(broadcast(u, z.shape), cp.Constant(sparse.eye_array(z.shape[0]), name="I"))


def _transpose(node: cp.Expression, u: Form) -> Shares:
    axes = range(node.ndim)[::-1] if node.axes is None else [k % node.ndim for k in node.axes]
    yield node.args[0], transposed(u, tuple(np.argsort(axes).tolist()))


def _by_jacobian(node: cp.Expression, u: Form) -> Shares:
    """Any other linear atom has one argument that varies, and a sparse Jacobian in it."""
    name = function_name(node)
    z = next(arg for arg in node.args if not arg.is_constant())
    if fixed := [p.name() for arg in node.args if arg is not z for p in arg.parameters()]:
        raise ValueError(
            f"The dual of {name} cannot keep the parameter {fixed[0]} as a parameter. "
            "Pass its value as a constant instead."
        )
    stand_in = cp.Variable(z.shape, value=np.zeros(z.shape))
    gradient = node.copy([stand_in if arg is z else arg for arg in node.args]).grad[stand_in]
    jacobian = sparse.csc_array(gradient if sparse.issparse(gradient) else np.atleast_2d(gradient))

    def apply(v: cp.Expression) -> cp.Expression:
        return _flat_product(jacobian, v, z.shape, _adjoint_notation(name, v))

    yield z, u.mapped(name, z.shape, apply, Identity(node))


def _along(axis: int, part: int | slice) -> tuple[int | slice, ...]:
    return (*[slice(None)] * axis, part)


def _flat_product(matrix: Any, v: cp.Expression, shape: Shape, notation: Notation) -> cp.Expression:
    flat = cp.Constant(matrix) @ cp.reshape(v, (prod(v.shape),), order="F")
    return written_as(cp.reshape(flat, shape, order="F"), notation)


def _adjoint_notation(name: str, v: cp.Expression, axis: int | None = None) -> Notation:
    symbol = Notation("#1ᵀ", r"#1^{\top}", (name,))
    inside, parts = ("#2", (v,)) if axis is None else ("#2, #3", (v, f"axis={axis}"))
    meaning = symbol, f"the adjoint of {name}"
    return Notation(
        f"#1({inside})", rf"#1\!\left({inside}\right)", (symbol, *parts), legend=meaning
    )


def _only(weight: Callable[[Any, Form], Form]) -> Callable[[Any, Form], Shares]:
    return lambda node, u: iter([(node.args[0], weight(node, u))])


_ADJOINTS: dict[str, Callable[[Any, Form], Shares]] = {
    "AddExpression": _add,
    "Concatenate": _stack,
    "DivExpression": _divide,
    "Hstack": _stack,
    "MulExpression": _matrix_product,
    "NegExpression": _only(lambda node, u: -u),
    "Sum": _only(spread),
    "Trace": _trace,
    "Vstack": _stack,
    "convolve": _convolve,
    "cumsum": _cumsum,
    "diag_mat": _diagonal,
    "diag_vec": _diagonal,
    "index": _index,
    "multiply": _multiply,
    "reshape": _only(lambda node, u: reshaped(u, node.args[0].shape, node.order)),
    "special_index": _index,
    "transpose": _transpose,
}

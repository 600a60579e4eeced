"""What the author wrote, recognised in the tree that cvxpy made of it."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np
from cvxpy.atoms.affine.binary_operators import MulExpression
from cvxpy.atoms.affine.index import index
from cvxpy.atoms.affine.promote import Promote
from cvxpy.atoms.affine.unary_operators import NegExpression
from cvxpy.atoms.elementwise.power import Power
from scipy import sparse

from convexml.arrays import Array
from convexml.duality.display.notation import notation_of


def dense(value: Any) -> Array:
    """Return the value of an expression as a NumPy array."""
    return np.asarray(value.toarray() if sparse.issparse(value) else value)


def is_literal(node: cp.Expression) -> bool:
    """Tell whether a node is a constant without a name."""
    return isinstance(node, cp.Constant) and node._name is None


def literal_number(node: cp.Expression) -> float | None:
    """Return the real number that fills a constant without a name, if one does."""
    if not is_literal(node) or not node.size or np.iscomplexobj(node.value):
        return None
    if sparse.issparse(node.value):
        return None if node.value.count_nonzero() else 0.0
    entries = np.asarray(node.value)
    first = entries.flat[0]
    return float(first) if first == entries.flat[-1] and (entries == first).all() else None


def is_square(node: cp.Expression) -> bool:
    """Tell whether a node squares each entry of its argument."""
    return isinstance(node, Power) and literal_number(node.p) == 2


def unreshaped(node: cp.Expression) -> cp.Expression:
    """Look through a reshape, under an atom that treats all entries alike."""
    reshaped = isinstance(node, cp.reshape) and notation_of(node) is None
    return unreshaped(node.args[0]) if reshaped else node


def unbroadcast(node: cp.Expression) -> cp.Expression:
    """Strip the nodes with which cvxpy broadcasts: its own two, and products with ones."""
    if isinstance(node, Promote | cp.broadcast_to):
        return unbroadcast(node.args[0])
    if type(node) is MulExpression and node.ndim == 2 and node.args[0].shape[1:] == (1,):
        for ones, other in (node.args, node.args[::-1]):
            if ones.ndim == other.ndim == 2 and literal_number(ones) == 1:
                return unbroadcast(other)
    return node


class Difference(NamedTuple):
    """`cp.diff(of, axis=axis)`, which cvxpy writes as `of[1:] - of[:-1]`."""

    of: cp.Expression
    axis: int

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(n - (axis == self.axis) for axis, n in enumerate(self.of.shape))


def summands(node: cp.Expression) -> Iterator[cp.Expression | Difference]:
    """Yield the terms of a sum, with each pair that `cp.diff` made joined again."""
    terms = node.args[::-1]
    while terms:
        term = terms.pop()
        if terms and (difference := _difference(term, terms[-1])):
            terms.pop()
            yield difference
        else:
            yield term


def _difference(upper: cp.Expression, minus_lower: cp.Expression) -> Difference | None:
    if not (isinstance(upper, index) and isinstance(minus_lower, NegExpression)):
        return None
    lower, of = minus_lower.args[0], upper.args[0]
    if not (isinstance(lower, index) and lower.args[0] is of and upper.shape == lower.shape):
        return None
    whole = [slice(0, length, 1) for length in of.shape]
    for axis, length in enumerate(of.shape):
        wanted = [(*whole[:axis], slice(k, length - 1 + k, 1), *whole[axis + 1 :]) for k in (1, 0)]
        if [upper.key, lower.key] == wanted and upper.ndim == of.ndim:
            return Difference(of, axis)
    return None


class Identity:
    """A node as a dictionary key. Equal constants are one: cvxpy wraps an array at each use."""

    def __init__(self, node: cp.Expression) -> None:
        self.node = node
        self._hash = id(node)
        if isinstance(node, cp.Constant):
            entries = node.value.data if sparse.issparse(node.value) else np.asarray(node.value)
            sample = entries.flat[:: 1 + entries.size // 1024].tobytes()
            self._hash = hash((node._name, node.shape, sparse.issparse(node.value), sample))

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Identity) or self._hash != other._hash:
            return False
        return self.node is other.node or not (self.node.value != other.node.value).sum()

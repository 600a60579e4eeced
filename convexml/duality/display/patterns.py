"""What the author wrote, recognised in the tree that cvxpy made of it."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np
from cvxpy.atoms.affine.binary_operators import MulExpression
from cvxpy.atoms.affine.index import index
from cvxpy.atoms.affine.promote import Promote
from cvxpy.atoms.affine.unary_operators import NegExpression
from scipy import sparse

from convexml.arrays import Array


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


class Constants:
    """Tells when two constants are the same: cvxpy wraps an array anew each time it is used."""

    def __init__(self) -> None:
        self._alike: dict[object, list[cp.Constant]] = defaultdict(list)
        self._first: dict[int, tuple[cp.Constant, cp.Constant]] = {}

    def first(self, node: cp.Expression) -> cp.Expression:
        """Return the first constant seen with this name and value. Other nodes are their own."""
        if not isinstance(node, cp.Constant):
            return node
        if id(node) not in self._first:
            is_sparse = sparse.issparse(node.value)
            entries = node.value.data if is_sparse else np.asarray(node.value)
            sample = entries.flat[:: 1 + entries.size // 1024].tobytes()
            alike = self._alike[node._name, node.shape, is_sparse, sample]
            equal = (other for other in alike if not (other.value != node.value).sum())
            if (first := next(equal, node)) is node:
                alike.append(node)
            self._first[id(node)] = node, first  # holding the node keeps its id unique
        return self._first[id(node)][1]

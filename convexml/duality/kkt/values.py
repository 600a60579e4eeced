"""The values of expressions at a point that rounding may have left just outside a domain."""

from typing import Any

import cvxpy as cp
import numpy as np
import scipy.sparse as sp
from cvxpy.atoms.atom import Atom
from cvxpy.atoms.perspective import PerspectiveAtom
from cvxpy.atoms.suppfunc import SuppFuncAtom

from convexml.arrays import Array

_SELF_EVALUATING = (PerspectiveAtom, SuppFuncAtom)  # their values need more than their arguments'
_INSIDE = 1e-300  # stands for 0 where a logarithm needs a positive number


class Values:
    """A function from expressions to their values, which computes each subexpression once."""

    def __init__(self) -> None:
        self._known: dict[int, tuple[cp.Expression, Any]] = {}  # holding a node reserves its id

    def __call__(self, node: cp.Expression) -> Array:
        return dense(self.stored(node)).reshape(node.shape)

    def stored(self, node: cp.Expression) -> Any:
        """Return the value, leaving sparse data sparse."""
        if id(node) not in self._known:
            self._known[id(node)] = node, self._compute(node)
        return self._known[id(node)][1]

    def _compute(self, node: cp.Expression) -> Any:
        if isinstance(node, cp.Variable):
            value = value_of(node)
            return np.zeros(node.shape) if value is None else value
        if not isinstance(node, Atom) or isinstance(node, _SELF_EVALUATING) or node.size == 0:
            return node.value
        args = [self.stored(arg) for arg in node.args]
        if node.is_atom_affine():
            return node.numeric(args)
        if not all(sp.issparse(arg) or np.isfinite(arg).all() for arg in args):
            return np.full(node.shape, np.nan)  # which some atoms answer with an exception
        value = node.numeric(args)
        if np.isfinite(value).all() or node.is_constant():
            return value
        # How far outside the domain the point lies is judged with the constraints.
        limited = [c.args[1] for c in node._domain() if isinstance(c, cp.constraints.Inequality)]
        return node.numeric([
            np.maximum(given, _INSIDE) if any(arg is side for side in limited) else given
            for arg, given in zip(node.args, args, strict=True)
        ])  # fmt: skip


def value_of(variable: cp.Variable) -> Array | None:
    """Return a variable's value as a dense array, or None."""
    value = variable.value if variable.sparse_idx is None else variable.value_sparse
    return None if value is None else dense(value)


def dense(value: Any) -> Array:
    return np.asarray(value.toarray() if sp.issparse(value) else value, dtype=float)

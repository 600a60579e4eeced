"""The common atoms near a point: as smooth functions of their entries, or extremes of pieces.

A rule returns None where its derivatives say too little, and the atom then stands in conic form,
as every atom without a rule does. That is as exact, and costs a small solve.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import cvxpy as cp
import numpy as np
import scipy.sparse as sp
from cvxpy.atoms.elementwise.huber import HuberAtom
from cvxpy.atoms.elementwise.power import Power
from cvxpy.atoms.pnorm import Pnorm
from cvxpy.atoms.quad_form import QuadForm
from scipy.special import expit

from convexml.arrays import Array

if TYPE_CHECKING:
    from convexml.duality.kkt.lifting import Lifter

# Curvature grows without bound at the tip of a norm and at the edge of entropy's domain. Closer
# than this, it would make a wrong point look pinned in place.
_EDGE = 1e-4
_TRIANGLE_SIZE = 500  # entries up to which a running sum is written as a full triangular matrix

type Form = cp.Expression | None


def local_form(lifter: Lifter, atom: cp.Expression) -> Form:
    """Return an affine expression in the lifter's columns that equals `atom` near the point."""
    rule = next((_RULES[kind] for kind in type(atom).__mro__ if kind in _RULES), None)
    return rule(atom, lifter) if rule else None


def _argument(lifter: Lifter, node: cp.Expression) -> tuple[cp.Expression, Array]:
    return lifter.affine(node), lifter.value(node)


def _is_clear(z: Array) -> bool:
    return bool((z > _EDGE * z.max(initial=1)).all())


def _entrywise(atom: Any, lifter: Lifter, slope: Any, curvature: Any) -> Form:
    def function(z: Array) -> Array:
        return np.reshape(atom.numeric([z]), z.shape)

    argument = _argument(lifter, atom.args[0])
    return lifter.smooth(function, [argument], [slope], [np.sqrt(abs(curvature))])


# Smooth functions of each entry.


def _exp(atom: Any, lifter: Lifter) -> Form:
    return _entrywise(atom, lifter, lifter.value(atom), lifter.value(atom))


def _logistic(atom: Any, lifter: Lifter) -> Form:
    z = lifter.value(atom.args[0])
    return _entrywise(atom, lifter, expit(z), expit(z) * expit(-z))


def _log(atom: Any, lifter: Lifter) -> Form:
    z = lifter.value(atom.args[0]) + isinstance(atom, cp.log1p)
    return _entrywise(atom, lifter, 1 / z, 1 / z**2) if _is_clear(z) else None


def _entropy(atom: Any, lifter: Lifter) -> Form:
    z = lifter.value(atom.args[0])
    return _entrywise(atom, lifter, -np.log(z) - 1, 1 / z) if _is_clear(z) else None


def _power(atom: Any, lifter: Lifter) -> Form:
    z, p = lifter.value(atom.args[0]), float(atom.p.value)
    if p in (0, 1):
        return lifter.affine(atom.args[0] if p else cp.Constant(np.ones(atom.shape)))
    if atom._domain() and not _is_clear(z):
        return None
    return _entrywise(atom, lifter, p * z ** (p - 1), p * (p - 1) * z ** (p - 2))


def _huber(atom: Any, lifter: Lifter) -> Form:
    z, M = lifter.value(atom.args[0]), float(atom.M.value)
    return _entrywise(atom, lifter, 2 * np.clip(z, -M, M), 2.0 * (abs(z) <= M))


# Sums of smooth functions of each entry.


def _total(atom: Any, terms: cp.Expression) -> cp.Expression:
    return cp.sum(terms, axis=atom.axis, keepdims=atom.keepdims)


def _with_kept_axes(atom: Any, lifter: Lifter) -> Array:
    """Return a reduction's value, shaped to broadcast against its argument."""
    shape = np.sum(lifter.value(atom.args[0]), axis=atom.axis, keepdims=True).shape
    return lifter.value(atom).reshape(shape)


def _square_over(
    lifter: Lifter, top: tuple[cp.Expression, Array], bottom: tuple[cp.Expression, Array]
) -> cp.Expression:
    ratio, root = top[1] / bottom[1], np.sqrt(2 / bottom[1])
    return lifter.smooth(
        lambda z, t: z * z / t, [top, bottom], [2 * ratio, -(ratio**2)], [root, -root * ratio]
    )


def _quad_over_lin(atom: Any, lifter: Lifter) -> Form:
    top, bottom = atom.args
    t = lifter.value(bottom)
    if bottom.is_constant() and t.item() > 0:
        z = _argument(lifter, top)
        return _total(atom, lifter.smooth(np.square, [z], [2 * z[1]], [np.sqrt(2)])) / t.item()
    if not _is_clear(t):
        return None
    return _total(atom, _square_over(lifter, _argument(lifter, top), _argument(lifter, bottom)))


def _norm(atom: Any, lifter: Lifter) -> Form:
    """‖z‖ is the least value of (t + Σzᵢ²/t)/2, at t = ‖z‖."""
    length = _with_kept_axes(atom, lifter)
    if atom.p != 2 or not _is_clear(length):
        return None
    t, _ = lifter.column(length)
    squares = _square_over(lifter, _argument(lifter, atom.args[0]), (t, length))
    return (_total(atom, t) + _total(atom, squares)) / 2


def _log_sum_exp(atom: Any, lifter: Lifter) -> Form:
    """log Σ exp(zᵢ) is the least value of t − 1 + Σ exp(zᵢ − t), at t = log Σ exp(zᵢ)."""
    level = _with_kept_axes(atom, lifter)
    (t, _), (z, value) = lifter.column(level), _argument(lifter, atom.args[0])
    share = np.exp(value - level)
    terms = lifter.smooth(np.exp, [(z - t, value - level)], [share], [np.sqrt(share)])
    return _total(atom, t) - 1 + _total(atom, terms)


def _quad_form(atom: Any, lifter: Lifter) -> Form:
    if not atom.args[1].is_constant():
        return None
    z, value = _argument(lifter, atom.args[0])
    Q = lifter.value.stored(atom.args[1])
    hessian = Q + Q.T if sp.issparse(Q) else np.atleast_2d(Q + np.transpose(Q))
    slope = (hessian @ value.ravel()).reshape(value.shape)

    def function(z: Array) -> Array:
        return np.asarray(z.ravel() @ (hessian @ z.ravel()) / 2)

    return lifter.smooth(function, [(z, value)], [slope], [0.0], hessian)


# Piecewise linear functions.


def _cumsum(atom: Any, lifter: Lifter) -> Form:
    z = atom.args[0]
    if z.size > _TRIANGLE_SIZE:
        return None
    basis = np.eye(z.size).reshape((z.size, *z.shape), order="F")
    matrix = np.column_stack([np.ravel(atom.numeric([e]), "F") for e in basis])
    return matrix @ cp.vec(lifter.affine(z), order="F")


def _abs(atom: Any, lifter: Lifter) -> Form:
    return lifter.extreme(lifter.value(atom), [(*_argument(lifter, atom.args[0]), [1, -1])], 1)


def _norm1(atom: Any, lifter: Lifter) -> Form:
    return lifter.affine(_total(atom, cp.abs(atom.args[0])))


def _extreme_argument(atom: Any, lifter: Lifter) -> Form:
    pieces = [(*_argument(lifter, arg), [1]) for arg in atom.args]
    return lifter.extreme(lifter.value(atom), pieces, 1 if atom.is_atom_convex() else -1)


def _extreme_entry(atom: Any, lifter: Lifter) -> Form:
    signs = [1, -1] if isinstance(atom, cp.norm_inf) else [1]
    pieces = [(*_argument(lifter, atom.args[0]), signs)]
    return lifter.extreme(_with_kept_axes(atom, lifter), pieces, 1 if atom.is_atom_convex() else -1)


_RULES: dict[type, Callable[[Any, Lifter], Form]] = {
    cp.exp: _exp,
    cp.logistic: _logistic,
    cp.log: _log,
    cp.entr: _entropy,
    Power: _power,
    HuberAtom: _huber,
    cp.quad_over_lin: _quad_over_lin,
    Pnorm: _norm,
    cp.log_sum_exp: _log_sum_exp,
    QuadForm: _quad_form,
    cp.cumsum: _cumsum,
    cp.abs: _abs,
    cp.norm1: _norm1,
    cp.maximum: _extreme_argument,
    cp.minimum: _extreme_argument,
    cp.max: _extreme_entry,
    cp.min: _extreme_entry,
    cp.norm_inf: _extreme_entry,
}

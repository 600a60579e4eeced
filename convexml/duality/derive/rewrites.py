"""Atoms spelled with other atoms, so that the table of conjugates needs one entry for each idea."""

from collections.abc import Callable
from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np
from cvxpy.atoms.affine.add_expr import AddExpression
from cvxpy.atoms.affine.unary_operators import NegExpression
from cvxpy.atoms.pnorm import Pnorm

from convexml.duality.derive.operations import repeated_to
from convexml.duality.display.patterns import (
    dense,
    is_square,
    literal_number,
    unbroadcast,
    unreshaped,
)

_EVEN = {"abs", "HuberAtom", "norm1", "norm_inf", "Pnorm", "PnormApprox", "QuadForm"}


def rewritten(node: cp.Expression) -> cp.Expression | None:
    """Return an expression with the same entries that is nearer to the table, if there is one."""
    rule = _RULES.get(type(node).__name__)
    simpler = rule(node) if rule else None
    return _as_residual(node) if simpler is None else simpler


def is_hinge(node: cp.Expression) -> bool:
    """Tell whether a node is max(z, 0), entry by entry of z."""
    if not isinstance(node, cp.maximum) or len(node.args) != 2:
        return False
    return literal_number(node.args[1]) == 0 and node.args[0].shape == node.shape


class Pinball(NamedTuple):
    """max(low·z, high·z) for an affine z and two numbers low ≤ high: the loss of a quantile."""

    low: cp.Expression
    high: cp.Expression
    z: cp.Expression


def as_pinball(node: cp.Expression) -> Pinball | None:
    """Recognise the maximum of two multiples of one expression."""
    if not isinstance(node, cp.maximum) or [type(arg) for arg in node.args] != [cp.multiply] * 2:
        return None
    (a, z), (b, other) = (map(unbroadcast, arg.args) for arg in node.args)
    if z is not other or z.shape != node.shape or not z.is_affine():
        return None
    if any(slope.shape or slope.variables() or slope.parameters() for slope in (a, b)):
        return None
    return Pinball(a, b, z) if a.value <= b.value else Pinball(b, a, z)


def _as_residual(node: cp.Expression) -> cp.Expression | None:
    """Turn f(Xw − y) into f(y − Xw) for an even f, so that the dual starts with +yᵀu."""
    is_even = is_square(node) or (type(node).__name__ in _EVEN and node.is_atom_convex())
    flipped = _flipped(node.args[0]) if is_even and node.args[0].is_affine() else None
    return None if flipped is None else node.copy([flipped, *node.args[1:]])


def _flipped(z: cp.Expression) -> cp.Expression | None:
    """Return −z, if z is a difference with the data subtracted, or a multiple of one."""
    if isinstance(z, cp.multiply) and z.args[0].is_constant():
        flipped = _flipped(z.args[1])
        return None if flipped is None else cp.multiply(z.args[0], flipped)
    if not isinstance(z, AddExpression):
        return None
    data = [term for term in z.args if term.is_constant()]
    if not data or not all(isinstance(term, NegExpression) for term in data):
        return None
    if any(isinstance(term.args[0], NegExpression) for term in data):
        return None
    rest = [-term for term in z.args if not term.is_constant()]
    return AddExpression([term.args[0] for term in data] + rest)


def _maximum(node: cp.Expression) -> cp.Expression | None:
    if is_hinge(node) or as_pinball(node):
        return None
    args = [repeated_to(arg, node.shape) for arg in node.args]
    other, floor = sorted(args, key=lambda arg: (arg.is_constant(), arg.is_affine()))[-2:]
    if len(args) == 2 and floor.is_affine():
        is_zero = literal_number(unbroadcast(floor)) == 0
        return cp.pos(other) if is_zero else floor + cp.pos(other - floor)
    if node.shape == ():
        return cp.max(cp.hstack(args))
    return cp.max(cp.vstack([arg if arg.ndim == 1 else cp.vec(arg, "F") for arg in args]), axis=0)


def _minimum(node: cp.Expression) -> cp.Expression:
    return -cp.maximum(*(arg if literal_number(arg) == 0 else -arg for arg in node.args))


def _power(node: Any) -> cp.Expression | None:
    z = node.args[0]
    if node.p_used is None:
        raise ValueError(
            f"The exponent {node.p.name()} is a parameter, and the form of the dual depends on it. "
            "Pass its value as a number instead."
        )
    if node.p_used in (0, 1):
        return z if node.p_used else cp.Constant(np.ones(node.shape))
    if is_square(node) and isinstance(z, Pnorm) and z.p == 2:
        return cp.sum_squares(z.args[0], axis=z.axis, keepdims=z.keepdims)
    return cp.square(z.args[0]) if is_square(node) and isinstance(z, cp.abs) else None


def _quad_over_lin(node: Any) -> cp.Expression | None:
    z, divisor = node.args
    if not divisor.is_constant():
        return None
    squares = cp.square(unreshaped(z) if node.axis is None else z)
    return cp.sum(squares, axis=node.axis, keepdims=node.keepdims) / divisor


def _quad_form(node: cp.Expression) -> cp.Expression | None:
    z, matrix = node.args
    if not matrix.parameters() and not abs(matrix.value).sum():  # cvxpy takes this one as affine
        return cp.Constant(0.0) * cp.sum(z)
    if not node.is_atom_convex():
        return -cp.QuadForm(z, cp.psd_wrap(-matrix))
    return None if z.ndim == 1 else cp.QuadForm(cp.vec(z, "F"), matrix)


def _flat_norm(node: Any) -> cp.Expression | None:
    z = node.args[0]
    return node.copy([unreshaped(z)]) if node.axis is None and unreshaped(z) is not z else None


def _relative_entropy(node: cp.Expression) -> cp.Expression | None:
    z, q = node.args
    is_open = (z.is_constant() and np.all(dense(z.value) >= 0)) or (
        q.is_constant() and np.all(dense(q.value) > 0)
    )
    return -cp.entr(z) - cp.multiply(z, cp.log(q)) if is_open else None


def _kl_divergence(node: cp.Expression) -> cp.Expression | None:
    z, q = node.args
    return cp.rel_entr(z, q) - z + q if z.is_affine() and q.is_affine() else None


_RULES: dict[str, Callable[[Any], cp.Expression | None]] = {
    "Pnorm": _flat_norm,
    "PnormApprox": _flat_norm,
    "Power": _power,
    "PowerApprox": _power,
    "QuadForm": _quad_form,
    "kl_div": _kl_divergence,
    "log1p": lambda node: cp.log(1 + node.args[0]),
    "maximum": _maximum,
    "min": lambda node: -cp.max(-node.args[0], axis=node.axis, keepdims=node.keepdims),
    "minimum": _minimum,
    "norm1": _flat_norm,
    "norm_inf": _flat_norm,
    "quad_over_lin": _quad_over_lin,
    "rel_entr": _relative_entropy,
}

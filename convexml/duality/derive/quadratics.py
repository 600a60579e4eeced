"""The conjugates of squares and quadratic forms."""

from typing import Any

import cvxpy as cp
import numpy as np
from scipy import sparse

from convexml.duality.derive.adjoints import product
from convexml.duality.derive.entry import NONNEGATIVE, Entry, Part, box, epigraph, over
from convexml.duality.derive.forms import Form
from convexml.duality.derive.operations import scaled, uniform
from convexml.duality.derive.writing import is_positive, nonnegative, unsigned, written
from convexml.duality.display.notation import Notation, written_as
from convexml.duality.display.patterns import dense
from convexml.duality.display.typeset import Binding

_WORST_CONDITION = 1e6  # an inverse loses this factor, and solvers start from about 1e-10
_LARGEST_INVERSE = {False: 1000, True: 200}  # rows, by sparsity: an inverse is dense, and costs n³


def _square(_: Any, u: Form, s: Form) -> Part:
    """h = u²/4s."""
    if is_positive(s):
        size = u.terms[u.lead] if len(u.terms) == 1 else float(bool(u.terms))  # (2u)² is 4u²
        square = Form.of(cp.square(unsigned(u * (1 / (size or 1)))))
        return Part(over(square * size, s * 4) * size)  # size² alone may overflow
    if level := uniform(s):
        return Part(Form.of(cp.quad_over_lin(unsigned(u), written(level * 4))), is_smooth=False)

    def cone(t: cp.Variable) -> cp.Constraint:  # u² ≤ 4st = (s + t)² − (s − t)²
        v, weight, top = (cp.vec(e, "F") for e in (written(u), written(s), t))
        return cp.SOC(weight + top, cp.vstack([v, weight - top]))

    return epigraph(cp.square(unsigned(u)) / written(s * 4), s, cone)


def _squared_hinge(node: Any, u: Form, s: Form) -> Part:
    """h = u²/4s, on u ≥ 0."""
    part = _square(node, u, s)
    return part._replace(constraints=[*part.constraints, nonnegative(u)])


def _huber(node: Any, u: Form, s: Form) -> Part:
    """h = u²/4s, on |u| ≤ 2Ms."""
    part = _square(node, u, s)
    return part._replace(constraints=[*part.constraints, *box(u, scaled(s * 2, node.M))])


SQUARE = Entry(_square, slope=lambda z: Form.of(z) * 2, divides=True)
HUBER = Entry(_huber, divides=True)
SQUARED_HINGE = Entry(
    _squared_hinge,
    NONNEGATIVE,
    slope=lambda z: Form.of(cp.pos(z)) * 2,
    argument=lambda node: node.args[0].args[0],
    divides=True,
)


def quadratic_form(node: cp.Expression, s: Form) -> Entry:
    """Choose among three identities for s·zᵀQz, by what Q and s allow."""
    Q = node.args[1]
    is_small = Q.shape[0] <= _LARGEST_INVERSE[sparse.issparse(Q.value)]
    if is_small and not Q.parameters() and (is_positive(s) or not s.is_constant):
        spectrum, basis = np.linalg.eigh(dense(Q.value))
        if spectrum[0] * _WORST_CONDITION > spectrum[-1]:
            return _by_inverse(Q, (basis / np.sqrt(spectrum)).T)
    return _by_itself(Q) if s.is_constant else _by_root(Q)


def _by_inverse(Q: cp.Expression, whitening: Any) -> Entry:
    """h = uᵀQ⁻¹u/4s, where Q⁻¹ = WᵀW."""

    def h(_: Any, u: Form, s: Form) -> Part:
        v = unsigned(u)
        latex = r"@1^{\top} @2^{-1} @1"
        notation = Notation("@1ᵀ@2⁻¹@1", latex, (v, Q), Binding.MATRIX_PRODUCT)
        if is_positive(s):
            return Part(over(Form.of(written_as(cp.sum_squares(whitening @ v), notation)), s * 4))
        shown = written_as(cp.Variable(), notation) / written(s * 4)
        cost = written_as(cp.quad_over_lin(whitening @ v, written(s * 4)), shown)
        return Part(Form.of(cost), is_smooth=False)

    return Entry(h, slope=lambda z: product(Q, Form.of(z), transpose=False) * 2)


def _by_root(Q: cp.Expression) -> Entry:
    """zᵀQz = ‖Rz‖² with R = Q^½, so h = ‖u‖²/4s and Ru multiplies z."""

    def root() -> Any:
        spectrum, basis = np.linalg.eigh(dense(Q.value))
        return (basis * np.sqrt(spectrum.clip(0))) @ basis.T

    R = cp.CallbackParam(root, Q.shape) if Q.parameters() else cp.Constant(root())
    written_as(R, Notation("@1^½", "@1^{1/2}", (Q,), Binding.POWER))
    return Entry(
        _square,
        slope=lambda z: product(R, Form.of(z), transpose=False) * 2,
        pull=lambda u: product(R, u, transpose=False),
    )


def _by_itself(Q: cp.Expression) -> Entry:
    """zᵀQz = max over u of 2uᵀQz − uᵀQu, which holds for a singular Q too (Dorn, 1960)."""
    return Entry(
        lambda _, u, s: Part(Form.of(cp.QuadForm(written(u), cp.psd_wrap(Q)))),
        slope=Form.of,
        pull=lambda u: product(Q, u, transpose=False) * 2,
        is_outside=True,
    )

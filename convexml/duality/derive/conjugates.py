"""The table of conjugates: one entry an atom, for s·f(z) = max over u of ⟨u, z⟩ − h(u, s).

h(u, s) = s·f*(u/s) is the perspective of the conjugate. The weight s is a constant for a term of
the objective, and a multiplier for a term of a constraint or of another atom.
"""

from collections.abc import Callable
from operator import neg
from typing import Any

import cvxpy as cp
from cvxpy.atoms.elementwise.power import Power
from cvxpy.atoms.pnorm import Pnorm

from convexml.duality.derive import quadratics
from convexml.duality.derive.adjoints import axes_of, spread
from convexml.duality.derive.entry import (
    MATRIX,
    NONNEGATIVE,
    Entry,
    Part,
    box,
    epigraph,
    over,
    times,
)
from convexml.duality.derive.forms import ONE, Form
from convexml.duality.derive.operations import broadcast, scaled, summed
from convexml.duality.derive.rewrites import Pinball, as_pinball, is_hinge
from convexml.duality.derive.writing import equal, is_positive, nonnegative, unsigned, written
from convexml.duality.display.notation import Notation, written_as
from convexml.duality.display.typeset import Binding


def entry_for(node: Any, s: Form) -> Entry | None:
    """Return the entry for an atom of weight s, or None if only its conic form will do."""
    if isinstance(node, cp.QuadForm):
        return quadratics.quadratic_form(node, s)
    if pinball := as_pinball(node):
        return _between_slopes(pinball)
    if isinstance(node, Pnorm):
        return Entry(_p_norm) if node.p > 1 else None
    if isinstance(node, Power) and node.p_used == 2:
        return quadratics.SQUARED_HINGE if is_hinge(node.args[0]) else quadratics.SQUARE
    if isinstance(node, Power):
        return _root_or_inverse(node.p_used) if node.p_used < 1 and is_positive(s) else None
    if isinstance(node, cp.log_det | cp.lambda_max) and node.args[0].ndim != 2:
        return None
    if isinstance(node, cp.log_det) and not is_positive(s):
        return None
    return _TABLE.get(type(node).__name__)


# A norm's conjugate is 0 on the ball of radius s in the dual norm.


def _absolute(node: Any, u: Form, s: Form) -> Part:
    return Part(constraints=box(u, spread(node, s)))


def _p_norm(node: Any, u: Form, s: Form) -> Part:
    q = node.p / (node.p - 1)
    size = type(node)(unsigned(u), q, node.axis, node.keepdims, node.max_denom)
    return Part(constraints=[size <= written(s)], is_smooth=is_positive(s))


def _ball(dual_norm: Callable[[Any, cp.Expression], cp.Expression]) -> Entry:
    def h(node: Any, u: Form, s: Form) -> Part:
        return Part(constraints=[dual_norm(node, unsigned(u)) <= written(s)], is_smooth=False)

    return Entry(h)


# A maximum's conjugate is 0 on the weights that it may put on its entries.


def _adds_up_to(node: Any, u: Form, s: Form) -> cp.Constraint:
    return equal(written(summed(u, axes_of(node), node.shape)), written(s))


def _hinge(_: Any, u: Form, s: Form) -> Part:
    return Part(constraints=[written(u) >= 0, written(u) <= written(s)])


def _between_slopes(pinball: Pinball) -> Entry:
    def h(_: Any, u: Form, s: Form) -> Part:
        low, high = (written(scaled(s, slope)) for slope in (pinball.low, pinball.high))
        return Part(constraints=[low <= written(u), written(u) <= high])

    return Entry(h, argument=lambda _: pinball.z)


def _max(node: Any, u: Form, s: Form) -> Part:
    return Part(constraints=[_adds_up_to(node, u, s), nonnegative(u)])


def _sum_largest(node: Any, u: Form, s: Form) -> Part:
    count = cp.Expression.cast(min(node.k, u.size // s.size))
    bounds = _hinge(node, u, spread(node, s)).constraints
    return Part(constraints=[_adds_up_to(node, u, scaled(s, count)), *bounds])


def _lambda_max(_: Any, u: Form, s: Form) -> Part:
    return Part(constraints=[equal(cp.trace(written(u)), written(s)), cp.PSD(written(u))])


# The conjugates of exponentials are entropies, and the reverse.


def _entropy(s: Form, *shares: Form) -> Form:
    """Return the sum of u·log(u/s) over the shares u."""
    if not is_positive(s):
        terms = [cp.rel_entr(written(u), written(s)) for u in shares]
        return Form.of(sum(terms[1:], terms[0]))
    terms = [cp.entr(written(over(u, s))) for u in shares]
    return -times(Form.of(sum(terms[1:], terms[0])), s)


def _exp(_: Any, u: Form, s: Form) -> Part:
    return Part(_entropy(s, u) - u, [nonnegative(u)], is_smooth=False)


def _logistic(node: Any, u: Form, s: Form) -> Part:
    return Part(_entropy(s, u, s - u), _hinge(node, u, s).constraints, is_smooth=False)


def _log_sum_exp(node: Any, u: Form, s: Form) -> Part:
    return Part(_entropy(spread(node, s), u), _max(node, u, s).constraints, is_smooth=False)


def _entr(_: Any, u: Form, s: Form) -> Part:
    """h = s·exp(u/s − 1)."""
    if is_positive(s):
        return Part(times(Form.of(cp.exp(written(over(u, s) - broadcast(ONE, u.shape)))), s))
    cost = cp.multiply(written(s), cp.exp(written(u) / written(s) - 1))
    return epigraph(cost, s, lambda t: cp.ExpCone(written(u - s), written(s), t))


def _log(_: Any, u: Form, s: Form) -> Part:
    """h = −s·log(u/s) − s."""
    if is_positive(s):
        return Part(-times(Form.of(cp.log(written(over(u, s)))), s) - s, is_smooth=False)
    return Part(Form.of(cp.rel_entr(written(s), written(u))) - s, is_smooth=False)


def _log_det(_: Any, u: Form, s: Form) -> Part:
    """h = −s·log det(u/s) − ns."""
    return Part(
        -times(Form.of(cp.log_det(written(over(u, s)))), s) - s * u.shape[0], is_smooth=False
    )


def _root_or_inverse(p: Any) -> Entry:
    """For zᵖ with p < 1: h = ±s(1 − p)(u/|p|s)^q with 1/p + 1/q = 1, and the sign of p."""

    def h(_: Any, u: Form, s: Form) -> Part:
        power = cp.power(written(over(u, s * float(abs(p)))), p / (p - 1))
        return Part(times(Form.of(power), s) * float((1 - p) * p / abs(p)), is_smooth=False)

    def slope(z: cp.Expression) -> Form:
        return Form.of(cp.power(z, p - 1)) * float(abs(p))

    return Entry(h, NONNEGATIVE, slope, neg, domain="nonneg")


def _printed(text: str, latex: str, binding: Binding = Binding.ATOM) -> Callable[[Any], Form]:
    """Return a slope that cvxpy has no atom for; slopes are only ever printed."""
    return lambda z: Form.of(written_as(cp.Variable(z.shape), Notation(text, latex, (z,), binding)))


_SIGMOID = _printed("sigmoid(#1)", r"\operatorname{sigmoid}\left(#1\right)")
_SOFTMAX = _printed("softmax(#1)", r"\operatorname{softmax}\left(#1\right)")
_INVERSE = _printed("@1⁻¹", "@1^{-1}", Binding.POWER)

_TABLE = {
    "HuberAtom": quadratics.HUBER,
    "abs": Entry(_absolute),
    "entr": Entry(_entr, slope=lambda z: Form.of(cp.log(z) + 1), domain="nonneg"),
    "exp": Entry(_exp, NONNEGATIVE, lambda z: Form.of(cp.exp(z)), divides=True),
    "lambda_max": Entry(_lambda_max, MATRIX, domain="symmetric"),
    "log": Entry(_log, NONNEGATIVE, lambda z: Form.of(cp.power(z, -1)), neg, domain="nonneg"),
    "log_det": Entry(_log_det, MATRIX, _INVERSE, neg, domain="PSD", is_symmetric=True),
    "log_sum_exp": Entry(_log_sum_exp, NONNEGATIVE, _SOFTMAX, divides=True),
    "logistic": Entry(_logistic, NONNEGATIVE, _SIGMOID, divides=True),
    "max": Entry(_max, NONNEGATIVE),
    "maximum": Entry(_hinge, NONNEGATIVE),
    "norm1": Entry(_absolute),
    "normNuc": _ball(lambda _, u: cp.sigma_max(u)),
    "norm_inf": _ball(lambda node, u: cp.norm1(u, axis=node.axis, keepdims=node.keepdims)),
    "sigma_max": _ball(lambda _, u: cp.normNuc(u)),
    "sum_largest": Entry(_sum_largest, NONNEGATIVE),
}

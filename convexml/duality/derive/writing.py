"""From forms back to cvxpy, grouped and ordered as a person would write them."""

from collections import defaultdict
from fractions import Fraction
from functools import reduce
from math import isclose, log10

import cvxpy as cp
import numpy as np
from cvxpy.atoms.affine.add_expr import AddExpression

from convexml.arrays import EPS, Array
from convexml.duality.derive.forms import ZERO, Factors, Form, Term
from convexml.duality.display.notation import notation_of
from convexml.duality.display.patterns import dense
from convexml.errors import ConvexMLError

_DENOMINATORS = (3, 4, 6, 8)  # 3/4 reads better than 0.75, but 7/20 no better than 0.35


def written(form: Form) -> cp.Expression:
    """Return a form as an expression."""
    parts = [_product(group) for group in _groups(form)]
    if not parts:
        return cp.promote(cp.Constant(0.0), form.shape)
    return AddExpression(parts) if parts[1:] else parts[0]


def unsigned(form: Form) -> cp.Expression:
    """Write a form or its negative, whichever starts with a plus: for use in an even function."""
    return written(form * _leading_sign(form))


def _leading_sign(form: Form) -> int:
    return -1 if form.terms and form.terms[form.lead] < 0 else 1


def value_of(form: Form) -> Array:
    """Return the present value of a form."""
    return dense(written(form).value).reshape(form.shape)


def is_positive(form: Form) -> bool:
    """Tell whether a form is a constant that one may divide by, with a sign that cvxpy knows."""
    return form.is_constant and written(form).is_nonneg() and bool(np.all(value_of(form) > 0))


def nonnegative(form: Form) -> cp.Constraint:
    """Write `form ≥ 0`, with variables on the left."""
    sign, left, right = _sides(form)
    return left >= right if sign > 0 else left <= right


def equal(left: cp.Expression, right: cp.Expression) -> cp.Constraint:
    """Write `left = right` in that order: `==` swaps them if right's class derives from left's."""
    return cp.constraints.Equality(left, right)


def equality(form: Form) -> tuple[int, cp.Constraint]:
    """Return a sign, and the constraint sign·form = 0."""
    sign, left, right = _sides(form)
    return sign, equal(left, right)


def _sides(form: Form) -> tuple[int, cp.Expression, cp.Expression]:
    """Return a sign and two expressions with left − right = sign·form, and few minus signs."""
    varying = form.where(lambda term: term.base is not None)
    is_whole = len(_groups(varying)) == 1
    sign = _leading_sign(varying) if is_whole or varying.is_negative else 1
    constant = (form - varying) * sign
    movable = _groups(constant if constant.terms else varying * sign)
    right = -Form.sum(form.shape, (group for group in movable if group.is_negative))
    left = form * sign + right
    # A plain 0 prints best, but the other side must then give the constraint its shape.
    return sign, written(left), written(right if right.terms else ZERO)


def _groups(form: Form) -> list[Form]:
    """Gather Xᵀa − Xᵀb into Xᵀ(a − b). Constants go last, and a plus sign first."""
    alike = defaultdict(list)
    for term in form:
        alike[term.outer if term.kind and _is_linear(term) else term.lead].append(term)
    groups = [Form.sum(form.shape, terms) for terms in alike.values()]
    groups.sort(key=lambda group: (group.is_constant, not _is_linear(group)))
    first = next((k for k, group in enumerate(groups) if not group.is_negative), 0)
    return groups[first : first + 1] + groups[:first] + groups[first + 1 :]


def _is_linear(form: Form) -> bool:
    return all(base.node.is_affine() and notation_of(base.node) is None for base in form.bases)


def _product(group: Form) -> cp.Expression:
    """Write terms that share their outermost map, with any common coefficient in front."""
    if group.kind == "broadcast":
        return group.outer.apply(written(group.inner))
    coefficients = {(abs(number), term.factors) for term, number in group.terms.items()}
    size, factors = coefficients.pop() if len(coefficients) == 1 else (1.0, Term().factors)
    number = -size if group.is_negative else size
    if group.kind:
        rest = {term: n / number for term, n in group.inner.terms.items()}
        body = group.outer.apply(written(Form(group.outer.source, rest).with_factors(factors, -1)))
    else:
        body = None if group.lead.base is None else group.lead.base.node
    product = _with_coefficient(size, factors, body)
    return -product if number < 0 else product


def _with_coefficient(size: float, factors: Factors, body: cp.Expression | None) -> cp.Expression:
    top, bottom = ([cp.Constant(n)] * (n != 1) for n in _as_fraction(size))
    for factor, power in sorted(factors, key=lambda pair: str(pair[0].node)):
        (top if power > 0 else bottom).extend([factor.node] * abs(power))
    top += [] if body is None else [body]
    product = reduce(cp.multiply, top) if top else cp.Constant(1.0)
    return product / reduce(cp.multiply, bottom) if bottom else product


def _as_fraction(size: float) -> tuple[float, float]:
    """Return a numerator and a denominator: 1/n and simple fractions as such, others over 1."""
    if not np.isfinite(size):
        raise ConvexMLError(
            "A coefficient of the dual overflows float64. Scale the objective down."
        )
    guess = Fraction(size).limit_denominator(10**7)
    is_simple = guess.numerator == 1 or (guess.denominator in _DENOMINATORS and size < 2)
    if is_simple and isclose(guess, size, rel_tol=4 * EPS) and not log10(guess).is_integer():
        return guess.numerator, guess.denominator
    return (1 if isclose(size, 1, rel_tol=4 * EPS) else size), 1

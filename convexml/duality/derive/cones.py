"""Constraints as membership of a cone, whose multipliers lie in the dual cone."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import cvxpy as cp
import numpy as np
from cvxpy.constraints import PSD, SOC, Equality, Inequality, NonNeg, NonPos, Zero

from convexml.arrays import Array
from convexml.duality.derive.entry import MATRIX, Part
from convexml.duality.derive.forms import Form
from convexml.duality.derive.operations import repeated_to
from convexml.duality.derive.writing import nonnegative, written
from convexml.duality.display.notation import written_as
from convexml.duality.display.patterns import (
    dense,
    is_literal,
    literal_number,
    unbroadcast,
    unreshaped,
)
from convexml.duality.display.symbols import INLINE_ENTRIES

_OF_INEQUALITIES = ("lambda", "mu", "kappa", "tau")
_OF_EQUALITIES = ("nu", "eta", "zeta")


class Pricing(NamedTuple):
    """A constraint adds sign·⟨multiplier, term⟩ to the Lagrangian, for each of its terms."""

    sign: int
    terms: Sequence[cp.Expression]
    domain: Callable[[Sequence[Form]], Part]
    letters: Sequence[str] = _OF_INEQUALITIES


def pricing(constraint: cp.Constraint) -> Pricing:
    """Return how a constraint enters the Lagrangian, with cvxpy's signs."""
    if isinstance(constraint, Equality | Zero):
        return Pricing(1, [constraint.expr], lambda _: Part(), _OF_EQUALITIES)
    if isinstance(constraint, Inequality | NonNeg | NonPos):
        sign, term = _excess(constraint)
        return Pricing(sign, [term], lambda u: Part(constraints=[nonnegative(u[0])]))
    if isinstance(constraint, PSD):
        return Pricing(
            -1, constraint.args, lambda u: Part(constraints=[PSD(written(u[0]))]), MATRIX
        )
    terms = list(constraint.args)
    if isinstance(constraint, SOC) and unreshaped(terms[0]).shape == ():
        terms[0] = unreshaped(terms[0])
    return Pricing(
        -1, terms, lambda u: Part(constraints=[_dual_cone(constraint, u)], is_smooth=False)
    )


def _dual_cone(cone: cp.Constraint, multipliers: Sequence[Form]) -> cp.Constraint:
    args = [written(u) for u in multipliers]
    if isinstance(cone, SOC):
        return SOC(*args, axis=cone.axis)
    try:
        return cone._dual_cone(*args)
    except AttributeError, NotImplementedError:
        raise ValueError(
            f"The dual cone of {type(cone).__name__} is not known. Write the constraint with "
            "second-order, exponential, power or semidefinite cones."
        ) from None


def _excess(constraint: cp.Constraint) -> tuple[int, cp.Expression]:
    """Return a sign and a term whose product the constraint keeps at or below 0."""
    if not isinstance(constraint, Inequality):
        return (-1 if isinstance(constraint, NonNeg) else 1), constraint.expr
    low, high = constraint.args
    bounded = np.ones(constraint.shape, dtype=bool)
    for side, unlimited in ((low, -np.inf), (high, np.inf)):
        if side.is_constant() and np.isinf(limit := dense(side.value)).any():
            if side.parameters():
                raise ValueError(
                    f"The parameter {side.parameters()[0].name()} holds an infinite bound, and the "
                    "dual has no multiplier for those. Use a finite bound, or a constant."
                )
            bounded &= limit != unlimited
    if not bounded.any():
        return 1, cp.Constant(np.zeros(0))
    if not bounded.all():  # an entry without a bound needs no multiplier
        low, high = (_bounded_part(side, bounded) for side in (low, high))
    if literal_number(unbroadcast(low)) == 0 and high.size >= low.size:
        return -1, high
    return 1, low - high


def _bounded_part(side: cp.Expression, bounded: Array) -> cp.Expression:
    """Pick the entries that have a bound; from data, as new data that holds nothing infinite."""
    part = repeated_to(side, bounded.shape)[bounded]
    if side.variables() or side.parameters():
        return part
    finite = cp.Constant(dense(part.value))
    return finite if is_literal(side) and side.size <= INLINE_ENTRIES else written_as(finite, part)

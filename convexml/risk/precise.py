"""A squared loss and its gradient in doubled precision, for designs whose scores cancel.

In a polynomial of high degree the terms xⱼwⱼ can be 1e12 times their sum, and float64 then keeps
too little of the residual to improve a point or to judge it.
"""

from collections.abc import Iterator

import numpy as np

from convexml.arrays import Array, dense
from convexml.risk import doubled
from convexml.risk.model import Risk
from convexml.risk.moments import COMPILED_ENTRIES
from convexml.threads import in_order, parts

_COST = 64  # of an entry of X, in multiply-adds


def force_and_loss(risk: Risk, theta: Array, low: Array) -> tuple[Array, float]:
    """Return minus the gradient of P at (w, b) = θ + low, and the loss, rounded only at the end."""
    lam = np.append(np.full(theta.size - 1, risk.penalty.curvature), (0, 0))
    sums, sums_low = doubled.accumulate((0, 0), -lam, (np.append(theta, 0), np.append(low, 0)))
    for part, part_low in _partial_sums(risk, theta, low):
        sums, lost = doubled.add(sums, part)
        sums_low += lost + part_low
    sums += sums_low
    return sums[:-1], float(sums[-1]) / 2


def _partial_sums(risk: Risk, theta: Array, low: Array) -> Iterator[doubled.Pair]:
    """Yield [X 1 e]ᵀ(c∘e), where e holds the residuals, for one part of the rows after another."""
    X, m = risk.features.X, risk.y.size
    if m * X.shape[1] >= COMPILED_ENTRIES:
        from convexml.risk.passes import doubled_sums

        pieces = parts(m, cost=_COST * (X.size / m + 1))
        yield from in_order(lambda rows: doubled_sums(X, risk.y, risk.c, theta, low, rows), pieces)
        return
    columns = np.column_stack([dense(X), np.ones(m), risk.y])
    residual = doubled.dot(columns, np.append(-theta, 1), np.append(-low, 0))
    columns[:, -1] = residual[0]
    yield doubled.dot(columns.T, *doubled.accumulate((0, 0), risk.c, residual))

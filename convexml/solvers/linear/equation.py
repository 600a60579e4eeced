"""The Newton equation of the k rows that are free to move, solved in the cheapest of three ways.

An n×n factor serves where n is at most about k, a k×k one where n is larger, and conjugate
gradients where both are large.
"""

from functools import cached_property

import numpy as np

from convexml.arrays import Array, dense
from convexml.risk.curvature import MAX_FACTORED
from convexml.solvers.linear import factors
from convexml.solvers.linear.conjugate import Preconditioner, conjugate_gradients
from convexml.solvers.linear.rows import Rows
from convexml.solvers.linear.span import MOST_INNER_ROWS

_PRODUCTS = 100  # about what conjugate gradients take for a step
_MOST_PRODUCTS = 1000
_ERROR = 0.1  # of a step by conjugate gradients
_CALL = 1e5  # the fixed cost of a product, in dense entries
_LEAST_PIVOT = 1e-12  # a factor then still has four digits, and Newton's method finds the rest
_SMALL_FACTOR = 100  # up to this many columns, an n×n factor costs less than the calls around it
_WORTH_UPDATING = 1e6  # multiply-adds in a Gram matrix


def is_direct(rows: Rows, k: int) -> bool:
    """Tell whether a factor costs less than conjugate gradients, for k of these rows."""
    m, n = rows.shape
    side, product = min(k, n), 2 * rows.pass_cost * k / m + _CALL
    return bool(side <= MAX_FACTORED and side**3 / 16 <= _PRODUCTS * product)


class Equation:
    """(ZᵀHZ + diag(1, …, 1, 0)) d = force, where H is σ on the free rows and 0 on the others."""

    def __init__(self, rows: Rows, sigma: Array) -> None:
        self.rows, self.sigma = rows, sigma
        self._last: tuple[Array, Array] | None = None

    def solve(self, is_free: Array, force: Array) -> tuple[Array, bool]:
        """Return d, and whether it is more than an approximation."""
        rows, free = self.rows, np.flatnonzero(is_free)
        h = self.sigma[free]
        if free.size == 0:  # nothing resists b, and the line search will find how far it goes
            return np.append(force[:-1], force[-1] / self.sigma.max()), False
        if not is_direct(rows, free.size):
            rows = rows.take(free)
            M = Preconditioner.of(rows, h, 1.0, evened=True)
            d = conjugate_gradients(rows, h, 1.0, force, M, error=_ERROR, limit=_MOST_PRODUCTS)
            return d[0], False
        if rows.shape[1] > max(2 * free.size, _SMALL_FACTOR):
            inverse = factors.by_rows(rows.take(free), self._inner(free), h, _LEAST_PIVOT)
        else:
            inverse = factors.by_columns(rows, self._gram(is_free, free).copy(), 1.0, _LEAST_PIVOT)
        return (inverse or factors.carefully(rows.take(free), h, 1.0))(force), True

    def _gram(self, is_free: Array, free: Array) -> Array:
        """Return the free rows' Gram matrix: from the last one, if few rows have changed."""
        rows, sigma = self.rows, self.sigma
        is_large = free.size * rows.shape[1] ** 2 > _WORTH_UPDATING
        if self._last and is_large and 2 * np.count_nonzero(is_free != self._last[0]) < free.size:
            was_free, gram = self._last
            if (entered := np.flatnonzero(is_free > was_free)).size:
                gram += rows.gram(entered, sigma[entered])
            if (left := np.flatnonzero(is_free < was_free)).size:
                gram -= rows.gram(left, sigma[left])
        else:
            gram = rows.gram(free, sigma[free])
        self._last = is_free.copy(), gram
        return gram

    def _inner(self, free: Array) -> Array:
        if self.sigma.size <= min(MOST_INNER_ROWS, 3 * free.size):
            return self._all_inner.take(free, axis=0).take(free, axis=1)
        return _inner_products(self.rows.take(free))

    @cached_property
    def _all_inner(self) -> Array:
        return _inner_products(self.rows)


def _inner_products(rows: Rows) -> Array:
    X = rows.matrix()
    return np.ascontiguousarray(dense(X @ X.T))

"""The quadratic program that cvxpy hands a solver, its scaling, and its KKT error."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp

from convexml.arrays import Array, power_of_two

_SCALING_PASSES = 6  # each halves the logarithm of the imbalance that is left
_FLOOR = 1e-3  # of the largest row: what a row whose own terms vanish is measured against


@dataclass(frozen=True)
class QP:
    """minimize ½xᵀPx + qᵀx subject to Ax = b on the first `equalities` rows, Ax ≤ b on the rest.

    P and A are sparse, in COO form. The multipliers y belong to the Lagrangian term yᵀ(Ax − b).
    """

    P: Any
    q: Array
    A: Any
    b: Array
    equalities: int

    @cached_property
    def At(self) -> Any:
        return self.A.T

    @cached_property
    def is_equality(self) -> Array:
        return np.arange(self.b.size) < self.equalities

    @cached_property
    def is_bound(self) -> Array:
        """Flag the rows that hold a single variable."""
        return np.asarray(np.bincount(self.A.row, minlength=self.b.size) == 1)

    @cached_property
    def _magnitudes(self) -> tuple[Any, Any, Any]:
        A = abs(self.A)
        return abs(self.P), A, A.T

    def value(self, x: Array) -> float:
        return float(x @ (times(self.P, x) / 2 + self.q))

    def gradient(self, x: Array, y: Array) -> Array:
        """Return the Lagrangian's gradient in x."""
        return np.asarray(times(self.P, x) + self.q + times(self.At, y))

    def excess(self, x: Array) -> Array:
        """Return Ax − b."""
        return times(self.A, x) - self.b

    def error(self, x: Array, y: Array) -> float:
        """Return the worst KKT residual, each relative to the terms that it sums.

        A row with a multiplier must hold with equality, which is complementarity.
        """
        P, A, At = self._magnitudes
        excess = self.excess(x)
        violation = np.where(self.is_equality | (y != 0), abs(excess), excess)
        stationarity = _relative(
            abs(self.gradient(x, y)), times(P, abs(x)) + abs(self.q) + times(At, abs(y))
        )
        # A limit that is far away is no term: one of 1e30 would hide every other row.
        feasibility = _relative(violation, times(A, abs(x)) + abs(self.b) * (violation >= 0))
        return float(np.nan_to_num(np.maximum(stationarity, feasibility), nan=np.inf))

    def is_worse_than_origin(self, x: Array, y: Array) -> bool:
        """Tell whether a point's absolute residuals exceed those of x = y = 0."""

        def residual(gradient: Array, excess: Array) -> float:
            violation = np.where(self.is_equality, abs(excess), excess)
            return float(max(abs(gradient).max(initial=0), violation.max(initial=0)))

        return residual(self.gradient(x, y), self.excess(x)) > residual(self.q, -self.b)

    def equilibrated(self) -> tuple["QP", Array, Array]:
        """Return this program with rows and columns of like size, and the factors that undo it.

        This is Ruiz's iteration on [P Aᵀ; A 0], in powers of two so that it is exact. A point
        (x, y) of the result is (x·x_unit, y·y_unit) here.
        """
        P, A = self.P, self.A
        columns, rows = np.ones(self.q.size), np.ones(self.b.size)
        curvature, coupling = abs(P.data), abs(A.data)

        def objective_scale() -> float:
            largest = (curvature * columns[P.row] * columns[P.col]).max(initial=0)
            return float(1 / power_of_two(max(largest, abs(self.q * columns).max(initial=0))))

        cost = objective_scale()
        for _ in range(_SCALING_PASSES):
            entries = coupling * rows[A.row] * columns[A.col]
            column_size, row_size = np.zeros_like(columns), np.zeros_like(rows)
            np.maximum.at(column_size, P.col, cost * curvature * columns[P.row] * columns[P.col])
            np.maximum.at(column_size, A.col, entries)
            np.maximum.at(row_size, A.row, entries)
            columns /= power_of_two(np.sqrt(column_size))
            rows /= power_of_two(np.sqrt(row_size))
        cost = objective_scale()
        scaled = QP(
            sp.coo_array((cost * P.data * columns[P.row] * columns[P.col], P.coords), P.shape),
            cost * columns * self.q,
            sp.coo_array((A.data * rows[A.row] * columns[A.col], A.coords), A.shape),
            rows * self.b,
            self.equalities,
        )
        return scaled, columns, rows / cost


def times(matrix: Any, vector: Array) -> Array:
    """Return matrix @ vector as a vector; SciPy's COO gives a scalar for a single row."""
    return np.atleast_1d(matrix @ vector)


def _relative(residual: Array, terms: Array) -> float:
    scale = terms + _FLOOR * terms.max(initial=0) + np.finfo(float).tiny
    return float((residual / scale).max(initial=0))

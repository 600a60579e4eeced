"""The quadratic program that cvxpy hands a solver, its scaling, and its KKT error."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp

from convexml.arrays import DENSE_ENTRIES, Array, power_of_two
from convexml.backend.bordered import Bordered

_SCALING_PASSES = 6  # each halves the logarithm of the imbalance that is left
_BORDERED_SIZE = 1000  # variables and rows from which the structure repays the search for it
_FLOOR = 1e-3  # of the largest row: what a row whose own terms vanish is measured against
_ZERO = 1e-7  # of its natural size: what a vector that vanishes whole is measured against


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
    def operators(self) -> tuple[Any, Any]:
        """P and A, in the form that multiplies fastest."""
        is_small = self.q.size * (self.q.size + self.b.size) <= DENSE_ENTRIES
        P, A = (each.toarray() if is_small else each.tocsr() for each in (self.P, self.A))
        return P, A

    @cached_property
    def bordered(self) -> Bordered | None:
        """The matrix [P Aᵀ; A 0], if it is large and has that form."""
        if self.q.size + self.b.size < _BORDERED_SIZE:
            return None
        return Bordered.of(sp.block_array([[self.P, self.A.T], [self.A, None]], format="csr"))

    @cached_property
    def is_equality(self) -> Array:
        return np.arange(self.b.size) < self.equalities

    @cached_property
    def is_bound(self) -> Array:
        """Flag the rows that hold a single variable."""
        return np.asarray(np.bincount(self.A.row, minlength=self.b.size) == 1)

    @cached_property
    def _magnitudes(self) -> tuple[Any, Any]:
        return abs(self.operators[0]), abs(self.operators[1])

    def value(self, x: Array) -> float:
        return float(x[self.P.row] * x[self.P.col] @ self.P.data / 2 + self.q @ x)

    def gradient(self, x: Array, y: Array) -> Array:
        """Return the Lagrangian's gradient in x."""
        P, A = self.operators
        return np.asarray(P @ x + self.q + y @ A)

    def excess(self, x: Array) -> Array:
        """Return Ax − b."""
        return np.asarray(self.operators[1] @ x - self.b)

    def least_sizes(self, x: Array) -> tuple[float, float]:
        """Return sizes for x and y that stand in where the optimum has x = 0, or y = 0.

        They suit an equilibrated program, in which forces of size q move x by at least as much.
        """
        stiffness = self.P.data.max(initial=0)
        return _ZERO * abs(self.q).max(initial=0), _ZERO * stiffness * abs(x).max(initial=0)

    def error(self, x: Array, y: Array) -> float:
        """Return the worst KKT residual, each relative to the terms that it sums.

        A row with a multiplier must hold with equality, which is complementarity.
        """
        P, A = self._magnitudes
        excess = self.excess(x)
        violation = np.where(self.is_equality | (y != 0), abs(excess), excess)
        least_x, least_y = self.least_sizes(x)
        terms = P @ abs(x) + abs(self.q) + abs(y) @ A + least_y
        stationarity = _relative(abs(self.gradient(x, y)), terms)
        # A limit that is far away is no term: one of 1e30 would hide every other row.
        feasibility = _relative(violation, A @ abs(x) + abs(self.b) * (violation >= 0) + least_x)
        return float(np.nan_to_num(np.maximum(stationarity, feasibility), nan=np.inf))

    def is_worse_than_origin(self, x: Array, y: Array) -> bool:
        """Tell whether a point's absolute residuals exceed those of x = y = 0."""

        def residual(gradient: Array, excess: Array) -> float:
            violation = np.where(self.is_equality, abs(excess), excess)
            return float(max(abs(gradient).max(initial=0), violation.max(initial=0)))

        return residual(self.gradient(x, y), self.excess(x)) > residual(self.q, -self.b)

    def equilibrated(self) -> tuple[QP, Array, Array]:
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


def _relative(residual: Array, terms: Array) -> float:
    scale = terms + _FLOOR * terms.max(initial=0) + np.finfo(float).tiny
    return float((residual / scale).max(initial=0))

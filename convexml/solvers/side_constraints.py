"""Side constraints, written into a declared program and read back from it."""

import cvxpy as cp
import numpy as np
import scipy.sparse as sp

from convexml.arrays import Array
from convexml.risk import Sides


class SideConstraints:
    """Aw + ab ≤ h, and its equalities, on the expressions that stand for w and b."""

    def __init__(self, sides: Sides | None, w: cp.Expression, b: cp.Expression) -> None:
        self._sides = sides
        self._parts: list[tuple[Array, cp.Constraint]] = []
        self._others = sides.others(w, b) if sides is not None and sides.others else []
        if sides is None:
            return
        for is_equality in set(sides.is_equality):
            rows = np.flatnonzero(sides.is_equality == is_equality)
            left, right = sp.csr_array(sides.A[rows]) @ w + sides.a[rows] * b, sides.h[rows]
            self._parts.append((rows, left == right if is_equality else left <= right))

    def added_to(self, problem: cp.Problem) -> cp.Problem:
        added = [constraint for _, constraint in self._parts] + self._others
        return cp.Problem(problem.objective, problem.constraints + added) if added else problem

    def multipliers(self, unit: float = 1.0) -> Array | None:
        """Return ν, for an objective that was divided by `unit`."""
        if self._sides is None:
            return None
        nu = np.zeros(self._sides.h.size)
        for rows, constraint in self._parts:
            nu[rows] = unit * constraint.dual_value
        return nu

"""A Newton step as a declared program: one parametrized ridge or lasso, solved again at each step.

With RᵀR the Hessian of the loss and g its gradient, the loss's quadratic model is ½‖Rθ − z‖² plus a
constant, where Rᵀz = RᵀRθ₀ − g. So each step is a regression on n + 1 rows, however tall X is, and
the side constraints go with it unchanged.
"""

import cvxpy as cp
import numpy as np

from convexml import backend, programs
from convexml.arrays import EPS, Array, power_of_two
from convexml.risk import L1, Risk, Solution
from convexml.solvers.side_constraints import SideConstraints

_ROUNDING = 1000 * EPS  # of the scores: a coefficient that adds less to them is 0


class CompressedStep:
    """The `Step` of Newton's method that calls OSQP or Clarabel."""

    def __init__(self, risk: Risk, solver: str) -> None:
        self.risk, self.solver = risk, solver
        penalty, n = risk.penalty, risk.design.width
        # Half of an L2 penalty goes into R, which keeps R regular when columns are dependent.
        self.absorbed = penalty.curvature / 2
        height = 1 + (n if self.absorbed else min(n, risk.y.size))
        self.R, self.z = cp.Parameter((height, n)), cp.Parameter(height)
        self.ones = cp.Parameter((height, 1))  # the intercept's column

        # In these units the objective is near 1, and so is each coefficient that matters.
        at_zero = risk.objective(np.zeros(n), np.zeros(risk.y.size))
        self.unit = float(power_of_two(np.sqrt(at_zero)))
        lengths = np.sqrt(risk.C) * risk.features.lengths
        stiffness = penalty.lam / self.unit if isinstance(penalty, L1) else np.sqrt(penalty.lam)
        w_unit = self.unit / power_of_two(np.hypot(lengths, stiffness))
        self.w = cp.multiply(w_unit, cp.Variable(n))
        self.b = cp.Variable(1) if risk.design.intercept else cp.Constant([0.0])
        self.b_unit = self.unit / power_of_two(np.sqrt(risk.c.sum()))

        program = programs.lasso if isinstance(penalty, L1) else programs.ridge
        lam = (penalty.lam - self.absorbed) / self.unit**2
        step = program(self.R, self.z, self.w, self.ones @ self.b, lam)
        self.sides = SideConstraints(risk.sides, self.w, self.b_unit * self.b[0])
        self.problem = self.sides.added_to(step)

    def __call__(self, point: Solution, f: Array, u: Array) -> tuple[Solution, float]:
        risk = self.risk
        factor = risk.curvature(f).factor(self.absorbed)
        r, r_b = risk.pull(u, None)
        rank = factor.root.shape[0]
        R, z, ones = np.zeros(self.R.shape), np.zeros(self.z.shape), np.zeros(self.z.shape)
        R[:rank], z[:rank] = factor.root, factor.whitened(r - self.absorbed * point.w, r_b)
        if risk.design.intercept:
            ones[-1] = np.sqrt(factor.total)
            R[-1], z[-1] = ones[-1] * factor.mean, r_b / ones[-1]
        z += R @ point.w + ones * point.b
        if not np.isfinite(R.sum() + z.sum()):
            raise np.linalg.LinAlgError("the Newton step overflows")
        self.R.value, self.z.value = R / self.unit, z / self.unit
        self.ones.value = ones[:, None] * (self.b_unit / self.unit)

        outcome = backend.run(self.problem, self.solver)
        if outcome.status != "solved":
            raise np.linalg.LinAlgError(f"the Newton step is {outcome.status}")
        w, b, nu = (
            self.w.value,
            float(self.b_unit * self.b.value[0]),
            self.sides.multipliers(self.unit**2),
        )
        if isinstance(risk.penalty, L1):
            w = self._with_exact_zeros(R, z - ones * b, w, nu)
        return Solution(w, b, nu=nu), factor.error

    def _with_exact_zeros(self, R: Array, z: Array, w: Array, nu: Array | None) -> Array:
        """Zero each coefficient whose own best value, with the others fixed, is 0 to rounding."""
        # The penalty stiffens a column of zeros, whose coefficient a constraint may still need.
        lengths = np.hypot(np.linalg.norm(R, axis=0), self.risk.penalty.lam / self.unit)
        r = (z - R @ w) @ R
        if self.risk.sides is not None:
            r -= nu @ self.risk.sides.A
        rounding = _ROUNDING * lengths * np.linalg.norm(z)
        is_zero = abs(lengths**2 * w + r) <= self.risk.penalty.lam + rounding
        return np.where(is_zero, 0.0, w)

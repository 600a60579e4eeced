"""The judge of a derived dual: the primal, solved by cvxpy alone."""

import cvxpy as cp
import numpy as np
import pytest

import convexml as cm

VALUE = 1e-6  # Clarabel stops at 1e-8, and two solves are compared
POINT = 1e-4  # a solver's multipliers, from which the point comes, are less exact than its value


def assert_strong_duality(primal, dual=None):
    """The dual's value is the primal's, and its recovered point is feasible and attains it."""
    dual = dual or cm.dualize(primal)
    primal.solve(cp.CLARABEL)
    optimum = primal.solution.opt_val
    assert dual.problem.solve(cp.CLARABEL) == pytest.approx(optimum, rel=VALUE, abs=VALUE)
    for variable, value in zip(primal.variables(), dual.recover().values(), strict=True):
        assert value.shape == variable.shape
        assert np.allclose(variable.project(value), value, atol=POINT)
        variable.save_value(value)
    assert primal.objective.value == pytest.approx(optimum, rel=POINT, abs=POINT)
    assert all(np.all(constraint.violation() <= POINT) for constraint in primal.constraints)

"""Problems that duality does not apply to are refused by the name of the offending term."""

import cvxpy as cp
import numpy as np
import pytest

import convexml as cm
from convexml.duality.problems import constraint_names, distinct

x = cp.Variable(2, name="x")
REFUSED = {
    "concave objective": (cp.Minimize(cp.sum(x) - cp.norm1(x)), [], "‖x‖.*the objective"),
    "convex maximum": (cp.Maximize(cp.sum(cp.exp(x))), [], "exp.*concave"),
    "product": (cp.Minimize(x[0] * x[1]), [], "not known to be convex"),
    "curved equality": (cp.Minimize(0), [(cp.norm1(x) == 1).set_label("ring")], "'ring'.*affine"),
    "integer": (cp.Minimize(cp.Variable(name="k", integer=True)), [], "k is integer"),
    "boolean": (cp.Minimize(cp.Variable(name="k", boolean=True)), [], "k is boolean"),
    "finite set": (cp.Minimize(0), [cp.FiniteSet(x, [0, 1])], "finite set"),
    "complex": (cp.Minimize(cp.abs(cp.Variable(name="z", complex=True))), [], "z .*complex"),
    "parameter": (cp.Minimize(cp.Parameter(name="p") + x[0]), [], "p has no value"),
    "NaN": (cp.Minimize(cp.Constant([1, np.nan], name="c") @ x), [], "c .*NaN"),
    "impossible limit": (cp.Minimize(0), [x >= np.inf], "infinite"),
    "infinity": (cp.Minimize(cp.Constant([1, np.inf], name="c") @ x), [], "c .*infinite"),
}


@pytest.mark.parametrize("tool", [cm.solve, cm.check_kkt])
@pytest.mark.parametrize("name", REFUSED)
def test_refusals_name_the_cause(name, tool):
    objective, constraints, message = REFUSED[name]
    with pytest.raises(ValueError, match=message):
        tool(cp.Problem(objective, constraints))


@pytest.mark.parametrize("tool", [cm.solve, cm.check_kkt])
def test_bad_arguments(tool):
    with pytest.raises(ValueError, match="Expected a cvxpy Problem"):
        tool(cp.Minimize(0))
    for tol in (0, -1, np.nan, np.inf, "tight", None):
        with pytest.raises(ValueError, match="tol must be"):
            tool(cp.Problem(cp.Minimize(0)), tol)


def test_names_never_collide():
    assert distinct(["a", "a", "a_2", "a"]) == ["a", "a_3", "a_2", "a_4"]
    problem = cp.Problem(cp.Minimize(0), [x >= 0, (x <= 1).set_label("c0")])
    assert constraint_names(problem) == ["c0_", "c0"]

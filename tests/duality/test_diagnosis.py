"""Infeasible and unbounded problems: the verdict, its evidence, and the problem left as it was."""

import cvxpy as cp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linprog
from sklearn.exceptions import ConvergenceWarning

import convexml as cm
from convexml import backend
from tests.support.hard_cases import case


def labelled(**constraints):
    return [constraint.set_label(label) for label, constraint in constraints.items()]


def refusal(error, cost, constraints=()):
    with pytest.raises(error) as caught:
        cm.solve(cp.Problem(cost, list(constraints)))
    return caught.value


@pytest.mark.parametrize("scale", [1e-6, 1, 1e6])
def test_only_the_conflict_is_named_and_its_multipliers_are_a_farkas_certificate(scale):
    x = cp.Variable(3)
    constraints = labelled(
        far=x <= 50 * scale, low=x >= scale, total=cp.sum(x) == 2 * scale, order=x[0] <= x[1]
    )
    error = refusal(cm.InfeasibleError, cp.Minimize(cp.sum_squares(x)), constraints)
    assert error.constraints == ("low", "total")
    assert "'low', 'total'" in str(error)
    low, total = error.multipliers["low"], error.multipliers["total"]
    # lowᵀ(scale − x) + total·(Σx − 2·scale) has no x in it, and is positive.
    np.testing.assert_allclose(low, total, rtol=1e-9)
    assert low.min() > 0
    assert low.sum() - 2 * total > 0.1


def test_one_of_two_separate_conflicts_is_named():
    x, z = cp.Variable(), cp.Variable()
    constraints = labelled(a=x >= 1, b=x <= 0, c=z >= 1, d=z <= 0)
    error = refusal(cm.InfeasibleError, cp.Minimize(0), constraints)
    assert error.constraints in [("a", "b"), ("c", "d")]


CONFLICTS = {
    "ball": lambda x: cp.norm2(x) <= 1,
    "quadratic": lambda x: cp.sum_squares(x) <= 1,
    "power of abs": lambda x: cp.abs(x[0]) ** 1.5 <= 1,
    "l1": lambda x: cp.norm1(x) <= 1,
    "SOC": lambda x: cp.SOC(1, x),
    "exponential": lambda x: cp.ExpCone(x[0], 1, 2),
    "power": lambda x: cp.PowCone3D(1, 1, x[0], 0.4),
    "PSD": lambda x: cp.bmat([[1, x[0]], [x[0], 1]]) >> 0,
    "log": lambda x: cp.log(1 - x[0]) >= -1,
}


@pytest.mark.parametrize("kind", CONFLICTS)
def test_a_curved_constraint_conflicts(kind):
    x = cp.Variable(2)
    constraints = labelled(idle=x[1] <= 9, curved=CONFLICTS[kind](x), away=x[0] >= 2)
    error = refusal(cm.InfeasibleError, cp.Maximize(x[1]), constraints)
    assert error.constraints == ("curved", "away")


def test_attributes_domains_and_constants_conflict():
    x, z = cp.Variable(name="x", nonneg=True), cp.Variable()
    error = refusal(cm.InfeasibleError, cp.Minimize(x), [x <= -1])
    assert error.constraints == ("c0",)
    assert "attributes of x" in str(error)
    error = refusal(cm.InfeasibleError, cp.Maximize(cp.log(z)), [z <= -1])
    assert error.constraints == ("c0", "domain of the objective")
    error = refusal(cm.InfeasibleError, cp.Minimize(0), [cp.log(z) >= 0, cp.log(-1 - z) >= 0])
    assert error.constraints == ("domain of c0", "domain of c1")
    assert refusal(cm.InfeasibleError, cp.Minimize(x), [cp.Constant(2) <= 1]).constraints == ("c0",)
    assert refusal(cm.InfeasibleError, cp.Minimize(1), [cp.Constant(2) <= 1]).constraints == ("c0",)


def hard_margin(X, y):
    w, b = cp.Variable(X.shape[1]), cp.Variable()
    return cp.Problem(cp.Minimize(cp.sum_squares(w)), [cp.multiply(y, X @ w + b) >= 1])


@pytest.mark.parametrize("family", ["mixed_scales", "all_small", "all_big", "offset", "barely_sep"])
@pytest.mark.parametrize("seed", [1, 3])
def test_awkward_data_are_called_infeasible_only_when_they_are(family, seed):
    data = case(family, seed)
    assert cm.solve(hard_margin(data.X, data.separable_labels)).optimal
    with pytest.raises(cm.InfeasibleError):
        cm.solve(hard_margin(data.X, np.resize([1, -1], len(data.X))))


def test_infeasible_comes_before_unbounded():
    x = cp.Variable(2)
    refusal(cm.InfeasibleError, cp.Minimize(x[0]), [x[1] >= 1, x[1] <= 0])


@pytest.mark.parametrize("scale", [1e-6, 1, 1e6])
def test_the_direction_improves_and_stays_feasible(scale):
    x, z = cp.Variable(2, name="x", bounds=[1, np.inf]), cp.Variable(name="z", bounds=[3, 4])
    gain = cp.Maximize(scale * (x[0] + z - cp.square(x[0] - 2 * x[1])))
    error = refusal(cm.UnboundedError, gain, [x[1] <= x[0] + 5])
    np.testing.assert_allclose(error.direction["x"], [1, 0.5])
    assert error.direction["z"] == 0
    assert "as x moves" in str(error)


def test_unbounded_in_curved_cones():
    x, M = cp.Variable(2, name="x"), cp.Variable((2, 2), name="M", PSD=True)
    d = refusal(cm.UnboundedError, cp.Minimize(cp.norm2(x) - 2 * x[0])).direction["x"]
    assert np.linalg.norm(d) - 2 * d[0] < 0
    d = refusal(cm.UnboundedError, cp.Maximize(M[0, 1])).direction["M"]
    assert d[0, 1] > 0
    assert np.linalg.eigvalsh(d).min() > -1e-9
    d = refusal(cm.UnboundedError, cp.Minimize(x[0] + cp.exp(x[0]) + cp.abs(x[1]))).direction["x"]
    assert d[0] < -abs(d[1])
    d = refusal(cm.UnboundedError, cp.Minimize(x[0] + cp.inv_pos(x[1]))).direction["x"]
    assert d[0] < 0 <= d[1]


@pytest.mark.parametrize("curvature", [1e-6, 1e-12])
def test_a_far_optimum_is_not_unbounded(curvature):
    x = cp.Variable()
    assert cm.solve(cp.Problem(cp.Minimize(curvature * x**2 - x))).optimal
    assert x.value == pytest.approx(0.5 / curvature)
    assert cm.solve(cp.Problem(cp.Maximize(x), [curvature * x <= 1])).optimal
    assert x.value == pytest.approx(1 / curvature)


def test_growth_without_a_ray_is_never_certified():
    x = cp.Variable()
    with pytest.warns(ConvergenceWarning, match="attained"):
        assert not cm.solve(cp.Problem(cp.Maximize(cp.log(x)))).optimal
    with pytest.warns(ConvergenceWarning, match="attained"):
        cm.solve(cp.Problem(cp.Maximize(x), [cp.ExpCone(x, 1, cp.Variable())]))


@given(st.integers(0, 2**32 - 1), st.sampled_from([0, 3, 6]))
def test_badly_scaled_linear_programs_get_the_verdict_that_highs_gives_unscaled(seed, decades):
    rng = np.random.default_rng(seed)
    m, n = rng.integers(1, 7, 2)
    A, b, c = rng.integers(-3, 4, (m, n)), rng.integers(-2, 5, m), rng.integers(-3, 4, n)
    rows, columns = (10 ** rng.uniform(-decades, decades, size) for size in (m, n))
    x = cp.Variable(n, nonneg=True)
    limits = [rows[i] * A[i] * columns @ x <= rows[i] * b[i] for i in range(m)]
    cost, reference = cp.Minimize(c * columns @ x), linprog(c, A, b, options={"presolve": False})
    if reference.success:
        assert cm.solve(cp.Problem(cost, limits)).primal == pytest.approx(reference.fun, abs=1e-6)
    else:
        is_feasible = linprog(0 * c, A, b).success
        refusal(cm.UnboundedError if is_feasible else cm.InfeasibleError, cost, limits)


@pytest.mark.parametrize("claim", ["infeasible", "unbounded", "failed"])
def test_a_false_verdict_is_not_passed_on(claim, monkeypatch):
    x = cp.Variable()
    problem, run = cp.Problem(cp.Minimize(x), [x >= 1]), backend.run

    def lying(given, *args, **kwargs):
        return backend.Outcome(claim, 1) if given is problem else run(given, *args, **kwargs)

    monkeypatch.setattr(backend, "run", lying)
    monkeypatch.setattr(backend, "descent_rays", lambda _: [{x.id: np.array(-1.0)}])
    with pytest.raises(cm.ConvexMLError, match="found no point") as caught:
        cm.solve(problem)
    assert type(caught.value) is cm.ConvexMLError


@pytest.mark.parametrize(
    ("error", "cap", "price"), [(cm.InfeasibleError, -1, 1), (cm.UnboundedError, 5, -1)]
)
def test_a_failure_leaves_the_earlier_solution(error, cap, price):
    x, limit, cost = cp.Variable(2), cp.Parameter(value=5), cp.Parameter(value=1)
    problem = cp.Problem(cp.Minimize(cost * cp.sum(x)), [x >= 1, x[0] <= limit])
    cm.solve(problem)
    limit.value, cost.value = cap, price
    with pytest.raises(error):
        cm.solve(problem)
    assert (problem.status, problem.value) == ("optimal", 2)
    np.testing.assert_array_equal([x.value, problem.constraints[0].dual_value], 1)

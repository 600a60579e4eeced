"""`check_kkt` accepts right points and rejects wrong ones, whoever found them."""

import tracemalloc
from dataclasses import replace
from itertools import cycle

import cvxpy as cp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import convexml as cm
from convexml.duality.kkt.values import value_of
from tests.support.dcp import dcp_problems
from tests.support.hard_cases import case
from tests.support.problems import CONSTRAINTS, MODELS, NAMES, model_problem, named_problem

pytestmark = [
    pytest.mark.filterwarnings("ignore:Reading from a sparse CVXPY expression"),
    pytest.mark.filterwarnings("ignore:You are solving a parameterized problem"),
]


def transplant(source, target):
    """Put one problem's values and multipliers on another of the same form."""
    for old, new in zip(source.variables(), target.variables(), strict=True):
        new.save_value(value_of(old))
    for old, new in zip(source.constraints, target.constraints, strict=True):
        for known, unknown in zip(old.dual_variables, new.dual_variables, strict=True):
            unknown.save_value(known.value)


def by_hand(cost, constraints, values, multipliers=()):
    for variable, value in values:
        variable.save_value(np.array(value, dtype=float))
    for constraint, value in zip(constraints, multipliers, strict=True):
        constraint.save_dual_value(np.array(value, dtype=float))
    return cm.check_kkt(cp.Problem(cp.Minimize(cost), constraints))


@pytest.mark.parametrize(("name", "scale"), list(zip(NAMES, cycle([1e-6, 1, 1e6]))))
def test_the_optimum_passes_and_a_point_nearby_fails(name, scale):
    problem = named_problem(name, scale)
    assert cm.solve(problem).optimal
    (variable,) = problem.variables()
    variable.save_value(value_of(variable) + 0.02)
    assert not cm.check_kkt(problem).optimal


@pytest.mark.filterwarnings("ignore:invalid value encountered in power")  # cvxpy's own `.value`
@pytest.mark.parametrize("name", sorted(set(NAMES) - {"quad_form of cumsum"}))  # cvxpy fails on it
def test_plain_cvxpy_passes(name):
    problem = named_problem(name)
    problem.solve(solver="CLARABEL")
    certificate = cm.check_kkt(problem)
    assert certificate.optimal
    assert certificate.primal == pytest.approx(problem.solution.opt_val, abs=1e-6)


@pytest.mark.parametrize("name", CONSTRAINTS)
@pytest.mark.parametrize("factor", [-1, 1.05])
def test_wrong_multipliers_fail(name, factor):
    problem = named_problem(name)
    cm.solve(problem)
    for constraint in problem.constraints:
        for multiplier in constraint.dual_variables:
            multiplier.save_value(None if multiplier.value is None else factor * multiplier.value)
    certificate = cm.check_kkt(problem)
    assert certificate.stationarity > 1e-3
    assert (certificate.dual_feasibility > 1e-2) == (factor < 0 and name != "equality")


@given(dcp_problems(), st.integers(0, 2**32 - 1))
def test_random_problems_pass_at_the_optimum_and_fail_beside_it(problem, seed):
    assert cm.solve(problem).optimal
    assert cm.check_kkt(problem).optimal
    rng = np.random.default_rng(seed)
    for variable in problem.variables():
        variable.save_value(variable.value + 0.02 * rng.choice([-1, 1], variable.shape))
    assert not cm.check_kkt(problem).optimal


@pytest.mark.parametrize("family", ["offset", "mixed_scales", "C_large"])
@pytest.mark.parametrize("model", MODELS)
def test_the_optimum_of_slightly_different_data_fails(model, family):
    data = case(family, 2)
    noise = np.random.default_rng(0).normal(size=data.X.shape) * data.X.std(axis=0) / 10
    other, problem = (
        model_problem(model, replace(data, X=data.X + noise)),
        model_problem(model, data),
    )
    cm.solve(other)
    transplant(other, problem)
    assert not cm.check_kkt(problem).optimal


def test_a_gradient_hidden_by_an_offset_is_seen():
    """At w = 0 the gradient is 1e-7 of its terms, and yet the fit can be made perfect."""
    t, w, b = np.arange(5.0), cp.Variable(), cp.Variable()
    cost = cp.sum_squares((t + 1e7) * w + b - t)
    assert by_hand(cost, [], [(w, 1), (b, -1e7)]).optimal
    assert not by_hand(cost, [], [(w, 0), (b, 2)]).optimal


def test_a_slight_slope_along_an_edge_is_seen():
    x = cp.Variable()
    cost = cp.abs(x) + 1.0001 * cp.abs(x - 1)
    assert [by_hand(cost, [], [(x, at)]).optimal for at in (0, 0.5, 1)] == [False, False, True]


@pytest.mark.parametrize("at", [0, 1e-12, 1e-5])
def test_infinite_curvature_does_not_pin_a_wrong_point(at):
    x = cp.Variable(2)
    for cost in (-cp.sum(cp.entr(x)), cp.norm2(x) - 1.1 * x[1] + cp.sum_squares(x)):
        assert not by_hand(cost, [], [(x, [at, 0])]).optimal


def test_each_residual_is_reported_by_label_at_its_worst_entry():
    M = cp.Variable((2, 3))
    constraints, one = [(M <= 1).set_label("cap"), M >= -5], np.ones((2, 3))
    spike = np.zeros((2, 3))
    spike[1, 2] = 1
    cost = cp.sum_squares(M - 2)

    right = by_hand(cost, constraints, [(M, one)], [2 * one, 0 * one])
    assert right.optimal
    assert (right.primal, right.dual, right.gap, right.stationarity) == (6, 6, 0, 0)
    assert list(right.by_constraint) == ["cap", "c1"]

    wrong = {
        "primal_feasibility": ("cap", one + spike, [2 * (one - spike), 0 * one]),
        "dual_feasibility": ("c1", one, [2 * one - spike, -spike]),
        "complementarity": ("c1", one, [2 * one + spike, spike]),
    }
    for kind, (label, value, multipliers) in wrong.items():
        certificate = by_hand(cost, constraints, [(M, value)], multipliers)
        assert not certificate.optimal
        assert certificate.stationarity < 1e-10
        assert getattr(certificate.by_constraint[label], kind) > 0.1
        assert certificate.by_constraint[label].worst == (1, 2)
        assert f"'{label}'" in certificate.notes[0]


def test_a_broken_attribute_or_domain_is_named():
    x, z = cp.Variable(2, name="x", nonneg=True), cp.Variable()
    certificate = by_hand(cp.sum_squares(x - [1, -1]), [], [(x, [1, -1])])
    assert not certificate.optimal
    assert certificate.by_constraint["attributes of x"].worst == (1,)
    certificate = by_hand(z**1.5 + z, [], [(z, -1)])
    assert not certificate.optimal
    assert "domain of Power" in certificate.by_constraint
    assert by_hand(z**1.5 + z, [], [(z, -1e-12)]).optimal


def test_a_small_ball_is_judged_by_its_own_radius():
    x = cp.Variable(2)
    ball = [cp.sum_squares(x) <= 1e-8]
    assert (
        by_hand(cp.sum_squares(x - 2e-4), ball, [(x, [2e-4, 2e-4])], [0]).primal_feasibility > 0.1
    )


@pytest.mark.parametrize("scale", [1e-6, 1, 1e6])
def test_an_optimum_of_zero(scale):
    x = cp.Variable(2)
    for cost in (cp.sum_squares(x - 1), cp.norm1(x - 1), cp.norm2(x - 1), cp.sum((x - 1) ** 4)):
        assert by_hand(scale * cost, [], [(x, [1 + 1e-10, 1])]).optimal
        assert not by_hand(scale * cost, [], [(x, [1.1, 1])]).optimal
        assert not by_hand(scale * (cost + 1e9), [], [(x, [1.1, 1])]).optimal


@pytest.mark.parametrize("bad", [np.nan, np.inf, 1e300])
@pytest.mark.parametrize(
    "name", ["hinge", "box", "SOC", "PSD", "ExpCone", "geo_mean", "lambda_max"]
)
def test_nan_and_overflow_never_pass(name, bad):
    problem = named_problem(name)
    cm.solve(problem)
    for leaf in [y for c in problem.constraints for y in c.dual_variables][
        :1
    ] + problem.variables():
        good = leaf.value
        leaf.save_value(np.full(leaf.shape, bad))
        assert not cm.check_kkt(problem).optimal
        leaf.save_value(good)


def test_missing_values_are_named():
    x = cp.Variable(name="x")
    problem = cp.Problem(cp.Minimize(x), [(x >= 0).set_label("floor")])
    with pytest.raises(ValueError, match="x has no value"):
        cm.check_kkt(problem)
    x.value = 0
    with pytest.raises(ValueError, match="'floor' has no multiplier"):
        cm.check_kkt(problem)


@pytest.mark.parametrize("name", ["l1 ball", "nuclear norm", "ExpCone", "PSD variable"])
def test_checking_changes_nothing(name):
    problem = named_problem(name)
    problem.solve(solver="CLARABEL")
    leaves = problem.variables() + [y for c in problem.constraints for y in c.dual_variables]
    before = [np.copy(leaf.value) for leaf in leaves], problem.value, problem.status
    cm.check_kkt(problem)
    np.testing.assert_equal(
        ([leaf.value for leaf in leaves], problem.value, problem.status), before
    )


@pytest.mark.parametrize("model", ["SVM", "quantile", "nu-SVM"])
def test_many_rows_need_no_square_array(model):
    problem = model_problem(model, case("plain", 0, m=3000))
    problem.solve(solver="CLARABEL")
    tracemalloc.start()
    certificate = cm.check_kkt(problem)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert certificate.optimal
    assert peak < 8 * 3000**2 / 5
    weights = problem.var_dict["w"]
    weights.value = weights.value * 1.05
    assert not cm.check_kkt(problem).optimal


def test_many_kinks():
    target = np.random.default_rng(0).normal(size=1000)
    x = cp.Variable(1000)
    cost, shrunk = cp.sum_squares(x - target) / 2 + cp.norm1(x), target - np.clip(target, -1, 1)
    assert by_hand(cost, [], [(x, shrunk)]).optimal
    shrunk[np.argmax(shrunk)] = 0
    assert not by_hand(cost, [], [(x, shrunk)]).optimal


@pytest.mark.parametrize("scale", [1e-3, 1e-5, 1e-9])
def test_an_optimum_that_is_tiny_beside_its_coefficients_is_judged_at_its_own_size(scale):
    """The ν-SVM has no constants: its w goes as the data, and its optimum as their square."""
    data = case("plain", 0)
    noise = np.random.default_rng(0).normal(size=data.X.shape) / 10
    plain, small, other = (
        model_problem("nu-SVM", replace(data, X=X))
        for X in (data.X, scale * data.X, scale * (data.X + noise))
    )
    assert all(cm.solve(problem).optimal for problem in (plain, small, other))
    np.testing.assert_allclose(small.var_dict["w"].value / scale, plain.var_dict["w"].value, 1e-8)
    transplant(other, small)
    assert not cm.check_kkt(small).optimal
    for variable in small.variables():
        variable.save_value(np.zeros(variable.shape))
    assert not cm.check_kkt(small).optimal


def test_a_slight_pull_on_a_square_is_seen():
    x = cp.Variable()
    verdicts = [by_hand(x**2 - 2e-9 * x, [], [(x, at)]).optimal for at in (0, 1e-9, 2e-9)]
    assert verdicts == [False, True, False]

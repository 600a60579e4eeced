"""`solve` on published, hand-solved and awkward problems."""

from dataclasses import replace

import cvxpy as cp
import numpy as np
import pytest
from sklearn.exceptions import ConvergenceWarning

import convexml as cm
from convexml import backend
from convexml.duality.solving import attempt
from tests.support.hard_cases import case
from tests.support.problems import MODELS, model_problem, named_problem, published_qp, published_qps


def test_every_published_qp_reaches_its_optimum_certified():
    optima = published_qps()
    assert len(optima) == 36
    for name, optimum in optima.items():
        certificate = cm.solve(published_qp(name))
        assert certificate.optimal, name
        assert certificate.primal == pytest.approx(optimum, rel=1e-6, abs=1e-9), name


def test_a_maximum_keeps_its_sense_and_the_multipliers_their_sign():
    x = cp.Variable(2)
    cap, total = x[0] <= 1, cp.sum(x) == 3
    problem = cp.Problem(cp.Maximize(10 - cp.sum_squares(x - [4, 0])), [cap, total])
    certificate = cm.solve(problem)
    assert (certificate.primal, certificate.dual, problem.value) == pytest.approx((-3, -3, -3))
    assert (cap.dual_value, total.dual_value) == pytest.approx((10, -4), rel=1e-12)
    assert (problem.status, certificate.method) == ("optimal", "kkt")


@pytest.mark.parametrize("family", ["mixed_scales", "offset", "all_big", "C_large", "collinear"])
@pytest.mark.parametrize("model", MODELS)
def test_models_certify_on_raw_data_at_the_value_that_centring_gives(model, family):
    data = case(family, 3)
    certificate = cm.solve(model_problem(model, data))
    assert certificate.optimal
    if family == "offset":
        centred = cm.solve(model_problem(model, replace(data, X=data.X - data.X.mean(axis=0))))
        assert certificate.primal == pytest.approx(centred.primal, rel=2e-6)


def test_inactive_multipliers_are_exactly_zero_in_every_cone():
    x = cp.Variable(2)
    idle = [
        x <= 9,
        cp.norm2(x) <= 9,
        cp.SOC(9, x),
        cp.ExpCone(x[0], 1, 99),
        cp.PowCone3D(9, 9, x[0], 0.3),
        cp.diag(x + 9) >> 0,
    ]
    mixed = cp.square(x) <= [1, 9]
    cm.solve(cp.Problem(cp.Minimize(cp.sum_squares(x - 2)), [*idle, mixed]))
    assert not any(np.any(y.value) for constraint in idle for y in constraint.dual_variables)
    assert mixed.dual_value[1] == 0
    assert mixed.dual_value[0] == pytest.approx(1, rel=1e-4)


def test_an_optimum_at_the_origin_has_exact_multipliers():
    x, target = cp.Variable(3), np.array([1.0, -2, 3])
    pinned = x[:2] == 0
    assert cm.solve(
        cp.Problem(cp.Minimize(cp.sum_squares(x) + target[:2] @ x[:2]), [pinned])
    ).optimal
    np.testing.assert_allclose(pinned.dual_value, -target[:2], rtol=1e-9)


def test_problems_without_variables_or_without_an_objective():
    assert cm.solve(cp.Problem(cp.Maximize(3))).primal == 3
    x = cp.Variable(2)
    assert cm.solve(cp.Problem(cp.Minimize(0), [cp.norm2(x - 3) <= 1])).optimal
    assert np.linalg.norm(x.value - 3) <= 1


def test_the_solver_follows_the_problem_or_the_request():
    assert attempt(named_problem("hinge"), tol=1e-6)[1] == "osqp"
    assert attempt(named_problem("logistic"), tol=1e-6)[1] == "clarabel"
    certificate, solver, iterations = attempt(named_problem("hinge"), tol=1e-6, solver="clarabel")
    assert (certificate.optimal, solver, iterations > 0) == (True, "clarabel", True)
    with pytest.raises(ValueError, match="only quadratic"):
        attempt(named_problem("logistic"), tol=1e-6, solver="osqp")


def test_attempt_stops_at_the_limit_without_warning():
    problem = named_problem("logistic")
    certificate, _, _ = attempt(problem, tol=1e-6, max_iter=1)
    assert not certificate.optimal
    assert problem.status == "optimal_inaccurate"


@pytest.mark.parametrize("faulty", [{"osqp"}, {"osqp", "clarabel"}])
def test_a_wrong_answer_goes_to_clarabel_and_then_warns(faulty, monkeypatch):
    problem, run = named_problem("box"), backend.run

    def spoiled(given, solver, *args, **kwargs):
        outcome = run(given, solver, *args, **kwargs)
        if given is problem and solver in faulty:
            given.variables()[0].value = given.variables()[0].value * 0.9
        return outcome

    monkeypatch.setattr(backend, "run", spoiled)
    if "clarabel" in faulty:
        with pytest.warns(ConvergenceWarning, match="Stationarity"):
            assert not cm.solve(problem).optimal
    else:
        assert cm.solve(problem).optimal


def test_an_interruption_leaves_the_problem_untouched(monkeypatch):
    problem, run = named_problem("box"), backend.run

    def interrupted(*args, **kwargs):
        run(*args, **kwargs)
        raise KeyboardInterrupt

    monkeypatch.setattr(backend, "run", interrupted)
    with pytest.raises(KeyboardInterrupt):
        cm.solve(problem)
    assert (
        problem.status is problem.variables()[0].value is problem.constraints[0].dual_value is None
    )

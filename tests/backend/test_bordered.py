"""Large QPs, whose KKT systems are solved by eliminating the rows of data."""

import cvxpy as cp
import numpy as np
import pytest
import scipy.sparse as sp

import convexml as cm
from convexml.backend.qp import QP
from convexml.backend.saddle import saddle_solver
from convexml.duality.solving import attempt
from tests.support.hard_cases import case
from tests.support.problems import model_problem


@pytest.mark.parametrize("density", [1, 0.1])
@pytest.mark.parametrize("delta", [1e-2, 1e-9])
def test_the_step_solves_the_system_of_any_active_set(density, delta):
    """The rows are ±Xw ≤ t and t ≥ 0, so each tree has up to two rows that touch the border."""
    rng, m, n = np.random.default_rng(0), 400, 40
    X, one = sp.random_array((m, n), density=density, rng=rng), sp.eye_array(m)
    A = sp.block_array([[X, -one], [-X, -one], [None, -one]], format="coo")
    P = sp.diags_array(1.0 * (np.arange(n + m) < n), format="coo")
    qp, active = QP(P, np.zeros(n + m), A, np.zeros(3 * m), 0), rng.random(3 * m) < 0.3
    assert qp.bordered
    x, y = rng.normal(size=n + m), rng.normal(size=3 * m) * active
    r, s = P @ x + delta * x + y @ A, A @ x - delta * y
    dx, dy = saddle_solver(qp, active, delta, delta)(r, s)
    np.testing.assert_allclose(np.append(dx, dy), np.append(x, y), atol=1e-13 / delta)


@pytest.mark.parametrize(
    ("model", "family"),
    [("SVM", "mixed_scales"), ("SVR", "plain"), ("Huber", "collinear"), ("quantile", "dup_rows")],
)
def test_osqp_alone_certifies_a_tall_model(model, family):
    problem = model_problem(model, case(family, 0, m=600))
    assert attempt(problem, tol=1e-10, solver="osqp")[0].optimal


def test_a_dual_with_many_bounds_meets_its_primal():
    problem = model_problem("SVM", case("plain", 0, m=600))
    certificate = cm.solve(cm.dualize(problem).problem)
    assert certificate.optimal
    assert certificate.primal == pytest.approx(problem.solve(solver=cp.CLARABEL), rel=1e-7)

"""The door to the solvers: statuses, silence, exact zeros, threads and Ctrl-C."""

import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import cvxpy as cp
import numpy as np
import pytest

from convexml import backend
from tests.support.hard_cases import case
from tests.support.problems import model_problem, named_problem

ROUTES = pytest.mark.parametrize(
    ("solver", "form"),
    [("osqp", "best"), ("clarabel", "best"), ("clarabel", "conic"), ("clarabel", "whitened")],
)


@ROUTES
def test_statuses_come_in_silence(solver, form, capfd):
    x = cp.Variable(2)
    problems = {
        "solved": cp.Problem(cp.Minimize(cp.sum_squares(x - 1)), [x <= 5]),  # nothing to polish
        "infeasible": cp.Problem(cp.Minimize(cp.sum_squares(x)), [x >= 1, cp.sum(x) <= 0]),
        "unbounded": cp.Problem(cp.Minimize(cp.sum(x)), [x <= 1]),
    }
    for status, problem in problems.items():
        assert backend.run(problem, solver, form=form).status == status
    assert capfd.readouterr() == ("", "")


@ROUTES
@pytest.mark.parametrize("scale", [1e-9, 1, 1e9])
def test_values_and_multipliers_return_in_the_problems_units(solver, form, scale):
    x = cp.Variable(2)
    total = 1000 * x[0] + 1000 * x[1] >= 4000
    backend.run(cp.Problem(cp.Minimize(scale * cp.sum_squares(x)), [total]), solver, form=form)
    np.testing.assert_allclose(x.value, 2, rtol=1e-8)
    assert total.dual_value == pytest.approx(scale * 4e-3, rel=1e-7)


@pytest.mark.parametrize("solver", ["osqp", "clarabel"])
def test_refinement_gives_exact_zeros(solver):
    data = case("plain", 0)
    problem = model_problem("SVM", data)
    backend.run(problem, solver)
    w, xi, b = (problem.var_dict[name].value for name in ("w", "xi", "b"))
    outside = data.labels * (data.X @ w + b) > 1 + 1e-9
    assert 10 < outside.sum() < 70
    assert not problem.constraints[0].dual_value[outside].any()
    assert not xi[outside].any()


def test_only_quadratic_programs_are_for_osqp():
    assert backend.is_qp(named_problem("huber"))
    assert not backend.is_qp(named_problem("quadratic"))


def test_a_bounded_problem_has_no_ray_and_an_unbounded_one_its_steepest():
    x = cp.Variable(2)
    (ray,) = backend.descent_rays(cp.Problem(cp.Minimize(x[0] + x[1]), [x[1] >= 7]))
    np.testing.assert_array_equal(ray[x.id], [-1, 0])
    assert backend.descent_rays(cp.Problem(cp.Minimize(0), [x >= 7])) == []


def test_threads_equal_serial_runs_and_keep_the_interrupt_handler():
    def solution(problem):
        backend.run(problem, "osqp" if backend.is_qp(problem) else "clarabel")
        return problem.var_dict["w"].value

    def problems():
        return [model_problem(m, case("plain", s)) for s in range(4) for m in ("SVM", "robust SVM")]

    serial = list(map(solution, problems()))
    with ThreadPoolExecutor(4) as pool:
        np.testing.assert_array_equal(list(pool.map(solution, problems())), serial)
    with pytest.raises(KeyboardInterrupt):
        signal.raise_signal(signal.SIGINT)


ENDLESS = """
import signal, sys
import clarabel, cvxpy as cp, numpy as np, osqp
from convexml import backend
from convexml.backend import engines

signal.signal(signal.SIGINT, signal.default_int_handler)
engines._OSQP_TOLERANCE = engines._CLARABEL_TOLERANCE = 1e-300


def announce(solve):
    def announced(*args, **kwargs):
        print("solving", flush=True)
        return solve(*args, **kwargs)

    return announced


osqp.OSQP.solve = announce(osqp.OSQP.solve)
engines.ThreadPoolExecutor.submit = announce(engines.ThreadPoolExecutor.submit)
X, w = np.random.default_rng(0).normal(size=(4000, 200)), cp.Variable(200)
problem = cp.Problem(cp.Minimize(cp.sum(cp.pos(X @ w - X[:, 0] ** 3 + 1))))
for solver in ("osqp", "clarabel"):
    try:
        backend.run(problem, solver, 10**8)
        print("finished", flush=True)
    except KeyboardInterrupt:
        print("interrupted", w.value, flush=True)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="SIGINT cannot be sent to one process there")
def test_ctrl_c_stops_each_solver_and_leaves_no_values():
    with subprocess.Popen(
        [sys.executable, "-c", ENDLESS], stdout=subprocess.PIPE, text=True
    ) as child:
        try:
            lines = (line for line in child.stdout if line.startswith(("solving", "inter", "fini")))
            for _ in ("osqp", "clarabel"):
                assert next(lines) == "solving\n"
                time.sleep(0.1)  # so that the signal arrives inside the solver's own loop
                child.send_signal(signal.SIGINT)
                assert next(lines) == "interrupted None\n"
        finally:
            child.kill()

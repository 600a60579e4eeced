"""`dualize` on random, published, parametric, large and faulty problems."""

import json
import tracemalloc

import cvxpy as cp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import convexml as cm
from convexml.duality.solving import attempt
from tests.support.data import data_file
from tests.support.dcp import SCALES, random_problem
from tests.support.duals import assert_strong_duality
from tests.support.textbook import TEXTBOOK, X, f, half, margin, minimize, named, t, w

x = cp.Variable(2, name="x")


@given(st.integers(0, 2**32 - 1), st.sampled_from(SCALES))
def test_a_random_dual_meets_its_primal_at_any_scale(seed, scale):
    primal = random_problem(seed)
    optimum = primal.solve(cp.CLARABEL)
    dual = cm.dualize(random_problem(seed, scale))
    attempt(dual.problem, tol=1e-6)
    assert dual.problem.value / scale == pytest.approx(optimum, rel=1e-6, abs=1e-6)
    recovered = dual.recover()
    for variable in primal.variables():  # strong convexity pins the point to the root of the gap
        assert recovered[variable.name()] == pytest.approx(variable.value, abs=2e-3)


def test_the_duals_of_the_maros_meszaros_problems_reach_the_published_optima():
    published = json.loads(data_file("qp/optimal.json").read_text())["problems"]
    assert len(published) == 36
    for name, record in published.items():
        P, q, r, A, low, high = map(np.load(data_file(f"qp/{name}.npz")).get, "PqrAlu")
        z = cp.Variable(q.size, name="z")
        cost = cp.quad_form(z, cp.psd_wrap(P)) / 2 + q @ z + r
        dual = cm.dualize(minimize(cost, A @ z >= low, A @ z <= high))
        certificate = cm.solve(dual.problem)
        z.value = dual.recover()["z"]
        optimum = pytest.approx(record["optimal"], rel=1e-6, abs=1e-6)
        assert certificate.optimal, name
        assert certificate.primal == optimum, name
        assert cost.value == optimum, name


@pytest.mark.filterwarnings("ignore:.*DPP")
@pytest.mark.parametrize("first", [0.0, 0.5])
def test_the_dual_follows_its_parameters(first):
    lam = cp.Parameter(name="lambda", nonneg=True, value=first)
    target = cp.Parameter(t.shape, name="t", value=t.value)
    Q = cp.Parameter((4, 4), name="Q", PSD=True, value=np.eye(4))
    primal = minimize(half(f - target) + lam * half(w), cp.quad_form(w, Q) <= 0.01)
    dual = cm.dualize(primal)
    assert_strong_duality(primal, dual)
    lam.value, target.value, Q.value = 30.0, t.value[::-1], np.eye(4) + 2
    assert_strong_duality(primal, dual)


def test_weights_of_zero_divide_nothing():
    s = named("s", np.arange(14.0))
    primal = minimize(s @ cp.square(f - t) / 2 + named("lambda", 0.0) * half(w))
    assert str(cm.dualize(primal)).splitlines() == [
        "maximize    tᵀ(s ∘ u) - 1/2 sᵀu²",
        "subject to  Xᵀ(s ∘ u) = 0",
        "            sᵀu = 0",
    ]
    assert_strong_duality(primal)


def test_the_value_is_right_at_the_edge_of_the_entropy_s_domain():
    primal = minimize(cp.sum(cp.logistic(-100 * margin)) + half(w))
    assert cm.dualize(primal).problem.solve() == pytest.approx(primal.solve(), rel=1e-4)


def test_unnamed_arrays_keep_the_letters_that_they_have_in_the_primal():
    primal = minimize(half(sparse.csr_array(X.value) @ w - t.value), np.tri(4) @ w <= 1)
    assert str(cm.show(primal)).splitlines()[:2] == [
        "minimize    1/2 ‖A w - c‖²",
        "subject to  B w ≤ 1",
    ]
    assert str(cm.dualize(primal)).splitlines()[1] == "subject to  Bᵀlambda = Aᵀu"


@pytest.mark.parametrize(
    "primal",
    [
        minimize(cp.sum_squares(x - 3)),
        minimize(cp.sum(x), x >= 0),
        minimize(0, cp.sum(x) == 1, x >= 0),
        minimize(cp.Constant(2)),
        minimize(cp.norm(cp.hstack([cp.quad_form(x, np.zeros((2, 2))) - 1, x]))),
    ],
)
def test_degenerate_problems(primal):
    assert_strong_duality(primal)


def test_the_primal_is_left_as_it_was():
    primal = random_problem(5)
    before = str(cm.show(primal))
    dual = cm.dualize(primal)
    dual.problem.solve()
    dual.recover()
    assert str(cm.show(primal)) == before
    assert all(variable.value is None for variable in primal.variables())


@pytest.mark.parametrize("name", ["soft margin", "lasso", "logistic", "group lasso", "max cut"])
def test_recovery_reads_the_solved_dual_without_solving_again(name, monkeypatch):
    monkeypatch.delattr("convexml.duality.derive.recovery.run")
    assert_strong_duality(TEXTBOOK[name][0])


def test_a_large_svm_takes_less_memory_than_its_data():
    rng = np.random.default_rng(0)
    data, labels = rng.normal(size=(20_000, 50)), rng.choice([-1.0, 1.0], 20_000)
    primal = cm.SVM().primal(data, labels)
    tracemalloc.start()
    text = str(cm.dualize(primal))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert text == TEXTBOOK["soft margin"][1].strip("\n")
    assert peak < data.nbytes


@pytest.mark.parametrize(
    ("primal", "cause"),
    [
        (minimize(cp.sqrt(x[0])), r"sqrt\(x\[0\]\) is concave"),
        (minimize(cp.Variable(name="k", integer=True)), "k is integer"),
        (minimize(cp.Parameter(name="price") * x[0]), "price has no value"),
        (minimize(cp.sum(x) / 0), "divides by zero"),
        (minimize(0, x <= cp.Parameter(name="cap", value=np.inf)), "cap holds an infinite bound"),
        (minimize(0, cp.RelEntrConeQuad(x, x, x, 2, 2)), "RelEntrConeQuad"),
        (minimize(cp.sum(cp.kron(cp.Parameter((1, 1), "K", value=[[1]]), x[:, None]))), "K"),
        (cm.SVM(), "Expected a cvxpy Problem"),
    ],
)
def test_a_refusal_names_its_cause(primal, cause):
    with pytest.raises(ValueError, match=cause):
        cm.dualize(primal)


def test_recovery_needs_an_optimum():
    dual = cm.dualize(minimize(cp.sum(x), x >= 1, x <= 0))
    with pytest.raises(ValueError, match="has not been solved"):
        dual.recover()
    dual.problem.solve()
    with pytest.raises(ValueError, match="the primal is infeasible"):
        dual.recover()

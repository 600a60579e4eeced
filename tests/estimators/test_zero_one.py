"""The 0/1 loss, held to a brute-force optimum in exact arithmetic."""

import _thread
import pickle
import sys
import threading
from dataclasses import replace
from fractions import Fraction
from itertools import combinations

import cvxpy as cp
import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import example, given
from hypothesis import strategies as st
from sklearn.exceptions import ConvergenceWarning

import convexml as cm
from convexml.risk import L2, ZERO_ONE, Features, Risk, Solution, grade
from convexml.solvers import search

exact = np.vectorize(Fraction, otypes=[object])

# The row at 9 is an outlier. Giving it up leaves a margin from 1 to 3: w = 1, b = −2.
LINE, SIDES = np.array([[0.0], [1], [9], [3], [4], [5]]), np.array([-1, -1, -1, 1, 1, 1])


def solved(A, right):
    """Return the solution of a rational system by elimination, or None if it is singular."""
    A = np.column_stack([A, right])
    for j in range(len(A)):
        pivot = next((i for i in range(j, len(A)) if A[i, j]), None)
        if pivot is None:
            return None
        A[[j, pivot]] = A[[pivot, j]]
        row = A[j] / A[j, j]
        A -= np.outer(A[:, j], row)
        A[j] = row
    return A[:, -1]


def brute_force(K, y, costs, intercept):
    """Try every set of rows as those on the margin: the optimum is the shortest w through one."""
    y, costs, m = exact(y.astype(float)), exact(costs), y.size
    values = [costs.sum()]
    for size in range(1, m + 1):
        for rows in map(list, combinations(range(m), size)):
            A = exact(np.ones((size + 1, size + 1)))
            A[:size, :size], A[size, size] = K[np.ix_(rows, rows)], Fraction(0)
            count = size + intercept
            point = solved(A[:count, :count], np.append(y[rows], Fraction(0))[:count])
            if point is not None:
                scores = K[:, rows] @ point[:size]
                margins = y * (scores + point[size:].sum())
                values.append(point[:size] @ scores[rows] / 2 + costs[margins < 1].sum())
    return float(min(values))


def noisy(m, n):
    random = np.random.default_rng(0)
    X = random.normal(size=(m, n))
    return X, X[:, 0] + random.normal(size=m) > 0


@given(
    seed=st.integers(0, 2**32 - 1),
    m=st.integers(3, 7),
    scales=st.lists(st.sampled_from([1e-3, 1.0, 30.0, 1e6]), min_size=1, max_size=3),
    offset=st.sampled_from([0, 1e6]),
    C=st.sampled_from([0.01, 1, 20, 1e6]),
    flags=st.tuples(*[st.booleans()] * 4),
)
@example(seed=22, m=6, scales=[1e6, 1.0, 1e-3], offset=1e6, C=20, flags=(True, False, False, False))
def test_the_optimum_equals_brute_force(seed, m, scales, offset, C, flags):
    intercept, is_weighted, has_ties, has_kernel = flags
    random = np.random.default_rng(seed)
    X = random.normal(size=(m, len(scales)))
    X = ((X.round() if has_ties else X) + offset * intercept) * scales
    y = np.append([-1, 1], random.choice([-1, 1], m - 2))
    s = random.uniform(0.1, 3, m) if is_weighted else np.ones(m)
    kernel = cm.Laplacian(max(scales)) if has_kernel else None
    K = exact(kernel(X, X)) if has_kernel else exact(X) @ exact(X).T
    svm = cm.SVM(C, kernel, loss="zero_one", fit_intercept=intercept).fit(X, y, s)
    optimum = brute_force(K, y, C * s, intercept)
    assert svm.certificate_.optimal
    assert svm.certificate_.primal == pytest.approx(optimum, rel=1e-6, abs=0)
    assert svm.certificate_.dual <= optimum * (1 + 1e-6)
    paid = C * s @ (y * svm.decision_function(X) < 1)
    assert paid + 2 / svm.margin_**2 == pytest.approx(optimum, rel=1e-6, abs=0)


@pytest.mark.parametrize("hold", [np.asarray, sp.csr_array])
@pytest.mark.parametrize(("scale", "offset"), [(1, 0), (1e9, 0), (1, 1.7e9)])
def test_an_outlier_is_given_up_in_any_units(hold, scale, offset, capfd):
    X = hold(LINE * scale + offset)
    svm = pickle.loads(pickle.dumps(cm.SVM(loss="zero_one").fit(X, SIDES)))
    assert svm.certificate_.primal == pytest.approx(1 + 0.5 / scale**2)
    assert svm.certificate_.method == "search"
    assert "KKT conditions do not apply" in str(svm.certificate_)
    assert np.flatnonzero(svm.slack_).tolist() == [2]
    assert svm.cost(X, SIDES) == pytest.approx(1 / 6)
    assert svm.support_.tolist() == [1, 3]
    assert svm.coef_[0] * scale == pytest.approx([1])
    assert capfd.readouterr() == ("", "")


def test_certify_searches_again_and_rejects_an_edited_model():
    svm = cm.SVM(loss="zero_one").fit(LINE, SIDES)
    assert cm.certify(svm, LINE, SIDES).optimal
    svm.coef_ *= 0.9
    assert not cm.certify(svm, LINE, SIDES).optimal


def test_one_vs_all_is_the_binary_fits():
    X, y = noisy(6, 2)[0], np.array(list("abc" * 2))
    svm = cm.SVM(C=5, loss="zero_one").fit(X, y)
    for label, binary in zip(svm.classes_, svm.estimators_, strict=True):
        optimum = brute_force(exact(X) @ exact(X).T, 2 * (y == label) - 1, np.full(6, 5.0), True)
        assert binary.certificate_.primal == pytest.approx(optimum)


@pytest.mark.parametrize("intercept", [True, False])
def test_primal_is_the_mixed_integer_program(intercept):
    svm, s = cm.SVM(C=2, loss="zero_one", fit_intercept=intercept), [1, 1, 1, 0, 2, 1]
    program = svm.primal(LINE, SIDES, s)
    assert program.is_mixed_integer()
    optimum = svm.fit(LINE, SIDES, s).certificate_.primal
    assert program.solve(cp.SCIP) == pytest.approx(optimum, rel=1e-5)


@pytest.mark.parametrize(("w", "b", "bound"), [(1.1, -2.2, 1.5), (1, -2.1, 1.5), (1, -2, 1.6)])
def test_the_certificate_rejects_a_wrong_point_or_bound(w, b, bound):
    risk = Risk(Features(LINE, np.ones(6), True), SIDES * 1.0, ZERO_ONE, L2(1.0))
    right = Solution(np.ones(1), -2.0, bound=1.5)
    assert grade(risk, right, 1e-6).optimal
    assert not grade(risk, replace(right, w=np.array([w]), b=b, bound=bound), 1e-6).optimal


@pytest.mark.parametrize("limit", ["nodes", "time"])
def test_a_limit_ends_uncertified(limit, monkeypatch):
    monkeypatch.setattr(search, "SECONDS", 0.0)
    svm = cm.SVM(loss="zero_one", max_iter=3 if limit == "nodes" else None)
    with pytest.warns(ConvergenceWarning, match="gap"):
        svm.fit(*noisy(40, 3))
    assert not svm.certificate_.optimal
    assert 0 <= svm.certificate_.dual < svm.certificate_.primal <= 20


def test_ctrl_c_stops_the_search(capfd):
    timer = threading.Timer(1, _thread.interrupt_main)
    timer.start()
    with pytest.raises(KeyboardInterrupt):
        cm.SVM(loss="zero_one").fit(*noisy(100, 10))
    timer.join()
    assert capfd.readouterr() == ("", "")


def test_what_cannot_be_done_is_refused(monkeypatch):
    svm = cm.SVM(loss="zero_one")
    with pytest.raises(ValueError, match="not convex"):
        svm.dual(LINE, SIDES)
    with pytest.raises(ValueError, match="up to 100 rows"):
        svm.fit(*noisy(101, 2))
    with pytest.raises(ValueError, match="constraints"):
        cm.SVM(loss="zero_one", constraints=lambda w: {"sign": w >= 0}).fit(LINE, SIDES)
    with pytest.raises(ValueError, match="'scip'"):
        cm.SVM(loss="zero_one", solver="osqp").fit(LINE, SIDES)
    monkeypatch.setitem(sys.modules, "pyscipopt", None)
    with pytest.raises(ImportError, match="pip install pyscipopt"):
        svm.fit(LINE, SIDES)

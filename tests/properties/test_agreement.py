"""Descent, the normal equation, OSQP and Clarabel find one optimum."""

from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.base import clone

import convexml as cm
from convexml.risk.bounds import ROUNDING
from tests.support.proofs import (
    DESCENDING,
    PROBLEMS,
    Fit,
    assert_same_optimum,
    assert_same_scores,
    for_each,
)

may_stop_short = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


def assert_agree(fits):
    for fit in fits:
        assert abs(fit.model.certificate_.primal - fit.objective) <= fit.rounding
    for first, second in combinations(fits, 2):
        assert_same_optimum(first, second)
        if first.is_regression:
            assert_same_scores(first, second, second.f)


@for_each(PROBLEMS)
@given(st.data())
def test_direct_solvers_agree(problems, data):
    model, rows = data.draw(problems)
    solvers = ["osqp", "clarabel"] + ["normal"] * isinstance(model, cm.Ridge | cm.LeastSquares)
    assert_agree([Fit(model, rows, solver=solver) for solver in solvers])


@for_each(DESCENDING)
@given(st.data(), st.sampled_from(["gd", "sgd"]))
def test_descent_finds_the_optimum_of_osqp(problems, data, solver):
    model, rows = data.draw(problems)
    reference = Fit(model, rows, solver="osqp")
    assert_agree([reference, Fit(model, rows, solver=solver, random_state=0)])


@may_stop_short
@for_each(["least_squares", "lasso", "logistic", "svm"])
@given(st.data(), st.sampled_from([2**13, 2**27]))
def test_bounds_hold_with_offsets_and_no_intercept(problems, data, offset):
    model, rows = data.draw(problems)
    model, rows = model.set_params(fit_intercept=False), rows._replace(X=rows.X + offset)
    direct = Fit(model, rows, certified=False)
    short = Fit(model, rows, certified=False, solver="gd", max_iter=30)
    for fit, other in (direct, short), (short, direct):
        u = fit.c * model._loss().slope(fit.f, fit.y)
        assert fit.model.certificate_.dual <= other.objective + other.overshoot(u, fit.f)


@may_stop_short
@for_each(DESCENDING)
@given(st.data(), st.sampled_from(["gd", "sgd"]), st.integers(1, 12), st.booleans())
def test_every_record_of_a_short_run_brackets_the_optimum(problems, data, solver, steps, is_sparse):
    model, rows = data.draw(problems)
    best = Fit(model, rows)
    X = sparse.csr_array(rows.X) if is_sparse and best.kernel is None else rows.X
    short = clone(model).set_params(solver=solver, max_iter=steps, random_state=0)
    history = short.fit(X, *rows[1:]).history_
    slope = short._loss().slope
    for primal, dual, theta in zip(*map(history.get, ["primal", "dual", "theta"]), strict=True):
        f = theta[0] + (best.X if best.kernel is None else best.kernel(best.X, X)) @ theta[1:]
        assert dual <= best.objective + best.overshoot(best.c * slope(f, best.y), f)
        assert primal >= best.objective - best.excess - ROUNDING * primal


@may_stop_short
@for_each(DESCENDING)
@given(st.data(), st.sampled_from(["gd", "sgd"]))
def test_the_safe_rate_is_safe(problems, data, solver):
    model, rows = data.draw(problems)
    Fit(model, rows)  # there is an optimum
    model.set_params(solver=solver, max_iter=20, random_state=0)
    try:
        model.set_params(learning_rate=1e30).fit(*rows)
    except cm.DivergenceError as error:
        model.set_params(learning_rate=error.safe_rate).fit(*rows)
        is_monotone = solver == "gd" and getattr(model, "loss", "") != "hinge"
    else:  # by luck, or because θ = 0 is optimal
        is_monotone = False
    primal = model.history_["primal"]
    assert np.isfinite(primal).all()
    if is_monotone:
        assert (
            np.diff(primal) <= Fit(model, rows, certified=False).rounding + ROUNDING * primal[0]
        ).all()

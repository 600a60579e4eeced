"""How the optimum depends on the penalty, and on the rows that do not hold it up."""

import numpy as np
from hypothesis import assume, given
from hypothesis import strategies as st

import convexml as cm
from convexml.testing import Data, separable_data
from tests.support.proofs import PROBLEMS, STRENGTHS, Fit, assert_same_optimum, for_each


@for_each(["ridge", "lasso", "logistic"])
@given(st.data(), STRENGTHS, st.sampled_from([1.25, 4, 100]))
def test_the_penalized_norm_falls_as_lambda_grows(problems, data, lam, factor):
    """Each fit is within its excess of the other on its own objective. Add the two inequalities."""
    model, rows = data.draw(problems)
    weak, strong = Fit(model, rows, lam=lam), Fit(model, rows, lam=lam * factor)
    norm = (lambda w: abs(w).sum()) if weak.l1 else (lambda w: w @ w / 2)
    assert (strong.lam - lam) * (norm(strong.w) - norm(weak.w)) <= weak.excess + strong.excess


@given(separable_data(), st.sampled_from([1, 1.5, 100]))
def test_a_soft_margin_is_hard_once_c_reaches_the_largest_alpha(rows, factor):
    """The hard margin's α is then feasible for the soft margin, and proves the same bound."""
    rows = rows._replace(sample_weight=np.sign(rows.sample_weight))
    hard = Fit(cm.HardMarginSVM(), rows)
    assert_same_optimum(hard, Fit(cm.SVM(C=factor * hard.model.alpha_.max()), rows))


@for_each(["svm", "kernel_svm", "hard_margin"])
@given(st.data())
def test_rows_that_are_not_support_vectors_can_go(problems, data):
    model, rows = data.draw(problems)
    whole = Fit(model, rows, **({"loss": "hinge"} if isinstance(model, cm.SVM) else {}))
    others = np.setdiff1d(range(rows.y.size), whole.model.support_).tolist()
    assume(others)
    gone = list(data.draw(st.sets(st.sampled_from(others), min_size=1)))
    rest = Data(*(np.delete(each, gone, axis=0) for each in rows))
    assume(np.unique(rest.y[rest.sample_weight > 0]).size == 2)
    assert_same_optimum(whole, Fit(whole.model, rest))


@given(PROBLEMS["lasso"])
def test_the_lasso_is_zero_once_lambda_passes_the_largest_correlation(problem):
    model, (X, y, s) = problem
    if model.fit_intercept:
        X, y = X - X[0], y - y[0]
        y = y - np.average(y, weights=s)
    largest = (abs(s * y) @ abs(X)).max()
    assume(largest > 0)
    assert not Fit(model, Data(X, y, s), lam=2 * largest).w.any()

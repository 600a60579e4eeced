"""Changes to the data that must leave the optimum alone, or move it in a known way."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from convexml.testing import Data
from tests.support.models import scores
from tests.support.proofs import (
    CLASSIFIERS,
    PROBLEMS,
    REGRESSIONS,
    Fit,
    assert_same_optimum,
    assert_same_scores,
    for_each,
)

SHIFTS = st.sampled_from([1, -7, 1000, -(2**20)])


def assert_same_fit(first, second):
    assert_same_optimum(first, second)
    if first.is_regression:
        assert_same_scores(first, second, scores(second.model, first.X))


@for_each(REGRESSIONS)
@given(st.data(), SHIFTS)
def test_shifting_y_moves_only_the_intercept(problems, data, shift):
    model, rows = data.draw(problems)
    first = Fit(model, rows, fit_intercept=True)
    second = Fit(first.model, rows._replace(y=rows.y + shift))
    assert_same_optimum(first, second)
    assert_same_scores(first, second, second.f - shift)


@for_each([name for name in PROBLEMS if name != "kernel_svm"])
@given(st.data())
def test_shifting_x_leaves_w(problems, data):
    model, rows = data.draw(problems)
    shift = [data.draw(SHIFTS) for _ in rows.X.T]
    first = Fit(model, rows, fit_intercept=True)
    second = Fit(first.model, rows._replace(X=rows.X + shift))
    assert_same_optimum(first, second)
    if first.is_regression:
        assert_same_scores(first, second, second.f)


@for_each(PROBLEMS)
@given(st.data())
def test_the_order_of_rows_does_not_matter(problems, data):
    model, rows = data.draw(problems)
    order = data.draw(st.permutations(range(rows.y.size)))
    assert_same_fit(Fit(model, rows), Fit(model, Data(*(each[order] for each in rows))))


@for_each(PROBLEMS)
@given(st.data())
def test_a_weight_of_k_equals_k_copies(problems, data):
    model, (X, y, s) = data.draw(problems)
    counts = np.where(s > 0, 1 + np.arange(y.size) % data.draw(st.integers(2, 4)), 0)
    copies = Data(X.repeat(counts, axis=0), y.repeat(counts), np.ones(counts.sum()))
    assert_same_fit(Fit(model, Data(X, y, counts)), Fit(model, copies))


@for_each(CLASSIFIERS)
@given(st.data())
def test_flipping_the_labels_flips_the_fit(problems, data):
    model, rows = data.draw(problems)
    assert_same_optimum(Fit(model, rows), Fit(model, rows._replace(y=1 - rows.y)), sign=-1)

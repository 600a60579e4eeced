import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.datasets import load_iris
from sklearn.exceptions import NotFittedError
from sklearn.metrics import f1_score

import convexml as cm
from convexml.diagnostics import report


class Sign(ClassifierMixin, BaseEstimator):
    classes_ = np.array(["ham", "spam"])

    def decision_function(self, X):
        return np.ravel(X)

    def predict(self, X):
        return self.classes_[(np.ravel(X) > 0).astype(int)]


def test_figures_counted_by_hand():
    scores, y = [-4, -2, -1, -1, 1, 2, 3], ["ham", "spam", "spam", "ham", "ham", "spam", "spam"]
    spam = report(Sign(), scores, y)
    assert [spam.error, spam.precision, spam.recall] == pytest.approx([3 / 7, 2 / 3, 2 / 4])
    assert [spam.f1, spam.threshold, spam.best_f1] == pytest.approx([4 / 7, -3, 8 / 10])
    ham = report(Sign(), scores, y, positive="ham")
    assert [ham.precision, ham.recall] == pytest.approx([2 / 4, 2 / 3])
    assert "spam" in repr(spam)


@given(st.lists(st.tuples(st.integers(-3, 3), st.booleans(), st.integers(0, 3)), max_size=12))
def test_no_threshold_beats_the_best(rows):
    scores, truth, s = map(np.array, zip(*rows, (0, True, 1), strict=True))
    measured = report(Sign(), scores, Sign.classes_[truth.astype(int)], s)

    def f1(threshold):
        called = scores >= threshold
        return 2 * (s @ (called & truth)) / (s @ called + s @ truth)

    assert measured.best_f1 == pytest.approx(max(map(f1, scores)))
    assert f1(measured.threshold) == pytest.approx(measured.best_f1)


def test_without_positive_rows_there_is_no_threshold():
    measured = report(Sign(), [-1, -2], ["ham", "ham"])
    assert (measured.error, measured.f1, measured.best_f1) == (0, 0, 0)
    assert np.isnan(measured.threshold)


def test_many_classes_are_reported_one_against_the_rest():
    X, y = load_iris(return_X_y=True)
    model = cm.NeuralNetwork((), lam=30, random_state=0).fit(X, y)
    measured, predicted = report(model, X, y), model.predict(X)
    assert measured.f1 == pytest.approx(f1_score(y, predicted, average="macro"))
    middle = measured.by_class[1]
    assert middle == report(model, X, y, positive=1)
    h = model.predict_proba(X)
    called = h[:, 1] - h[:, [0, 2]].max(axis=1) >= middle.threshold
    assert middle.best_f1 >= middle.f1
    assert f1_score(y == 1, called) == pytest.approx(middle.best_f1)
    assert measured._repr_html_().count("<tr>") == 5


@pytest.mark.parametrize(
    ("model", "positive", "error", "message"),
    [
        (cm.FeatureScaler(), None, ValueError, "needs a classifier"),
        (Sign(), "eggs", ValueError, "one of the classes"),
        (cm.NeuralNetwork(), None, NotFittedError, "not fitted"),
    ],
)
def test_bad_input_is_refused(model, positive, error, message):
    with pytest.raises(error, match=message):
        report(model, [[1]], ["ham"], positive=positive)

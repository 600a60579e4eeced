import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import load_iris, make_circles
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures

import convexml as cm
from convexml.diagnostics import bias_variance, learning_curve, split
from tests.support.data import course

X, y = load_iris(return_X_y=True)
SORTED, HELD = (X[::2], y[::2]), (X[1::2], y[1::2])


def test_the_curve_on_ex5_is_that_of_lines_through_the_first_rows():
    (x, t), (x_held, t_held) = train, held = course("ex5_train"), course("ex5_cv")
    curve = learning_curve(cm.LeastSquares(), train, held, shuffle=False)
    assert curve.sizes.tolist() == list(range(1, 13))
    for m in range(2, 13):
        line = np.polynomial.Polynomial.fit(x[:m, 0], t[:m], 1)
        expected = [
            np.mean((line(a[:, 0]) - b) ** 2) / 2 for a, b in [(x[:m], t[:m]), (x_held, t_held)]
        ]
        assert_allclose(
            [curve.train_cost[m - 1], curve.validation_cost[m - 1]], expected, atol=1e-9
        )
    assert "<table>" in curve._repr_html_()


def test_rows_sorted_by_class_give_a_whole_curve():
    curve = learning_curve(cm.LogisticRegression(), SORTED, HELD, [3, 12, 75])
    assert (np.diff(curve.validation_cost) < 0).all()


def test_a_size_without_a_fit_is_nan():
    train, held = ((rows, labels == 1) for rows, labels in (SORTED, HELD))
    curve = learning_curve(cm.LogisticRegression(lam=0), train, held, [1, 2, 75])
    assert np.isnan(curve.train_cost).tolist() == [True, True, False]


def test_a_precomputed_kernel_gives_the_kernels_curve():
    kernel = cm.Gaussian(1.0)
    train, held = ((kernel(rows, SORTED[0]), labels) for rows, labels in (SORTED, HELD))
    given = learning_curve(cm.SVM(kernel="precomputed"), train, held, [6, 30])
    computed = learning_curve(cm.SVM(kernel=kernel), SORTED, HELD, [6, 30])
    assert_allclose(given.validation_cost, computed.validation_cost)


@pytest.mark.parametrize("sizes", [[0], [76], [0.5], []])
def test_bad_sizes_are_refused(sizes):
    with pytest.raises(ValueError, match="from 1 to 75"):
        learning_curve(cm.Ridge(), SORTED, HELD, sizes)


@pytest.mark.parametrize(
    ("degree", "lam", "verdict"),
    [(1, 0, "high bias"), (8, 0, "high variance"), (8, 3, "neither"), (8, 100, "high bias")],
)
def test_the_verdicts_on_ex5_are_the_courses(degree, lam, verdict):
    model = make_pipeline(PolynomialFeatures(degree), cm.FeatureScaler(), cm.Ridge(lam=lam))
    train = course("ex5_train")
    diagnosis = bias_variance(model, train, course("ex5_cv"))
    assert diagnosis.verdict == verdict
    assert diagnosis.target == pytest.approx(train[1].var() / 20)
    assert diagnosis.rule in repr(diagnosis)


@pytest.mark.parametrize(
    ("model", "verdict"),
    [
        (cm.LogisticRegression(), "high bias"),
        (cm.SVM(kernel=cm.Gaussian(0.01)), "high variance"),
        (cm.SVM(kernel=cm.Gaussian(0.5)), "neither"),
    ],
    ids=repr,
)
def test_the_verdicts_on_two_rings(model, verdict):
    train, held, _ = split(*make_circles(100, noise=0.05, factor=0.5, random_state=0), 0)
    assert bias_variance(model, train, held).verdict == verdict
    assert bias_variance(model, train, held, target=1).verdict == "neither"


def test_an_accurate_but_modest_classifier_is_not_called_biased():
    assert bias_variance(cm.LogisticRegression(lam=0.3), SORTED, HELD).verdict == "neither"

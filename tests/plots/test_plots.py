"""Each picture draws the right numbers, keeps names as text, and refuses what it cannot draw."""

import subprocess
import sys

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from matplotlib.collections import LineCollection
from matplotlib.contour import ContourSet
from sklearn.exceptions import NotFittedError
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

import convexml as cm
from convexml import plots
from tests.support.containers import CONTAINERS
from tests.support.models import noisy

X, TARGET, Y = noisy(40, 2)
WIDE = noisy(40, 3)[0]
THREE = np.digitize(TARGET, [2, 4])
PARTS = cm.diagnostics.split(X, TARGET, random_state=0)


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def of_kind(ax, kind):
    return [each for each in ax.collections if isinstance(each, kind)]


def level_curves(ax):
    """Return the points of each contour line, by its level."""
    return {
        level: path.vertices
        for contours in of_kind(ax, ContourSet)
        for level, path in zip(contours.levels, contours.get_paths(), strict=False)
        if not contours.filled and path.vertices.size
    }


def marked(ax, marks):
    return [np.asarray(each.get_offsets()) for each in ax.collections[marks]]


def test_matplotlib_is_optional():
    script = """
import sys, convexml as cm
assert "matplotlib" not in sys.modules and not hasattr(cm, "plot")
sys.modules["matplotlib"] = None
try:
    cm.plots
except ModuleNotFoundError as error:
    print(error)
"""
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert "convexml[plot]" in run.stdout
    assert cm.plots is plots


@pytest.mark.parametrize("kernel", [None, cm.Gaussian(1.5)])
def test_boundary_and_margins_are_level_curves(kernel):
    svm = cm.SVM(3, kernel).fit(X, Y)
    curves = level_curves(plots.boundary(svm, X, Y))
    assert sorted(curves) == [-1, 0, 1]
    for level, points in curves.items():
        np.testing.assert_allclose(svm.decision_function(points), level, atol=1e-2)


@pytest.mark.parametrize("model", [cm.SVM(), make_pipeline(cm.FeatureScaler(), cm.SVM())])
def test_slack_ends_on_the_margin(model):
    far = X * [1, 1e3] + 1e4
    model.fit(far, Y)
    (lines,) = of_kind(plots.boundary(model, far, Y), LineCollection)
    starts, ends = np.swapaxes(lines.get_segments(), 0, 1)
    is_inside = (2 * Y - 1) * model.decision_function(far) < 1 - 1e-7
    np.testing.assert_array_equal(starts, far[is_inside])
    np.testing.assert_allclose(model.decision_function(ends), 2 * Y[is_inside] - 1, atol=1e-6)


def test_support_vectors_are_marked_by_role():
    svm = cm.SVM(2, cm.Gaussian(1.0)).fit(X, Y)
    ax = plots.boundary(svm, X, Y)
    free, bound = marked(ax, slice(-2, None))
    assert legend(ax)[-2:] == ["0 < α < C", "α = C"]
    np.testing.assert_array_equal(free, X[(svm.alpha_ > 0) & (svm.alpha_ < 2)])
    np.testing.assert_array_equal(bound, X[svm.alpha_ == 2])


@pytest.mark.parametrize("C", [0.01, 1, 1e4])
@pytest.mark.parametrize("weights", [[1], [0.1, 1, 7]])
def test_roles_are_exact_beyond_classroom_size(C, weights):
    many, _, labels = noisy(600, 2)
    s = np.resize(weights, 600)
    svm = cm.SVM(C).fit(many, labels, s)
    is_inside = svm.slack_ > 1e-6
    np.testing.assert_array_equal(svm.alpha_[is_inside], C * s[is_inside])
    (free,) = marked(plots.boundary(svm, many, labels, s), slice(-3, -2))
    np.testing.assert_allclose(abs(svm.decision_function(free)), 1, atol=1e-6)


def test_other_rows_get_no_roles():
    ax = plots.boundary(cm.SVM().fit(X, Y), X[::-1], Y[::-1])
    assert legend(ax) == ["0", "1", "f = 0", "f = ±1"]


@pytest.mark.parametrize("container", CONTAINERS.values(), ids=CONTAINERS)
def test_boundary_takes_any_container(container, recwarn):
    whole = np.round(5 * X)
    held, labels = container(whole), np.array(["no", "yes"])[Y].tolist()
    svm = cm.SVM().fit(held, labels)
    recwarn.clear()
    ax = plots.boundary(svm, held, labels)
    assert legend(ax)[:2] == ["no", "yes"]
    assert "slack" in legend(ax)
    assert not [w for w in recwarn if "feature names" in str(w.message)]


@pytest.mark.parametrize(
    "model", [cm.LogisticRegression(), KNeighborsClassifier(), SVC()], ids=lambda m: str(m)
)
def test_regions_agree_with_predictions(model):
    model.fit(X, THREE)
    regions = [each for each in of_kind(plots.boundary(model, X, THREE), ContourSet) if each.filled]
    drawn = np.argmax([each.get_paths()[0].contains_points(X) for each in regions], axis=0)
    assert np.mean(drawn == model.predict(X)) >= 0.9  # the rest lie within a cell of an edge


def test_a_constant_column_and_a_level_score_are_drawn():
    flat = np.zeros((4, 2))
    ax = plots.boundary(cm.SVM().fit(flat, [0, 0, 1, 1]), flat, [0, 0, 1, 1])
    assert ax.get_xlim()[0] < 0 < ax.get_xlim()[1]


def test_names_stay_text():
    names, labels = [r"$\price$", "_cost in $^$"], np.array([r"$\no$", "_yes"])[Y]
    frame = pd.DataFrame(X, columns=names)
    _, (left, middle, right) = plt.subplots(1, 3)
    assert plots.boundary(cm.SVM().fit(frame, labels), frame, labels, ax=left) is left
    plots.regularization_path(cm.path(cm.Ridge(), frame, TARGET, "lam", [1, 9]), "lam", ax=middle)
    descents = {names[0]: cm.Ridge(solver="gd").fit(frame, TARGET)}
    plots.descent_path(descents, frame, TARGET, ax=right)
    left.figure.canvas.draw()  # mathtext would raise here
    assert [left.get_xlabel(), left.get_ylabel()] == legend(middle) == names
    assert legend(left)[:2] == [r"$\no$", "_yes"]


@pytest.mark.parametrize("loss", ["hinge", "exponential", "logistic"])
def test_every_row_lies_on_the_kkt_curve(loss):
    s = np.resize([0, 1, 2.5], 40)
    ax = plots.complementarity(cm.SVM(2, loss=loss).fit(X, Y, s), X, Y, s)
    z, alpha = np.vstack(marked(ax, slice(None))).T
    is_off_the_step = abs(z - 1) > 1e-9
    assert z.size == np.count_nonzero(s)
    curve = np.interp(z, *ax.lines[0].get_data())
    np.testing.assert_allclose(alpha[is_off_the_step], curve[is_off_the_step], atol=1e-2)


def test_a_hard_margin_has_two_roles():
    labels = X[:, 0] > X[:, 1]
    ax = plots.complementarity(cm.HardMarginSVM().fit(X, labels), X, labels)
    assert legend(ax) == ["KKT curve", "α = 0", "α > 0"]
    np.testing.assert_allclose(marked(ax, slice(None))[1][:, 0], 1)


def test_margin_losses():
    at_zero = [np.interp(0, *line.get_data()) for line in plots.margin_losses().lines]
    np.testing.assert_allclose(at_zero, [1, 1, 1, np.log(2)])


def test_the_two_values_enclose_the_optimum():
    optimum = cm.LogisticRegression().fit(X, Y).certificate_.primal
    descent = cm.LogisticRegression(solver="gd", learning_rate=1).fit(X, Y)
    primal, dual = (line.get_ydata() for line in plots.convergence(descent).lines)
    assert dual.max() <= optimum <= primal.min()
    np.testing.assert_allclose(plots.duality_gap(descent).lines[0].get_ydata(), primal - dual)


def test_contours_are_those_of_the_objective():
    x, s = X[:, :1] + 2, np.resize([1, 3], 40)
    descent = cm.Ridge(5, solver="gd", learning_rate=0.1).fit(x, TARGET, s)
    ax = plots.descent_path(descent, x, TARGET, s)
    path, star = (line.get_xydata() for line in ax.lines)
    np.testing.assert_array_equal(path, descent.history_["theta"])
    np.testing.assert_allclose(star[0], path[-1], atol=2e-2)
    for level, points in level_curves(ax).items():
        b, w = points.T
        values = s @ (x * w + b - TARGET[:, None]) ** 2 / 2 + 5 * w**2 / 2
        np.testing.assert_allclose(values, level, rtol=1e-2)


def test_a_long_path_names_its_largest_coefficients():
    wide, target, _ = noisy(40, 15)
    fits = cm.path(cm.Ridge(), wide, target, "lam", [100, 0, 1])
    ax = plots.regularization_path(fits, "lam")
    assert (legend(ax)[0], legend(ax)[-1], ax.get_xscale()) == ("w[0]", "3 more", "symlog")
    assert ax.lines[0].get_ydata().tolist() == [fits[i].coef_[0] for i in (1, 2, 0)]


def test_validation_curve_holds_the_other_parameters():
    grid = {"lam": [100, 0.1, 1], "fit_intercept": [False, True]}
    best = cm.diagnostics.select(cm.Ridge(), grid, *PARTS)
    _, validation, chosen = plots.validation_curve(best, "lam").lines
    costs = {t.params["lam"]: t.validation_cost for t in best.table if t.params["fit_intercept"]}
    assert validation.get_xydata().tolist() == [[lam, costs[lam]] for lam in (0.1, 1, 100)]
    assert chosen.get_xdata()[0] == best.params["lam"]
    ticks = plots.validation_curve(best, "fit_intercept").get_xticklabels()
    assert [tick.get_text() for tick in ticks] == ["False", "True"]
    with pytest.raises(ValueError, match="param must be one of"):
        plots.validation_curve(best)


def test_learning_curve():
    curve = cm.diagnostics.learning_curve(cm.LeastSquares(), *PARTS[:2], [20, 3, 10])
    train, validation = plots.learning_curve(curve).lines
    np.testing.assert_array_equal(train.get_xdata(), [3, 10, 20])
    np.testing.assert_array_equal(validation.get_ydata(), curve.validation_cost[[1, 2, 0]])


def descended(X=X, **params):
    return cm.Ridge(solver="gd", **params).fit(X, TARGET)


REFUSALS = {
    "not fitted": lambda: plots.boundary(cm.SVM(), X, Y),
    "not fitted yet": lambda: plots.convergence(cm.Ridge(solver="gd")),
    "needs a fitted classifier": lambda: plots.boundary(descended(), X, Y),
    "X has 3": lambda: plots.boundary(cm.SVM().fit(WIDE, Y), WIDE, Y),
    "the label 2": lambda: plots.boundary(cm.SVM().fit(X, Y), X, THREE),
    "precomputed": lambda: plots.boundary(cm.SVM(kernel="precomputed").fit(X @ X.T, Y), X, Y),
    "one matplotlib Axes": lambda: plots.margin_losses(ax=[]),
    "estimators_": lambda: plots.complementarity(cm.SVM().fit(X, THREE), X, THREE),
    "Only training rows": lambda: plots.complementarity(cm.SVM().fit(X, Y), X + 1, Y),
    "keeps no history": lambda: plots.convergence(cm.Ridge().fit(X, TARGET)),
    "got NeuralNetwork": lambda: plots.duality_gap(cm.NeuralNetwork()),
    "dict is empty": lambda: plots.duality_gap({}),
    "one or two features": lambda: plots.descent_path(descended(WIDE), WIDE, TARGET),
    "'gd' did not minimize": lambda: plots.descent_path(descended(), X, TARGET + 1),
    "2 did not": lambda: plots.descent_path({1: descended(), 2: descended(lam=2)}, X, TARGET),
    "list of fitted": lambda: plots.regularization_path(descended(), "lam"),
    "got 'C'": lambda: plots.regularization_path([descended()], "C"),
    "one class k": lambda: plots.regularization_path([cm.SVM().fit(X, THREE)], "C"),
    "diagnostics.learning_curve": lambda: plots.learning_curve(cm.Ridge()),
    "diagnostics.select": lambda: plots.validation_curve(cm.Ridge()),
}


@pytest.mark.parametrize(("message", "draw"), REFUSALS.items(), ids=REFUSALS)
def test_refusals_name_the_cause_and_leave_no_figure(message, draw):
    plt.close("all")
    with pytest.raises((ValueError, NotFittedError), match=message):
        draw()
    assert plt.get_fignums() == []

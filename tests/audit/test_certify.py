"""`certify`, on our models and on scikit-learn's."""

import numpy as np
import pytest
from scipy import sparse
from sklearn import linear_model, svm
from sklearn.base import clone
from sklearn.datasets import load_iris
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline

import convexml as cm
from examples.gallery import SVR, NuSVM
from tests.support.data import course
from tests.support.models import built_in_models, data_for, noisy

X, target, labels = noisy(80)
WEIGHTS = np.resize([1.0, 0.0, 2.5, 0.5], 80)
OURS = [*built_in_models(), NuSVM(), NuSVM(kernel=cm.Gaussian(1.0)), SVR(kernel=cm.Gaussian(1.0))]


@pytest.mark.parametrize("model", OURS, ids=str)
def test_a_corrupted_w_b_or_alpha_is_rejected(model):
    X, y = data_for(model)
    model = clone(model).fit(X, y)
    fresh = cm.certify(model, X, y)
    assert fresh.optimal
    assert fresh.primal == pytest.approx(model.certificate_.primal, rel=1e-9)
    names = ["coef_" if hasattr(model, "coef_") else "dual_coef_", "intercept_"]
    names += ["alpha_"] if "alpha" in model.multipliers_ and hasattr(model, "alpha_") else []
    for name in names:
        right = getattr(model, name)
        for wrong in (right * 0.9 - 0.05 * (name == "intercept_"), right * np.nan):
            setattr(model, name, wrong)
            assert not cm.certify(model, X, y).optimal, name
        setattr(model, name, right)


@pytest.mark.parametrize("model", [*built_in_models(), SVR(kernel=cm.Gaussian(1.0))], ids=str)
def test_weights_matter(model):
    X, y = data_for(model, 80)
    weights = WEIGHTS.copy()
    if isinstance(model, cm.HardMarginSVM):  # which feels only the loss of a support vector
        weights[clone(model).fit(X, y).support_] = 0
    model = clone(model).fit(X, y, weights)
    assert cm.certify(model, X, y, weights).optimal
    assert not cm.certify(model, X, y).optimal


def test_one_vs_all_in_a_pipeline_reports_its_worst_class():
    X, y = load_iris(return_X_y=True)
    pipeline = make_pipeline(cm.FeatureScaler(), cm.SVM()).fit(X, y)
    assert cm.certify(pipeline, X, y).optimal
    pipeline[-1].coef_[2, 0] += 0.1
    assert not cm.certify(pipeline, X, y).optimal


def test_an_offset_costs_no_accuracy():
    model = cm.Ridge().fit(X + 1e12, target + 1e13)
    assert cm.certify(model, X + 1e12, target + 1e13).gap < 1e-13


def test_default_svc_stops_short_on_heart_scale():
    X, y = course("heart_scale")
    assert cm.certify(svm.SVC().fit(X, y), X, y).gap > 1e-5
    assert cm.certify(svm.SVC(tol=1e-9).fit(X, y), X, y).optimal


TIGHT = {"tol": 1e-12, "max_iter": 100_000}
THEIRS = [
    linear_model.LinearRegression(),
    linear_model.LinearRegression(positive=True),
    linear_model.LinearRegression(fit_intercept=False),
    linear_model.Ridge(4.0),
    linear_model.Ridge(4.0, positive=True, tol=1e-12),
    linear_model.Lasso(0.3, **TIGHT),
    linear_model.Lasso(0.3, positive=True, **TIGHT),
    linear_model.LogisticRegression(alpha=3.0, **TIGHT),
    linear_model.LogisticRegression(alpha=0, **TIGHT),
    linear_model.LogisticRegression(alpha=5.0, l1_ratio=1, **TIGHT),
    linear_model.LogisticRegression(C=0.3, **TIGHT),
    linear_model.LogisticRegression(C=np.inf, **TIGHT),
    linear_model.LogisticRegression(solver="liblinear", **TIGHT),
    linear_model.LogisticRegression(class_weight="balanced", **TIGHT),
    linear_model.LogisticRegression(solver="liblinear", intercept_scaling=0.5, **TIGHT),
    linear_model.LogisticRegression(C=0.2, l1_ratio=1, solver="saga", random_state=0, **TIGHT),
    svm.SVC(tol=1e-9, class_weight={"no": 2}),
    svm.SVC(tol=1e-9, kernel="linear", C=0.3),
    svm.SVC(tol=1e-9, kernel="poly", coef0=1, C=0.1),
]


@pytest.mark.filterwarnings("ignore:.*deprecated in version 1.10:FutureWarning")
@pytest.mark.parametrize("weights", [None, WEIGHTS], ids=["plain", "weighted"])
@pytest.mark.parametrize("model", THEIRS, ids=str)
def test_scikit_learn_is_judged_on_its_own_objective(model, weights):
    y = np.array(["no", "yes"])[labels] if hasattr(model, "decision_function") else target
    model = clone(model).fit(X, y, sample_weight=weights)
    assert cm.certify(model, X, y, weights).optimal
    name = "dual_coef_" if isinstance(model, svm.SVC) else "coef_"
    setattr(model, name, 0.9 * getattr(model, name))
    assert not cm.certify(model, X, y, weights).optimal


def test_sparse_and_precomputed_svc():
    for data, kernel in ((sparse.csr_array(X), "rbf"), (X @ X.T, "precomputed")):
        model = svm.SVC(C=0.3, kernel=kernel, tol=1e-9).fit(data, labels)
        assert cm.certify(model, data, labels).optimal


@pytest.mark.parametrize(
    ("model", "y", "message"),
    [
        (svm.LinearSVC(), labels, "LinearSVC"),
        (linear_model.ElasticNet(), target, "ElasticNet"),
        (svm.SVC(kernel="sigmoid"), labels, "sigmoid"),
        (svm.SVC(), np.arange(80) % 3, "two classes"),
        (linear_model.Ridge(), np.c_[target, target], "one target"),
        (cm.NeuralNetwork(hidden=(2,)), labels, "NeuralNetwork"),
    ],
)
def test_anything_else_is_refused_by_name(model, y, message):
    with pytest.raises(ValueError, match=message):
        cm.certify(model.fit(X, y), X, y)


@pytest.mark.parametrize("model", [cm.SVM(), cm.SVM(kernel=cm.Gaussian(1.0)), svm.SVC()], ids=str)
def test_other_rows_are_refused(model):
    with pytest.raises(NotFittedError):
        cm.certify(model, X, labels)
    with pytest.raises(ValueError, match="fitted to"):
        cm.certify(model.fit(X, labels), X[:50], labels[:50])

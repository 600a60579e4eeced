"""The built-in models as scikit-learn estimators."""

import pickle
import pickletools
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.datasets import load_iris
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

import convexml as cm
from tests.support.containers import CONTAINERS
from tests.support.models import built_in_models, data_for, noisy, scores

FIVE = [cm.LeastSquares(), cm.Ridge(), cm.Lasso(), cm.LogisticRegression(), cm.SVM()]
SOME = [*FIVE, cm.SVM(kernel=cm.Gaussian(9.0)), cm.HardMarginSVM()]


def assert_hulls_meet(error, X, y):
    rows = X.toarray() if sparse.issparse(X) else np.asarray(X, dtype=float)
    positive = np.asarray(y).ravel() == error.positive
    assert error.weights.min() >= 0
    for side in (positive, ~positive):
        assert error.weights[side].sum() == pytest.approx(1)
        mean = error.weights[side] @ rows[side]
        np.testing.assert_allclose(mean, error.point, atol=1e-10 * abs(rows).max())


class WitnessedHardMargin(cm.HardMarginSVM):
    """Verifies the evidence of each refusal, and then fits softly so that the check goes on."""

    def fit(self, X, y, sample_weight=None):
        try:
            return super().fit(X, y, sample_weight)
        except cm.NotSeparableError as error:
            assert_hulls_meet(error, X, y)
        soft = cm.SVM().fit(X, y, sample_weight)
        vars(self).update({k: v for k, v in vars(soft).items() if "_" in (k[0], k[-1])})
        return self


@parametrize_with_checks([*FIVE, cm.SVM(kernel=cm.Gaussian(1.0)), WitnessedHardMargin()])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("m", [30, 400])
@pytest.mark.parametrize("model", SOME, ids=str)
def test_every_container_gives_the_clean_result_and_is_left_alone(model, m):
    X, y = data_for(model, m)
    X = np.round(X * 10)
    y = (X[:, 0] > X[:, 1]) if isinstance(model, cm.HardMarginSVM) else y
    expected = scores(clone(model).fit(X, y), X)
    for name, hold in CONTAINERS.items():
        if name == "dia" and m > 100:  # SciPy warns that the format is a poor one for this
            continue
        held = hold(X)
        saved = pickle.dumps((held, y))
        result = scores(clone(model).fit(held, y), held)
        np.testing.assert_allclose(result, expected, rtol=1e-7, atol=1e-7, err_msg=name)
        assert name in ("csr", "csc") or pickle.dumps((held, y)) == saved


def test_unsorted_sparse_entries_are_summed_in_a_copy():
    X = sparse.csr_array(([1.0, 2, 3, 1, 5], [1, 0, 0, 0, 1], [0, 2, 4, 5]), shape=(3, 2))
    model = cm.Ridge().fit(X, [1, 2, 4])
    assert X.indices.tolist() == [1, 0, 0, 0, 1]
    np.testing.assert_allclose(model.coef_, cm.Ridge().fit(X.toarray(), [1, 2, 4]).coef_)


@pytest.mark.parametrize("model", [cm.LogisticRegression(), cm.SVM(), cm.SVM(2, cm.Gaussian(1.0))])
def test_one_vs_all_is_one_binary_fit_for_each_class(model):
    X, codes = load_iris(return_X_y=True)
    y = np.array(["setosa", "versicolor", "virginica"])[codes]
    model = clone(model).set_params(n_jobs=2).fit(X, y)
    for k, binary in enumerate(model.estimators_):
        alone = clone(model).fit(X, codes == k).decision_function(X)
        np.testing.assert_allclose(binary.decision_function(X), alone, atol=1e-9)
        np.testing.assert_allclose(model.decision_function(X)[:, k], alone, atol=1e-9)
        assert cm.certify(binary, X, codes == k).optimal
    assert model.certificate_.gap == pytest.approx(
        max(e.certificate_.gap for e in model.estimators_), abs=1e-15
    )
    assert model.score(X, y) > 0.9


def test_a_class_without_weight_is_left_out():
    X, y = load_iris(return_X_y=True)
    model = cm.LogisticRegression().fit(X, y, sample_weight=y > 0)
    assert model.classes_.tolist() == [1, 2]
    np.testing.assert_allclose(model.coef_, cm.LogisticRegression().fit(X[y > 0], y[y > 0]).coef_)


def test_the_geometry_of_the_margin():
    svm = cm.SVM(C=100).fit([[9, 9], [0, 0], [3, 4], [6, 8]], [0, 0, 1, 1], [0, 1, 1, 1])
    assert svm.margin_ == pytest.approx(5)
    assert svm.support_.tolist() == [1, 2]
    np.testing.assert_allclose(svm.distance([[0, 0], [6, 8]]), [2.5, 7.5])
    np.testing.assert_allclose(svm.alpha_, [0, 0.08, 0.08, 0])
    assert svm.slack_.tolist() == [pytest.approx(5.04), 0, 0, 0]


def test_a_search_sets_kernel_parameters_and_splits_a_precomputed_matrix():
    X, _, y = noisy()
    pipeline = make_pipeline(cm.FeatureScaler(), cm.SVM(kernel=cm.Gaussian(1.0)))
    search = GridSearchCV(pipeline, {"svm__kernel__sigma": [1e-3, 2.0]}, cv=2).fit(X, y)
    assert search.best_params_ == {"svm__kernel__sigma": 2.0}
    direct, given = (
        GridSearchCV(cm.SVM(kernel=kernel), {"C": [1, 10]}, cv=2)
        .fit(data, y)
        .decision_function(data)
        for kernel, data in ((cm.Gaussian(2.0), X), ("precomputed", cm.Gaussian(2.0)(X)))
    )
    np.testing.assert_allclose(direct, given, atol=1e-9)


def test_a_fit_does_not_follow_later_changes_to_its_kernel_or_data():
    X, _, y = noisy()
    model, new = cm.SVM(kernel=cm.Gaussian(1.0)).fit(X, y), X.copy()
    before = model.decision_function(new)
    model.set_params(kernel__sigma=9.0)
    X[:] = 0
    np.testing.assert_array_equal(model.decision_function(new), before)


@pytest.mark.parametrize("model", built_in_models(), ids=str)
def test_pickles_name_only_public_classes(model):
    X, y = data_for(model)
    saved = pickle.dumps(clone(model).fit(X, y))
    texts = {text for _, text, _ in pickletools.genops(saved) if isinstance(text, str)}
    assert {t.partition(":")[0] for t in texts if "convexml" in t} <= {
        "convexml",
        "convexml.kernels",
    }
    assert cm.certify(pickle.loads(saved), X, y).optimal


@pytest.mark.parametrize("m", [40, 600])
def test_fits_in_threads_equal_serial_ones(m):
    def fit(model):
        X, y = data_for(model, m)
        return scores(clone(model).fit(X, y), X)

    with ThreadPoolExecutor(4) as pool:
        for model, result in zip(SOME * 2, list(pool.map(fit, SOME * 2)), strict=True):
            np.testing.assert_array_equal(result, fit(model))


def test_classroom_fits_use_osqp_print_nothing_and_load_no_compiler():
    script = """
import sys, numpy as np, convexml as cm
X = np.random.default_rng(0).normal(size=(100, 10))
for model in (cm.LeastSquares(), cm.Ridge(), cm.Lasso(), cm.LogisticRegression(), cm.SVM(),
              cm.HardMarginSVM(), cm.SVM(kernel=cm.Gaussian(3.0))):
    assert model.fit(X, X[:, 0] > 0).solver_ == "osqp"
    model.predict(X)
assert not {"numba", "matplotlib", "hypothesis"} & set(sys.modules)
"""
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (run.returncode, run.stdout, run.stderr) == (0, "", "")

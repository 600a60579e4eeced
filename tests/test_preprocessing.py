import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.base import clone
from sklearn.utils.estimator_checks import parametrize_with_checks

import convexml as cm
from tests.support.containers import CONTAINERS

TRANSFORMERS = [
    cm.FeatureScaler(),
    cm.FeatureScaler(by="range", center=False),
    cm.Landmarks(cm.Gaussian(50.0)),
]
X = np.random.default_rng(0).integers(-120, 120, (12, 3)).astype(float)
X[::3, 1] = 0


@parametrize_with_checks(TRANSFORMERS)
def test_scikit_learn_protocol(estimator, check):
    check(estimator)


@pytest.mark.parametrize("hold", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("unit", [1, 1e200, 1e-200])
@pytest.mark.parametrize("by", ["std", "range"])
def test_scaler_is_the_formula_in_any_units(by, unit, hold):
    spread = X.std(axis=0, ddof=1) if by == "std" else np.ptp(X, axis=0)
    scaler = cm.FeatureScaler(by)
    scaled = scaler.fit_transform(hold(X * unit))
    assert_allclose(scaled, (X - X.mean(axis=0)) / spread, atol=1e-14)
    assert_allclose(scaler.inverse_transform(scaled) / unit, X, atol=1e-12)


@pytest.mark.parametrize("hold", [np.asarray, sparse.csr_array])
def test_an_offset_costs_no_digits(hold):
    assert_allclose(cm.FeatureScaler().fit(hold(X + 1e12)).scale_, X.std(axis=0, ddof=1), rtol=1e-6)


@pytest.mark.parametrize("hold", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("rows", [1, 7])
@pytest.mark.parametrize("by", ["std", "range"])
def test_a_constant_column_becomes_zero(by, rows, hold):
    constant = hold(np.tile([0.1, 0.0, 1e300], (rows, 1)))
    assert_array_equal(cm.FeatureScaler(by).fit_transform(constant), np.zeros((rows, 3)))


def test_without_centring_sparse_stays_sparse():
    given = sparse.csr_array(X)
    scaler = cm.FeatureScaler(center=False)
    scaled = scaler.fit_transform(given)
    assert_allclose(scaled.toarray(), X / X.std(axis=0, ddof=1))
    assert_allclose(scaler.inverse_transform(scaled).toarray(), X)
    assert_array_equal(given.toarray(), X)


def test_landmark_features_are_similarities_to_a_copy_of_the_training_rows():
    rows, kernel = X.copy(), cm.Gaussian(50.0)
    landmarks = cm.Landmarks(kernel).fit(rows)
    rows[:] = 0
    kernel.set_params(sigma=1.0)
    expected = np.exp(-cdist(X[:4] + 1, X, "sqeuclidean") / (2 * 50**2))
    assert_allclose(landmarks.transform(X[:4] + 1), expected)
    assert_allclose(cm.Landmarks(cdist).fit_transform(X), cdist(X, X))


@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize("transformer", TRANSFORMERS[::2], ids=repr)
def test_every_container_gives_the_clean_result(transformer, container):
    held = clone(transformer).fit_transform(CONTAINERS[container](X))
    assert_allclose(held, clone(transformer).fit_transform(X), atol=1e-13)


def test_feature_names():
    frame = pd.DataFrame(X[:2], columns=["a", "b", "c"], index=[5, 9])
    scaler, landmarks = (clone(t).set_output(transform="pandas") for t in TRANSFORMERS[::2])
    assert list(scaler.fit_transform(frame)) == ["a", "b", "c"]
    assert list(landmarks.fit_transform(frame)) == ["landmarks0", "landmarks1"]
    assert list(pickle.loads(pickle.dumps(scaler)).transform(frame).index) == [5, 9]
    with pytest.raises(ValueError, match="same order"):
        scaler.transform(frame[["c", "b", "a"]])


@pytest.mark.parametrize("transformer", TRANSFORMERS, ids=repr)
def test_pickles_name_the_public_class(transformer):
    saved = pickle.dumps(clone(transformer).fit(X))
    assert b"convexml.preprocessing" not in saved
    assert_array_equal(pickle.loads(saved).transform(X), clone(transformer).fit_transform(X))


@pytest.mark.parametrize(
    ("transformer", "data", "message"),
    [
        (cm.FeatureScaler(by="max"), X, '"std" or "range"'),
        (cm.FeatureScaler(center="no"), X, "True or False"),
        (cm.FeatureScaler(), [[1e308], [-1e308]], "overflows"),
        (cm.FeatureScaler(), sparse.eye_array(20_000), "center=False"),
        (cm.Landmarks("rbf"), X, "Gaussian"),
        (cm.Landmarks(cm.Linear()), np.ones((20_000, 1)), "sample of the rows"),
    ],
)
def test_refusals_name_the_remedy(transformer, data, message):
    with pytest.raises(ValueError, match=message):
        transformer.fit_transform(data)


@pytest.mark.parametrize("transformer", TRANSFORMERS, ids=repr)
def test_a_failed_refit_leaves_the_earlier_fit(transformer):
    frame = pd.DataFrame(X, columns=["a", "b", "c"])
    fitted = clone(transformer).fit(frame)
    with pytest.raises(ValueError, match="NaN"):
        fitted.fit(pd.DataFrame({"other": [np.nan]}))
    assert_array_equal(fitted.transform(frame), clone(transformer).fit_transform(frame))

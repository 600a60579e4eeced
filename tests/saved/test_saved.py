"""Models saved in every format version still load, whole."""

import pickle

import numpy as np
import pytest
from sklearn.base import BaseEstimator, clone

import convexml as cm
from tests.saved.write import FOLDER, VERSION, examples, outputs

FILES = sorted(FOLDER.glob("v*/*.pickle"))
each_file = pytest.mark.parametrize("file", FILES, ids=lambda f: f"{f.parent.name}-{f.stem}")


@each_file
def test_a_saved_model_gives_its_outputs(file):
    model, X, _, saved = pickle.loads(file.read_bytes())
    found = outputs(model, X)
    assert saved
    for method, expected in saved.items():
        if expected.dtype.kind == "f":
            np.testing.assert_allclose(found[method], expected, rtol=1e-12, atol=1e-12)
        else:
            np.testing.assert_array_equal(found[method], expected)


@each_file
def test_a_saved_model_has_all_that_a_new_fit_has(file):
    model, X, y, _ = pickle.loads(file.read_bytes())
    fresh = clone(model).fit(X, y)
    assert vars(fresh).keys() <= vars(model).keys()
    if hasattr(fresh, "certificate_"):
        assert str(model.certificate_).startswith("Optimal")
        # Rounding decides which class of one-vs-all has the worst certificate, so compare each.
        saved, new = (
            [fit.certificate_.primal for fit in getattr(each, "estimators_", [each])]
            for each in (model, fresh)
        )
        assert saved == pytest.approx(new, rel=model.tol)


def test_every_public_estimator_is_saved():
    current = {file.stem for file in FILES if file.parent.name == f"v{VERSION}"}
    assert current == {name for name, *_ in examples()}
    classes = [each for each in map(vars(cm).get, cm.__all__) if isinstance(each, type)]
    public = {each for each in classes if issubclass(each, BaseEstimator) and hasattr(each, "fit")}
    assert public <= {type(model) for _, model, *_ in examples()}

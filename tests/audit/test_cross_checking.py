import numpy as np
import pytest
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline

import convexml as cm
from tests.support.models import Hinge, data_for, noisy

DIRECT, DESCENT = ["osqp", "clarabel"], ["gd", "sgd"]


@pytest.mark.parametrize(
    ("model", "solvers"),
    [
        (cm.Ridge(random_state=0), [*DIRECT, "normal", *DESCENT]),
        (cm.SVM(kernel=cm.Gaussian(2.0), random_state=0), DIRECT + DESCENT),
        (
            make_pipeline(cm.FeatureScaler(), cm.LogisticRegression(random_state=0)),
            DIRECT + DESCENT,
        ),
        (cm.Lasso(constraints=lambda w: {"signs": w >= 0}), DIRECT),
        (cm.HardMarginSVM(), DIRECT),
        (Hinge(), DIRECT),
    ],
)
def test_every_solver_that_applies_agrees(model, solvers):
    runs = cm.cross_check(model, *data_for(model), sample_weight=np.arange(40) % 3)
    assert list(runs) == solvers
    assert all(run.certificate.optimal and run.distance < 1e-5 for run in runs.values())
    assert [line.split()[0] for line in str(runs).splitlines()[1:]][: len(runs)] == solvers
    assert not hasattr(model, "certificate_")


def test_a_run_that_stops_short_stands_out():
    X, y, _ = noisy()
    runs = cm.cross_check(cm.Ridge(solver="gd", learning_rate=0.01, max_iter=5), X, y)
    assert [name for name, run in runs.items() if not run.certificate.optimal] == ["gd"]
    errors = runs["gd"].model.predict(X) - runs["normal"].model.predict(X)
    assert runs["gd"].distance == pytest.approx(np.sqrt(np.mean(errors**2)) / y.std())
    assert "NO" in runs._repr_html_()


def test_a_solver_that_fails_is_reported_beside_the_others():
    runs = cm.cross_check(cm.Ridge(solver="gd", learning_rate=100), *noisy()[:2])
    assert list(runs.skipped) == ["gd"]
    assert "diverges" in runs.skipped["gd"]
    assert "No fit from gd" in str(runs)


def test_bad_input_is_raised():
    with pytest.raises(ValueError, match="NaN"):
        cm.cross_check(cm.Ridge(), [[0], [np.nan]], [0, 1])
    with pytest.raises(ValueError, match="convex models; got Ridge"):
        cm.cross_check(Ridge(), [[0], [1]], [0, 1])

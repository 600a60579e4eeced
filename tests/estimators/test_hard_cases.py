"""The awkward families, on both sides of the classroom size, judged in extended precision.

`CONVEXML_SEEDS=100:112` runs other seeds than the usual two.
"""

import os
import warnings

import numpy as np
import pytest
from sklearn.exceptions import ConvergenceWarning

import convexml as cm
from tests.support.extended import true_gap
from tests.support.hard_cases import FAMILIES, case

SEEDS = range(*map(int, os.environ.get("CONVEXML_SEEDS", "2:4").split(":")))
SIZES = [80, 160, 2000] if "CONVEXML_SEEDS" in os.environ else [80, 400]
MODELS = {
    "ridge": lambda c: (cm.Ridge(1 / c.C), c.target),
    "lasso": lambda c: (cm.Lasso(1 / c.C), c.target),
    "logistic": lambda c: (cm.LogisticRegression(1 / c.C), c.labels),
    "primal": lambda c: (cm.SVM(c.C, form="primal"), c.labels),
    "dual": lambda c: (cm.SVM(c.C, form="dual"), c.labels),
    "gaussian": lambda c: (cm.SVM(c.C, cm.Gaussian(c.sigma)), c.labels),
    "gaussian primal": lambda c: (cm.SVM(c.C, cm.Gaussian(c.sigma), "primal"), c.labels),
    "hard": lambda c: (cm.HardMarginSVM(), c.separable_labels),
    "gaussian hard": lambda c: (cm.HardMarginSVM(cm.Gaussian(c.sigma)), c.separable_labels),
}

pytestmark = pytest.mark.skipif(
    np.finfo(np.longdouble).eps > 1e-18, reason="this platform has no extended precision"
)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("m", SIZES)
@pytest.mark.parametrize("name", MODELS)
def test_certified_and_right(name, m, family, seed):
    c = case(family, seed, m)
    model, y = MODELS[name](c)
    model.set_params(tol=1e-8 if m == 80 else 1e-6)
    if y is None:
        with pytest.raises(cm.NotSeparableError):
            model.fit(c.X, c.labels, c.weights)
        return
    if (name, family) == ("gaussian hard", "mixed_scales"):
        # The optimal α reach 1e14 and more, so Kβ cannot be formed in float64. It must say so.
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            model.fit(c.X, y, c.weights)
        if not model.certificate_.optimal:
            assert "float64" in " ".join(model.certificate_.notes)
            return
    assert model.fit(c.X, y, c.weights).certificate_.optimal
    assert abs(true_gap(model, c.X, y, c.weights)) <= model.tol


@pytest.mark.parametrize("name", MODELS)
def test_the_judge_rejects_a_wrong_answer(name):
    c = case("plain", 0)
    model, y = MODELS[name](c)
    model.fit(c.X, y).intercept_ += 0.01
    assert true_gap(model, c.X, y, c.weights) > 1e-6

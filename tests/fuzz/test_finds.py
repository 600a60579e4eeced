"""Inputs on which fuzzing or a property once found a fault."""

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import convexml as cm
from tests.fuzz import test_problems
from tests.support.referee import IS_EXTENDED, outcome
from tests.support.trials import Trial

FINDS = [
    (
        Trial("least squares", (150, 3), 820, flaw="constant column", constraint="total"),
        "certified",
    ),
    (Trial("least squares", (20, 201), 1, x_unit=1e-300, y_unit=1e-30), "uncertified"),
    (
        Trial("lasso", (3, 3), 700, 100.0, flaw="binary", y_unit=1e-6, constraint="ball"),
        "certified",
    ),
    (Trial("lasso", (70, 6), 216, flaw="all one", y_unit=1e-150, constraint="ball"), "certified"),
    (
        Trial(
            "hard svm",
            (40, 4),
            400,
            solver="osqp",
            intercept=False,
            flaw="outlier",
            kernel="quadratic",
        ),
        "uncertified",
    ),
    (
        Trial(
            "own svm",
            (7, 2),
            427,
            100.0,
            intercept=False,
            flaw="outlier",
            noise=1.0,
            weights="whole",
            kernel="quadratic",
        ),
        "certified",
    ),
    (
        Trial(
            "ridge",
            (2, 5),
            431,
            1e300,
            flaw="constant column",
            noise=0.0,
            x_unit=1e-4,
            weights="whole",
            constraint="box",
        ),
        "uncertified",
    ),
]


@pytest.mark.skipif(not IS_EXTENDED, reason="long double is only float64 here")
@pytest.mark.parametrize(("trial", "least"), FINDS)
def test_the_referee_accepts(trial, least):
    assert outcome(trial) in {least, "certified", "no optimum"}  # the referee has checked those two


@pytest.mark.skipif(not IS_EXTENDED, reason="long double is only float64 here")
@pytest.mark.parametrize(
    "posed",
    [
        ("optimum", 1800, 1e30),  # huge multipliers excused any gap as rounding
        ("infeasible", 441, 1e-6, 50),  # one row's constant was taken for another's rounding
        ("infeasible", 868, 1.0, 50),  # so far out that the conflict was below rounding
        ("infeasible", 8418, 1e6, 50),
        ("optimum", 2976, 1e-300, 50),  # a price underflowed to 0
        ("unbounded", 45, 1e6, 8),  # a small entry of the ray was taken for noise
        ("optimum", 160, 1e300, 50),
        ("infeasible", 0, 1e-30, 2),  # a conflict was within tol of a far point's terms
        ("unbounded", 306),  # a single row
        ("edge", 350, 1e300),
        ("nested", 373, 1e300),
    ],
)
def test_a_problem_is_judged_rightly(posed):
    assert test_problems.outcome(test_problems.Posed(*posed))


@pytest.mark.parametrize("solver", ["osqp", "clarabel"])
def test_a_slight_lasso_penalty_chooses_between_exact_fits(solver):
    X, y = np.random.default_rng(0).normal(size=(2, 4)), np.full(2, 2.0**32)
    model = cm.Lasso(fit_intercept=False, solver=solver).fit(X, y)
    assert model.certificate_.optimal
    assert np.count_nonzero(model.coef_) == 2


def one_hot(m, levels, seed):
    rng = np.random.default_rng(seed)
    X = np.c_[np.eye(levels)[rng.permutation(m) % levels], rng.normal(size=(m, 2))]
    return X, X @ rng.normal(size=levels + 2) + 3 * rng.normal(size=m)


@pytest.mark.parametrize("hold", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("levels", [2, 4])
@pytest.mark.parametrize("m", [150, 1000, 3000, 8000, 30_000])
def test_a_whole_set_of_indicators_is_dependent_at_any_size(m, levels, hold):
    """Least norm makes their coefficients sum to 0, and so does asking for it."""
    coded = cm.LeastSquares(constraints=lambda w: {"coding": cp.sum(w[:levels]) == 0})
    for seed in range(8):
        X, y = one_hot(m, levels, seed)
        expected = np.linalg.lstsq(X - X.mean(axis=0), y - y.mean(), rcond=1e-9)[0]
        for model in (cm.LeastSquares(), coded):
            assert_allclose(model.fit(hold(X), y).coef_, expected, atol=1e-9)


def test_a_row_that_has_escaped_beyond_rounding_still_shows_separation():
    with pytest.raises(cm.SeparationError) as caught:
        cm.LogisticRegression(0).fit([[17], [16], [17], [17]], [0, 1, 1, 1])
    assert caught.value.intercept == pytest.approx(-17 * caught.value.direction[0])


def test_an_objective_that_overflows_downward_has_diverged():
    X, y = np.random.default_rng(0).normal(size=(6, 1)), np.arange(6) > 0
    for seed in range(6):
        model = cm.SVM(kernel=cm.Gaussian(1.0), solver="sgd", random_state=seed)
        with pytest.raises(cm.DivergenceError):
            model.set_params(learning_rate=1e30, max_iter=20).fit(X, y)

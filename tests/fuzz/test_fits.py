"""Fuzzes `fit`. It ends certified and right, or honestly uncertified, or in one of our errors."""

import numpy as np
import pytest
from hypothesis import given

from tests.support.referee import IS_EXTENDED, Referee, outcome
from tests.support.trials import CROSSOVERS, SMALL, Trial, trials

pytestmark = pytest.mark.skipif(not IS_EXTENDED, reason="long double is only float64 here")


@given(trials(SMALL + CROSSOVERS, extreme=False))
def test_an_ordinary_fit(trial):
    outcome(trial)


@given(trials(SMALL + CROSSOVERS, extreme=True))
def test_a_fit_at_the_ends_of_float64(trial):
    outcome(trial)


@pytest.mark.parametrize("name", ["ridge", "lasso", "logistic", "svm", "own svm"])
@np.errstate(all="ignore")
def test_the_referee_rejects_a_wrong_answer(name):
    trial = Trial(name, (40, 4))
    model = trial.estimator().fit(*trial.data)
    Referee(trial).confirm(model)
    model.coef_ *= 1.1
    with pytest.raises(AssertionError):
        Referee(trial).confirm(model)

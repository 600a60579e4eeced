"""Logistic regression."""

from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

import cvxpy as cp
import numpy as np
from scipy.special import expit, log_expit, softmax

from convexml import programs
from convexml.arrays import Array
from convexml.estimators import settings
from convexml.estimators.builtin import Descends
from convexml.estimators.tasks import Classifier
from convexml.risk import LOGISTIC, Loss
from convexml.solvers.options import Program


def probabilities(scores: Array) -> Array:
    """Return σ(f) for each class, scaled to sum to 1 when there are more than two."""
    if scores.ndim == 1:
        return np.column_stack([expit(-scores), expit(scores)])
    return np.asarray(softmax(log_expit(scores), axis=1))


@dataclass(eq=False, repr=False)
class LogisticRegression(Classifier, Descends):
    """minimize Σ sᵢ log(1 + exp(−yᵢ(xᵢ·w + b))) + (λ/2)‖w‖², with yᵢ = ±1

    Parameters
    ----------
    lam : float, default 1.0
        λ ≥ 0, which is 1/`C` in scikit-learn. With 0, classes that a plane separates have no
        minimizer, and `fit` raises `SeparationError`.

    Attributes
    ----------
    coef_ : array of shape (1, n), or (k, n) for k > 2 classes
    intercept_ : array of shape (1,) or (k,)
    certificate_ : Certificate

    Examples
    --------
    >>> model = LogisticRegression().fit([[0], [1], [2], [3]], ["no", "no", "yes", "yes"])
    >>> model.predict_proba([[1.5], [3]]).round(2)
    array([[0.5 , 0.5 ],
           [0.19, 0.81]])
    """

    lam: float = 1.0

    _rules: ClassVar = {"lam": settings.NON_NEGATIVE}

    def _program(self) -> Program:
        lam = cp.Constant(float(self.lam), name="lambda")
        return partial(programs.logistic_regression, lam=lam)

    def _loss(self) -> Loss:
        return LOGISTIC

    def predict_proba(self, X: Any) -> Array:
        """Return the probability of each class, in the order of `classes_`."""
        return probabilities(self.decision_function(X))

"""The models as scikit-learn estimators. The mathematics is in the layers below."""

from convexml.estimators.custom import classifier, regressor
from convexml.estimators.logistic import LogisticRegression
from convexml.estimators.regression import Lasso, LeastSquares, Ridge
from convexml.estimators.svm import SVM, HardMarginSVM

__all__ = [
    "SVM",
    "HardMarginSVM",
    "Lasso",
    "LeastSquares",
    "LogisticRegression",
    "Ridge",
    "classifier",
    "regressor",
]

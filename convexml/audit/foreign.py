"""scikit-learn's fitted models, restated as the problems that they claim to solve."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn import linear_model, svm
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.validation import check_is_fitted, validate_data

from convexml.arrays import Array, dense
from convexml.certificate import Certificate
from convexml.estimators import SVM, HardMarginSVM, Lasso, LogisticRegression, Ridge
from convexml.estimators.builtin import BuiltIn
from convexml.estimators.fits import point_on
from convexml.estimators.sample import Sample, row_weights
from convexml.kernels import Gaussian, Polynomial
from convexml.risk import L1, Risk, Sides, Solution, grade

Claim = tuple[Risk, Solution]


def certify_foreign(model: Any, X: Any, y: Any, sample_weight: Any, tol: float) -> Certificate:
    """Judge one of scikit-learn's models, or refuse it by name."""
    name = type(model).__name__
    if type(model) not in _READERS:
        known = ", ".join(kind.__name__ for kind in _READERS)
        raise ValueError(
            f"certify does not know what {name} minimizes. It takes convexml's convex models, and "
            f"scikit-learn's {known}."
        )
    check_is_fitted(model)
    X = validate_data(model, X, accept_sparse="csr", dtype=np.float64, reset=False)
    if len(getattr(model, "classes_", ())) > 2 or np.size(model.intercept_) > 1:
        raise ValueError(f"certify takes {name} with two classes or one target; this has more.")
    y = np.ravel(y) if np.shape(y)[1:] == (1,) else y
    s = row_weights(sample_weight, X.shape[0])
    risk, point = _READERS[type(model)](model, X, y, np.ones(X.shape[0]) if s is None else s)
    return grade(risk, point, tol)


def _restated(ours: BuiltIn, X: Any, y: Any, s: Array) -> tuple[Sample, Risk]:
    sample = ours._sample(X, y, s)
    return sample, ours._risks(sample, [])[0]


def _coefficients(model: Any) -> tuple[Array, float]:
    return dense(model.coef_).astype(float).ravel(), float(np.ravel(model.intercept_)[0])


def _regression(model: Any, X: Any, y: Any, s: Array) -> Claim:
    alpha = float(np.ravel(getattr(model, "alpha", 0))[0])
    is_lasso = isinstance(model, linear_model.Lasso)  # which divides the loss by Σs
    ours = Lasso(alpha * s.sum()) if is_lasso else Ridge(alpha)
    sample, risk = _restated(ours.set_params(fit_intercept=model.fit_intercept), X, y, s)
    point = point_on(sample, *_coefficients(model), 0.0)
    if not model.positive:
        return risk, point
    # The multiplier of −w ≤ 0 is whatever force is left on a coefficient that is at 0.
    n, (r, _) = point.w.size, risk.pull(risk.multipliers(risk.scores(point.w, point.b)), None)
    nu = np.maximum(risk.penalty.subgradient(point.w, r) - r, 0) * (point.w == 0)
    zeros = np.zeros(n)
    sides = Sides(
        -sp.eye_array(n, format="csr"), zeros, zeros, zeros > 0, {"positive": np.arange(n)}
    )
    return replace(risk, sides=sides), replace(point, nu=nu)


def _given(model: Any, name: str, default: Any) -> Any:
    """Return a parameter that scikit-learn is retiring, if the user has set it."""
    value = getattr(model, name, "deprecated")
    return default if value == "deprecated" else value


def _logistic(model: Any, X: Any, y: Any, s: Array) -> Claim:
    C, share = _given(model, "C", None), model.l1_ratio
    lam = float(model.alpha if C is None else 1 / C)
    if lam and 0 < share < 1:
        raise ValueError("certify takes LogisticRegression with l1_ratio 0 or 1, not elastic net.")
    codes = _codes(model, y)
    classes = model.classes_
    weights = compute_class_weight(
        model.class_weight, classes=classes, y=classes[codes], sample_weight=s
    )
    s = s * weights[codes]
    w, b = _coefficients(model)
    is_free = model.fit_intercept and model.solver != "liblinear"
    if model.fit_intercept and not is_free:  # LIBLINEAR penalizes b, as a constant column's weight
        scaling = float(_given(model, "intercept_scaling", 1))
        column = np.full((X.shape[0], 1), scaling)
        X = sp.hstack([X, column]) if sp.issparse(X) else np.hstack([X, column])
        w, b = np.append(w, b / scaling), 0.0
    sample, risk = _restated(LogisticRegression(lam, fit_intercept=is_free), X, codes, s)
    return replace(risk, penalty=L1(lam)) if lam and share else risk, point_on(sample, w, b, 0.0)


def _svc(model: Any, X: Any, y: Any, s: Array) -> Claim:
    codes = _codes(model, y)
    s = s * model.class_weight_[codes]
    if not np.isfinite(model.C):
        ours: BuiltIn = HardMarginSVM(_kernel(model))
    else:
        ours = SVM(model.C, _kernel(model))
    sample, risk = _restated(ours, X, codes, s)
    # LIBSVM numbers the support vectors among the rows of positive weight.
    vectors, beta = dense(model.support_vectors_), np.zeros(risk.y.size)
    if model.support_.max(initial=0) >= beta.size or (
        vectors.size and not np.array_equal(dense(sample.kept_X[model.support_]), vectors)
    ):
        raise ValueError(
            "SVC's support vectors are not these rows. Pass the data it was fitted to."
        )
    beta[model.support_] = dense(model.dual_coef_).ravel()
    if risk.has_kernel:
        return risk, Solution(beta, float(model.intercept_[0]), beta)
    return risk, replace(point_on(sample, *_coefficients(model), 0.0), u=beta)


def _kernel(model: Any) -> Any:
    gamma = float(model._gamma)  # the number that "scale" or "auto" came to; it has no public name
    if model.kernel == "rbf" and gamma > 0:
        return Gaussian((2 * gamma) ** -0.5)
    if model.kernel == "poly" and gamma > 0 and model.coef0 >= 0 and model.degree > 0:
        return gamma**model.degree * Polynomial(model.degree, model.coef0 / gamma)
    if model.kernel in ("linear", "precomputed") or callable(model.kernel):
        return None if model.kernel == "linear" else model.kernel
    raise ValueError(
        f"certify cannot judge SVC(kernel={model.kernel!r}, coef0={model.coef0}, gamma={gamma:g}): "
        "that is not a positive semidefinite kernel in general, so the problem has no dual bound."
    )


def _codes(model: Any, y: Any) -> Array:
    if not np.isin(y, model.classes_).all():
        raise ValueError(f"y has labels other than the model's, {model.classes_.tolist()}.")
    return np.asarray(np.asarray(y) == model.classes_[1], dtype=int)


_READERS: dict[type, Callable[[Any, Any, Any, Array], Claim]] = {
    linear_model.LinearRegression: _regression,
    linear_model.Ridge: _regression,
    linear_model.Lasso: _regression,
    linear_model.LogisticRegression: _logistic,
    svm.SVC: _svc,
}

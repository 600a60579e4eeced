"""Judges a fitted model from its public attributes, in extended precision.

The judge builds a dual point of its own, so the gap that it returns is a true one.
"""

import numpy as np
from scipy.special import xlogy

import convexml as cm

LONG = np.longdouble


def true_gap(model, X, y, s):
    """Return (P − D)/P. y is ±1 in a classifier, and the model has an intercept."""
    kept = s > 0
    # The model's own score at one row fixes the intercept, which an offset in X would blur.
    first = getattr(model, "decision_function", model.predict)(X[kept][:1])[0]
    X, y, s = (np.asarray(each, dtype=LONG)[kept] for each in (X, y, s))
    if getattr(model, "kernel", None) is not None:
        K = np.array([np.expm1(-((X - x) ** 2).sum(1) / (2 * model.kernel.sigma**2)) for x in X])
        beta = np.zeros(kept.size, dtype=LONG)
        beta[model.support_] = model.dual_coef_[0]
        f = K @ beta[kept] + model.intercept_[0]
        return _hinge_gap(model, f, beta[kept] @ K @ beta[kept], lambda u: u @ K @ u, y, s, kept)
    X, w = X - X[0], np.ravel(model.coef_).astype(LONG)
    f = X @ w + first
    X = X - s @ X / s.sum()
    if isinstance(model, cm.SVM | cm.HardMarginSVM):
        return _hinge_gap(model, f, w @ w, lambda u: ((u @ X) ** 2).sum(), y, s, kept, (X, w))
    return _smooth_gap(model, X, w, f, y, s)


def _hinge_gap(model, f, square, norm, y, s, kept, linear=None):
    upper = s * getattr(model, "C", np.inf)
    if isinstance(model, cm.HardMarginSVM):
        primal = square / 2 / (y * f).min() ** 2 if (y * f).min() > 0 else np.inf
    else:
        primal = square / 2 + upper @ np.maximum(1 - y * f, 0)
    alpha = model.alpha_[kept].astype(LONG)
    if linear is not None:  # take float64's rounding out of α, which large columns magnify
        free = (alpha > 0) & (alpha < upper)
        alpha = y * _moved(*linear, y * alpha, free * alpha, 0)
    alpha = np.clip(alpha, 0, upper)
    heavier = y == np.sign(y @ alpha)
    if heavier.any():
        alpha[heavier] *= alpha[~heavier].sum() / alpha[heavier].sum()
    return float(1 - (alpha.sum() - norm(y * alpha) / 2) / primal)


def _smooth_gap(model, X, w, f, y, s):
    lam, is_logistic = LONG(model.lam), isinstance(model, cm.LogisticRegression)
    if is_logistic:
        p = np.exp(-np.logaddexp(0, y * f))
        loss, u, h, floor = s @ np.logaddexp(0, -y * f), s * y * p, s * p * (1 - p), 0
    else:
        y, f = y - s @ y / s.sum(), f - s @ y / s.sum()
        loss, u, h, floor = s @ (y - f) ** 2 / 2, s * (y - f), s, 1e-6 * s @ y**2 / 2
    if isinstance(model, cm.Lasso):
        u = _moved(X[:, w != 0], lam * np.sign(w[w != 0]), u, h, 0)
        u *= lam / max(lam, abs(u @ X).max())
        primal, conjugate = loss + lam * abs(w).sum(), 0
    else:
        u = _moved(X, lam * w, u, h, lam)
        primal, conjugate = loss + lam * w @ w / 2, ((u @ X) ** 2).sum() / (2 * lam)
    if is_logistic:
        p = np.clip(y * u / s, 0, 1).astype(float)
        dual = -s @ (xlogy(p, p) + (1 - p) * np.log1p(-np.minimum(p, 1 - 2e-16)))
    else:
        dual = u @ y - u @ (u / s) / 2
    return float((primal - dual + conjugate) / max(primal, floor))


def _moved(X, target, u, h, lam):
    """Move u by Newton steps in the metric h, until Σu = 0 and Xᵀu is the penalty's gradient."""
    Z, target = np.column_stack([X, np.ones(u.size)]), np.append(target, 0)
    ridge = np.append(np.full(X.shape[1], lam), 0)
    root = np.vstack([np.sqrt(h)[:, None] * Z, np.diag(np.sqrt(ridge))]).astype(float)
    lengths = np.linalg.norm(root, axis=0) + 1e-150
    inverse = np.linalg.pinv(root / lengths, rtol=1e-12) / lengths[:, None]
    for _ in range(3):
        step = inverse @ (inverse.T @ (u @ Z - target))
        u, target = u - h * (Z @ step), target + ridge * step
    return u

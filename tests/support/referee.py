"""Judges the outcome of a `Trial` in extended precision, with none of the package's mathematics."""

import contextlib
import io
import pickle
import re
import warnings
from dataclasses import replace

import numpy as np
from scipy import linalg
from sklearn.exceptions import ConvergenceWarning

import convexml as cm

LONG = np.longdouble
IS_EXTENDED = np.finfo(LONG).maxexp > np.finfo(float).maxexp
ROUNDING = 1024 * np.finfo(float).eps  # of the terms of a float64 sum
TOL = {"bound": 2e-6, "kkt": 1e-4}  # "kkt" bounds residuals, and the objective only follows them

# What a refusal may say: each names its cause.
CAUSES = re.compile("one class|needs solver|descends freely|OSQP takes only|float64|overflow")

LOSSES = {
    "squared": lambda f, y: (f - y) ** 2 / 2,
    "logistic": lambda f, y: np.logaddexp(0, -y * f),
    "exponential": lambda f, y: np.exp(-y * f),
    "hinge": lambda f, y: np.maximum(1 - y * f, 0),
    "hard": lambda f, y: 0 * f,
}
VIOLATIONS = {
    None: lambda w: 0,
    "signs": lambda w: -w.min(),
    "total": lambda w: abs(w.sum()),
    "box": lambda w: abs(w).max() - 0.5,
    "ball": lambda w: np.sqrt(w @ w) - 0.5,
}


@contextlib.contextmanager
def in_silence():
    """Fail on printed text, and on any warning but "not certified", which is in the list."""
    text = io.StringIO()
    with (
        warnings.catch_warnings(record=True) as caught,
        contextlib.redirect_stdout(text),
        contextlib.redirect_stderr(text),
    ):
        warnings.simplefilter("always")
        yield caught
    assert not text.getvalue(), f"printed {text.getvalue()!r}"
    for each in caught:
        assert each.category is ConvergenceWarning, (
            f"stray {each.filename}:{each.lineno} {each.message}"
        )


def outcome(trial):
    """Fit, and return "certified", "uncertified", "refused" or "no optimum". Fail on all else."""
    (_, y, s), X, model, error = trial.data, trial.held(), trial.estimator(), None
    before = pickle.dumps((X, y, s))
    with in_silence() as warned:
        try:
            model.fit(X, y, s)
            model.predict(X)
        except (ValueError, cm.ConvexMLError) as raised:
            error = raised
    assert is_same(pickle.loads(before), (X, y, s)), "the caller's data changed"
    if isinstance(error, ValueError):
        if not CAUSES.search(str(error)):
            raise error
        return "refused"
    with np.errstate(all="ignore"):
        if error is not None:
            return Referee(trial).evidence(error)
        assert bool(warned) != model.certificate_.optimal
        if warned:
            return "uncertified"
        Referee(trial).confirm(model)
    return "certified"


def is_same(these, those):
    plain = [[a.toarray() if hasattr(a, "toarray") else a for a in each] for each in (these, those)]
    return all(map(np.array_equal, *plain, strict=True))


class Referee:
    """The trial's problem. With a kernel, X is the Gram matrix and w the weights of its columns."""

    def __init__(self, trial):
        X, y, s = trial.data
        self.trial, self.y = trial, y.astype(LONG)
        self.X = self.gram(X.astype(LONG)) if trial.kernel else X.astype(LONG)
        self.c = np.ones(y.size, LONG) if s is None else s.astype(LONG)
        self.lam = LONG(0 if trial.model == "least squares" else trial.strength)
        if "svm" in trial.model:
            self.c, self.lam = self.c * self.lam, LONG(1)

    def gram(self, X):
        """Return K, less its constant where the intercept makes up for it."""
        name, products = self.trial.kernel, X @ X.T
        is_less = self.trial.intercept and "own" not in self.trial.model
        if name in ("quadratic", "function"):
            return products * (products + 2) + (not is_less) if name == "quadratic" else products
        squares = np.array([((X - x) ** 2).sum(axis=1) for x in X]) / LONG(self.trial.sigma) ** 2
        exponent = -np.sqrt(squares) if name == "laplacian" else -squares / 2
        return np.expm1(exponent) + (not is_less) + (name == "sum") * products / 2

    def point(self, model):
        b = LONG(np.ravel(model.intercept_)[0])
        if not self.trial.kernel:
            return np.ravel(model.coef_).astype(LONG), b
        return np.bincount(model.support_, model.dual_coef_[0], self.y.size).astype(LONG), b

    def objective(self, w, b):
        """Return the objective, and how far float64's rounding of the scores could move it."""
        f, blur = self.X @ w + b, ROUNDING * (abs(self.X) @ abs(w) + abs(b))
        kept, loss = self.c > 0, LOSSES[self.trial.loss]
        at, up, down = (loss(f + step, self.y)[kept] for step in (0, blur, -blur))
        doubt = self.c[kept] @ (np.maximum(up, down) - at)
        penalty = abs(w).sum() if self.trial.model == "lasso" else w @ w / 2
        if self.trial.kernel:
            penalty, doubt = w @ (f - b) / 2, doubt + abs(w) @ blur
        return self.c[kept] @ at + self.lam * penalty, doubt

    def is_feasible(self, w, b, tol):
        natural = self.trial.y_unit / LONG(self.trial.x_unit) * (tol > 1e-9)  # of a coefficient
        if VIOLATIONS[self.trial.constraint](w) > tol * (abs(w).sum() + natural):
            return False
        terms = abs(self.X) @ abs(w) + abs(b)
        margins = self.y * (self.X @ w + b) + ROUNDING * terms
        return self.trial.loss != "hard" or margins[self.c > 0].min() >= 1 - tol

    def confirm(self, model):
        """The value is the certificate's, a dual point attains it, and no rival does better."""
        certificate, (w, b) = model.certificate_, self.point(model)
        value, doubt = self.objective(w, b)
        assert np.isfinite(value), "certified, but not finite"
        # Both methods document a floor, so that an optimum near 0 can be certified.
        share = 1e-2 if certificate.method == "kkt" else 1e-6 * (self.trial.loss == "squared")
        floor = share * self.objective(0 * w, 0 * b)[0]
        allowed = TOL[certificate.method] * max(value, floor) + doubt
        assert self.is_feasible(w, b, 1e-5), "certified, but infeasible"
        assert abs(value - certificate.primal) <= allowed, f"value {value}, {certificate.primal}"
        if hasattr(model, "alpha_") and not self.trial.constraint:
            bound = self.dual(model.alpha_.astype(LONG))
            if value - bound <= allowed:
                return
        for rival in self.rivals(w, b):
            other, blur = self.objective(*rival)
            is_better = other + blur < value - allowed and self.is_feasible(*rival, 1e-12)
            assert not is_better, f"certified at {value}, but {other} is possible"

    def dual(self, alpha):
        """Return the lower bound that these multipliers give, or −∞ if they are not feasible."""
        beta, kept = alpha * self.y, self.c > 0
        if alpha.min() < 0 or abs(beta.sum()) * self.trial.intercept > ROUNDING * alpha.sum():
            return -np.inf
        a = np.maximum(alpha[kept] / self.c[kept], np.finfo(LONG).tiny)
        gains = {
            "hard": a,
            "hinge": np.minimum(a, 1),
            "exponential": a - a * np.log(a),
            "logistic": -a * np.log(a) - np.nan_to_num((1 - a) * np.log1p(-a)),
        }
        square = (beta @ self.X) @ (beta if self.trial.kernel else beta @ self.X)
        return self.c[kept] @ gains[self.trial.loss] - square / 2

    def rivals(self, w, b):
        """Yield other points: rescaled ones, a Newton step, and another solver's answer."""
        for t in (0, 0.5, 0.99, 1.01, 2):
            yield from [(t * w, b), (t * w, t * b)]
        if self.trial.loss in ("squared", "logistic") and not self.trial.kernel:
            dw, db = self.newton_step(w, b)
            yield from ((w + t * dw, b + t * db) for t in (1, 0.1))
        is_own = "own" in self.trial.model
        if is_own or max(self.trial.shape) <= 301:
            solver = "clarabel" if self.trial.solver == "auto" and not is_own else "auto"
            twin = replace(self.trial, model=self.trial.model.removeprefix("own "), solver=solver)
            quiet = warnings.catch_warnings(action="ignore")
            with quiet, contextlib.suppress(ValueError, cm.ConvexMLError):
                yield self.point(twin.estimator().fit(*twin.data))

    def newton_step(self, w, b):
        """The system is scaled in extended precision, so that float64 can solve it."""
        f, A = self.X @ w + b, np.c_[self.X, np.full(self.y.size, LONG(self.trial.intercept))]
        slope, curvature = f - self.y, 1
        if self.trial.loss == "logistic":
            p = np.exp(-np.logaddexp(0, self.y * f))
            slope, curvature = -self.y * p, p * (1 - p)
        is_lasso, on_w = self.trial.model == "lasso", np.append(np.full(w.size, self.lam), 0)
        H = A.T * (self.c * curvature) @ A + np.diag(on_w * (not is_lasso))
        g = (self.c * slope) @ A + on_w * np.append(np.sign(w) if is_lasso else w, 0)
        d = np.sqrt(np.where(H.diagonal() > 0, H.diagonal(), np.inf))
        size = abs(g / d).max() or 1
        scaled = (H / d / d[:, None]).astype(float), (g / d / size).astype(float)
        step = -linalg.lstsq(*scaled, cond=1e-13)[0] * size / d
        return step[:-1], step[-1]

    def evidence(self, error):
        """Check what an error claims."""
        trial, kept = self.trial, self.c > 0
        if isinstance(error, cm.SeparationError):
            margins = (self.y * (self.X @ error.direction + error.intercept))[kept]
            assert self.lam == 0
            assert margins.min() >= -1e-7 * margins.max() < 0, "the plane does not separate"
        elif isinstance(error, cm.NotSeparableError):
            beta = error.weights.astype(LONG) * self.y
            assert error.weights.min() >= 0 < error.weights.max()
            assert abs(beta.sum()) * trial.intercept < 1e-9
            apart = abs(beta @ self.X) <= 1e-7 * abs(self.X[kept]).max(axis=0)
            assert apart.all(), "the hulls do not meet there"
        elif isinstance(error, cm.InfeasibleError) and trial.loss == "hard" and trial.constraint:
            assert "alpha" in error.constraints, "w = 0 keeps every other constraint"
        elif type(error) is cm.ConvexMLError:
            return "uncertified"
        else:
            raise error
        return "no optimum"

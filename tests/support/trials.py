"""A `Trial` is one call of `fit`, written in plain values so that a failure prints as a test."""

from dataclasses import dataclass
from functools import cached_property

import cvxpy as cp
import numpy as np
from hypothesis import strategies as st

import convexml as cm
from tests.support.containers import CONTAINERS
from tests.support.models import Hinge


@cm.regressor
def OwnRidge(X, y, s, w, b, lam=1.0):
    return cp.Problem(cp.Minimize(s @ cp.square(X @ w + b - y) / 2 + lam * cp.sum_squares(w) / 2))


@cm.classifier
def OwnLogistic(X, y, s, w, b, lam=1.0):
    losses = cp.logistic(-cp.multiply(y, X @ w + b))
    return cp.Problem(cp.Minimize(s @ losses + lam * cp.sum_squares(w) / 2))


# Each model's loss, and how it is made from its λ or C.
MODELS = {
    "least squares": ("squared", lambda _: cm.LeastSquares()),
    "ridge": ("squared", cm.Ridge),
    "lasso": ("squared", cm.Lasso),
    "logistic": ("logistic", cm.LogisticRegression),
    "svm": ("hinge", cm.SVM),
    "logistic svm": ("logistic", lambda C: cm.SVM(C, loss="logistic")),
    "exponential svm": ("exponential", lambda C: cm.SVM(C, loss="exponential")),
    "hard svm": ("hard", lambda _: cm.HardMarginSVM()),
    "own svm": ("hinge", Hinge),
    "own ridge": ("squared", OwnRidge),
    "own logistic": ("logistic", OwnLogistic),
}
KERNELS = {
    "gaussian": cm.Gaussian,
    "laplacian": cm.Laplacian,
    "quadratic": lambda _: cm.Polynomial(2),
    "sum": lambda sigma: cm.Gaussian(sigma) + 0.5 * cm.Linear(),
    "function": lambda _: lambda X, Z: cm.Linear()(X, Z),
}
CONSTRAINTS = {
    "signs": lambda w: w >= 0,
    "total": lambda w: cp.sum(w) == 0,
    "box": lambda w: cp.abs(w) <= 0.5,
    "ball": lambda w: cp.norm2(w) <= 0.5,
}
WEIGHTS = {
    "whole": lambda rng, m: np.r_[1.0, 1.0, rng.integers(0, 4, m)][:m],
    "uneven": lambda rng, m: 10 ** rng.uniform(-3, 3, m),
    "wild": lambda rng, m: 10 ** rng.uniform(-30, 30, m),
    "huge": lambda rng, m: np.full(m, 1e300),
    "tiny": lambda rng, m: np.full(m, 1e-300),
}
FLAWS = {
    "constant column": lambda X: np.c_[X[:, 1:], np.full(len(X), 7.0)],
    "zero column": lambda X: np.c_[X[:, 1:], np.zeros(len(X))],
    "twin columns": lambda X: np.c_[X[:, :-1], X[:, 0]],
    "twin rows": lambda X: np.resize(X[: 1 + len(X) // 3], X.shape),
    "all zero": np.zeros_like,
    "all one": np.ones_like,
    "binary": lambda X: 1.0 * (X > 0),
    "one-hot": lambda X: np.eye(X.shape[1])[X.argmax(axis=1)],
    "coded": lambda X: np.c_[X[:, :1] > 0, X[:, :1] <= 0, X[:, 2:]][:, : X.shape[1]] * 1.0,
    "mostly zero": lambda X: X * (X > 1.3),
    "units": lambda X: X * np.logspace(-2, 4, X.shape[1]),
    "offset": lambda X: X + 1e4,
    "outlier": lambda X: np.r_[1e3 * X[:1], X[1:]],
}
SMALL = [(1, 1), (2, 1), (2, 5), (3, 3), (7, 2), (12, 30), (40, 4), (60, 12)]
CROSSOVERS = [(150, 3), (151, 3), (200, 8), (201, 8), (301, 2), (20, 201), (700, 60)]
CROSSOVERS += [(1000, 6), (5001, 5), (12_000, 7)]
EXTREMES = [1e-300, 1e-150, 1e-30, 1e-10, 1e10, 1e30, 1e150, 1e300]


@dataclass(frozen=True)
class Trial:
    """`strength` is λ or C. `x_unit` and `y_unit` multiply the data, and `width` the natural σ."""

    model: str
    shape: tuple[int, int]
    seed: int = 0
    strength: float = 1.0
    solver: str = "auto"
    intercept: bool = True
    flaw: str | None = None
    noise: float = 1.0
    x_unit: float = 1.0
    y_unit: float = 1.0
    weights: str | None = None
    container: str | None = None
    kernel: str | None = None
    width: float = 1.0
    constraint: str | None = None

    @property
    def loss(self):
        return MODELS[self.model][0]

    @property
    def sigma(self):
        return min(max(self.width * self.x_unit * self.shape[1] ** 0.5, 1e-300), 1e300)

    @cached_property
    def data(self):
        """X, y and the weights. Labels are ±1, and both occur among the first two rows."""
        rng, (m, n) = np.random.default_rng(self.seed), self.shape
        X = FLAWS.get(self.flaw, np.array)(rng.normal(size=(m, n)))
        y = (X - X.mean(axis=0)) / (X.std(axis=0) + 1e-9) @ rng.normal(size=n) / n**0.5
        y += self.noise * rng.normal(size=m)
        if self.loss == "squared":
            y *= self.y_unit
        else:
            y = np.where(y > np.median(y), 1.0, -1.0)
            y[0] = -y[1 % m] if np.ptp(y) == 0 else y[0]
            order = np.argsort(np.arange(m) != np.argmax(y != y[-1]), kind="stable")
            order = np.roll(order, 1)
            X, y = X[order], y[order]
        return X * self.x_unit, y, self.weights and WEIGHTS[self.weights](rng, m)

    def held(self):
        """Return a fresh X, in its container."""
        return CONTAINERS.get(self.container, np.array)(self.data[0].copy())

    def estimator(self):
        model = MODELS[self.model][1](self.strength)
        model.set_params(solver=self.solver, fit_intercept=self.intercept)
        if self.kernel:
            model.set_params(kernel=KERNELS[self.kernel](self.sigma))
        if self.constraint:
            model.set_params(constraints=lambda w: {"side": CONSTRAINTS[self.constraint](w)})
        if "random_state" in model.get_params():
            model.set_params(random_state=0)
        return model


@st.composite
def trials(draw, shapes, *, extreme):
    """Ordinary trials; with `extreme`, any solver, and magnitudes up to the ends of float64."""

    def pick(*options):
        return draw(st.sampled_from(options))

    def sometimes(*options):
        return pick(None, None, pick(*options))

    model, shape = pick(*MODELS), pick(*shapes)
    is_small, is_own = shape in SMALL, model.startswith("own")
    if is_own and shape[0] > 301:
        model, is_own = model.removeprefix("own "), False
    kernel = sometimes(*KERNELS) if "svm" in model and shape[0] < 1000 else None
    chosen = {
        "seed": draw(st.integers(0, 999)),
        "strength": pick(1.0, 1e-3, 100.0, *[0.0] * ("svm" not in model and not is_own)),
        "solver": sometimes("osqp", "clarabel") if is_small and not is_own else None,
        "intercept": pick(True, True, False),
        "flaw": pick(None, *FLAWS),
        "noise": pick(1.0, 0.0),
        "x_unit": None if kernel else sometimes(1e-4, 1e4),
        "y_unit": sometimes(1e-6, 1e6),
        "weights": sometimes("whole", "uneven"),
        "container": sometimes("csr", "csr", "csc", "fortran", "read_only", "list", "pandas"),
        "kernel": kernel,
        "width": pick(1.0, 0.1, 10.0),
        "constraint": None if kernel or shape[0] > 1000 else sometimes(*CONSTRAINTS),
    }
    if extreme:
        if is_small and not is_own and not chosen["constraint"]:
            chosen["solver"] = sometimes("osqp", "clarabel", "normal", "gd", "sgd")
        y_unit = "y_unit" if MODELS[model][0] == "squared" else "width" if kernel else "x_unit"
        for name in pick(["x_unit"], [y_unit], ["strength"], ["x_unit", y_unit], ["weights"]):
            chosen[name] = pick("wild", "huge", "tiny") if name == "weights" else pick(*EXTREMES)
    return Trial(model, shape, **{name: v for name, v in chosen.items() if v is not None})

"""What a certificate proves about a fit. Every tolerance of the property tests comes from here.

A fit whose objective is within `excess` of the optimum has, by strong convexity,

    (λ/2)‖w − w*‖² ≤ excess   with an L2 penalty,
    ½ Σ sᵢ(fᵢ − fᵢ*)² ≤ excess   with the squared loss.

`excess` is the certified gap plus what rounding can hide. The objectives are written out again
here, so that they share nothing with the product.
"""

from functools import cached_property

import numpy as np
import pytest
from hypothesis import reject, settings
from hypothesis import strategies as st
from sklearn.base import clone

import convexml as cm
from convexml import testing
from convexml.risk.bounds import ROUNDING  # the backward error that a certificate allows itself
from convexml.risk.offsets import offsets
from tests.support.models import scores

LOSSES = {
    "squared": lambda f, y: (f - y) ** 2 / 2,
    "hinge": lambda f, y: np.maximum(1 - y * f, 0),
    "logistic": lambda f, y: np.logaddexp(0, -y * f),
    "exponential": lambda f, y: np.exp(-y * f),
}

_LEAST_EXAMPLES = 20  # for each kind of model

STRENGTHS = st.sampled_from([1.0, 0.125, 8.0, 2.0**-7, 2.0**7])


@st.composite
def _problems(draw, model, data, **parameters):
    """Without an intercept to absorb them, large offsets make the columns parallel to eight digits.

    No solver promises a certificate there, so they are removed here, and have a property of their
    own: `test_bounds_hold_with_offsets_and_no_intercept`.
    """
    model, data = draw(st.builds(model, **parameters)), draw(data)
    if draw(st.integers(0, 2)) < 2:
        return model, data
    return model.set_params(fit_intercept=False), data._replace(X=data.X - offsets(data.X))


_REGRESSION, _CLASSES = testing.regression_data(), testing.classification_data()
PROBLEMS = {
    "least_squares": _problems(cm.LeastSquares, _REGRESSION),
    "ridge": _problems(cm.Ridge, _REGRESSION, lam=STRENGTHS),
    "lasso": _problems(cm.Lasso, _REGRESSION, lam=STRENGTHS),
    "logistic": _problems(cm.LogisticRegression, _CLASSES, lam=STRENGTHS | st.just(0.0)),
    "svm": _problems(cm.SVM, _CLASSES, C=STRENGTHS),
    "smooth_svm": _problems(
        cm.SVM, _CLASSES, C=STRENGTHS, loss=st.sampled_from(["exponential", "logistic"])
    ),
    "kernel_svm": _problems(
        cm.SVM,
        testing.classification_data(max_columns=3, scaled=True),
        C=STRENGTHS,
        kernel=testing.kernels(max_leaves=2),
        loss=st.sampled_from(["hinge", "hinge", "exponential", "logistic"]),
    ),
    "hard_margin": st.tuples(st.builds(cm.HardMarginSVM), testing.separable_data()),
}
REGRESSIONS = ["least_squares", "ridge", "lasso"]
CLASSIFIERS = [name for name in PROBLEMS if name not in REGRESSIONS]
DESCENDING = [name for name in PROBLEMS if name != "hard_margin"]


def for_each(names):
    """Run a property once for each kind of model, which it receives as the strategy `problems`.

    The kinds share the profile's examples.
    """
    share = settings(max_examples=max(-(-settings().max_examples // len(names)), _LEAST_EXAMPLES))
    each = pytest.mark.parametrize("problems", [PROBLEMS[name] for name in names], ids=list(names))
    return lambda test: each(share(test))


class Fit:
    """A fitted copy of a model, on the rows of positive weight."""

    def __init__(self, model, data, certified=True, **parameters):
        try:
            self.model = model = clone(model).set_params(**parameters).fit(*data)
        except cm.SeparationError:
            reject()
        assert model.certificate_.optimal or not certified
        self.kept = data.sample_weight > 0
        self.X, self.y, self.s = (each[self.kept] for each in data)
        self.is_regression = not hasattr(model, "classes_")
        if not self.is_regression:
            self.y = 2.0 * self.y - 1
        self.f = scores(model, self.X)
        self.c, self.lam = self.s * getattr(model, "C", 1), getattr(model, "lam", 1.0)
        self.l1 = self.lam * isinstance(model, cm.Lasso)
        self.l2 = 0.0 if isinstance(model, cm.Lasso | cm.LeastSquares) else self.lam
        self.loss = LOSSES[
            "squared" if self.is_regression
            else "logistic" if isinstance(model, cm.LogisticRegression)
            else getattr(model, "loss", "hinge")
        ]  # fmt: skip
        self.is_hard = isinstance(model, cm.HardMarginSVM)
        self.kernel = None if hasattr(model, "coef_") else model.kernel
        if self.kernel is None:
            self.w = np.ravel(model.coef_)
        else:
            self.w, self.points = model.dual_coef_[0], data.X[model.support_]

    def gram(self, A, B):
        return self.kernel(A, B) if len(A) and len(B) else np.zeros((len(A), len(B)))

    def inner(self, other):
        """Return w·w′, in feature space, and the sum of the sizes of its terms."""
        if self.kernel is None:
            return self.w @ other.w, abs(self.w) @ abs(other.w)
        K = self.gram(self.points, other.points)
        return self.w @ K @ other.w, abs(self.w) @ abs(K) @ abs(other.w)

    @cached_property
    def objective(self):
        losses = 0 if self.is_hard else self.c @ self.loss(self.f, self.y)
        return losses + self.l2 * self.inner(self)[0] / 2 + self.l1 * abs(self.w).sum()

    @cached_property
    def blur(self):
        """How far rounding can move each score: a share of the terms that it sums."""
        if self.kernel is not None:
            terms = abs(self.gram(self.X, self.points)) @ abs(self.w)
        else:
            terms = abs(self.X - self.model.fit_intercept * offsets(self.X)) @ abs(self.w)
        return ROUNDING * (terms + terms.mean() + abs(self.f) + abs(self.y))

    @cached_property
    def rounding(self):
        """How far rounding can move the objective."""
        if self.is_hard:  # stretching w by a share t restores the margins, and costs 2t
            losses = (
                2 * self.objective * (self.blur.max() + self.model.certificate_.primal_feasibility)
            )
        else:
            ends = (self.loss(self.f + side * self.blur, self.y) for side in (-1, 1))
            losses = self.c @ (np.maximum(*ends) - self.loss(self.f, self.y))
        return losses + ROUNDING * (self.objective + self.l2 * self.inner(self)[1])

    @cached_property
    def excess(self):
        return abs(self.model.certificate_.primal - self.model.certificate_.dual) + self.rounding

    def overshoot(self, u, f):
        """Return how far above this optimum a bound from any multipliers u and scores f may lie.

        The certificate counts a force on wⱼ as 0 if it is rounding beside Σ|xᵢⱼ|(|uᵢ| + hᵢ|fᵢ|),
        where the curvature h is at most c or |u|. At the optimum that force is worth |wⱼ| a unit.
        """
        sizes = abs(u) + np.maximum(self.c, abs(u)) * abs(f)
        return self.rounding + np.sqrt(
            sizes**2 @ (1 / self.s) * (self.s @ self.blur**2) * self.w.size
        )

    @property
    def radius(self):
        """The bound on ‖w − w*‖."""
        return np.sqrt(2 * self.excess / self.l2)

    @property
    def score_radius(self):
        """The bound on √(Σ sᵢ(fᵢ − fᵢ*)²), for the squared loss."""
        return np.sqrt(2 * self.excess) + np.sqrt(self.s @ self.blur**2)


def assert_same_optimum(first, second, *, sign=1):
    """Check that two fits can both be as near to one optimum as their certificates say."""
    assert abs(first.objective - second.objective) <= first.excess + second.excess
    if first.l2 and first.kernel is None:
        assert np.linalg.norm(first.w - sign * second.w) <= first.radius + second.radius
    elif first.l2:
        parts = np.array([first.inner(first), second.inner(second), first.inner(second)])
        square, terms = parts[:, 0] @ [1, 1, -2 * sign], parts[:, 1] @ [1, 1, 2]
        assert square <= (first.radius + second.radius) ** 2 + ROUNDING * terms


def assert_same_scores(first, second, f):
    """Check the first fit's scores against `f`, the second's on the same rows."""
    assert np.sqrt(first.s @ (first.f - f) ** 2) <= first.score_radius + second.score_radius

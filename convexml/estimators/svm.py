"""Support vector machines, with a hard or a soft margin."""

from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

import cvxpy as cp
import numpy as np
from sklearn.utils.metaestimators import available_if

from convexml import programs
from convexml.arrays import Array
from convexml.estimators import settings
from convexml.estimators.builtin import BuiltIn, Descends
from convexml.estimators.declaration import arguments_for, asks_for, call
from convexml.estimators.fits import Fit
from convexml.estimators.logistic import probabilities
from convexml.estimators.sample import Sample
from convexml.estimators.tasks import Classifier
from convexml.kernels import Gram
from convexml.risk import EXPONENTIAL, HARD, HINGE, L2, LOGISTIC, ZERO_ONE, Design, Kernelized, Loss
from convexml.solvers.options import Program
from convexml.solvers.search import require_searchable

_LOSSES: dict[str, tuple[Loss, Program]] = {
    "hinge": (HINGE, programs.soft_margin),
    "exponential": (EXPONENTIAL, programs.exponential_svm),
    "logistic": (LOGISTIC, programs.logistic_svm),
    "zero_one": (ZERO_ONE, programs.zero_one_svm),
}
_FORM = settings.one_of(["auto", "primal", "dual"])
_ROUNDING = 1e-11  # of a margin of 1


class _Margin(Classifier, BuiltIn):
    """Adds the geometry of the margin to a classifier whose penalty is ½‖w‖²."""

    def _penalty(self, design: Design) -> L2:
        return L2(1.0, design.scores) if isinstance(design, Kernelized) else L2(1.0)

    def dual(self, X: Any, y: Any, sample_weight: Any = None) -> cp.Problem:
        """Return the dual program, in α, unsolved. It needs no fit."""
        sample, program = self._binary(X, y, sample_weight), self._dual_program()
        if program is None or self.constraints is not None:
            return super().dual(X, y, sample_weight)
        every_row = asks_for(program, "s")
        X = sample.X if every_row else sample.kept_X
        if sample.kernel is None:
            norm = programs.linear_norm(cp.Constant(X.copy(), name="X"))
        else:
            K = Gram(sample.kernel, X, intercept=False).matrix()
            norm = programs.gram_norm(cp.Constant(K.copy(), name="K"))
        data = arguments_for(sample, 0, None, every_row)
        return call(program, norm=norm, intercept=sample.intercept, **data)

    def distance(self, X: Any) -> Array:
        """Return each row's distance |f|/‖w‖ from the separating plane, in feature space."""
        return np.asarray(abs(self.decision_function(X)) * self.margin_ / 2)

    @np.errstate(over="ignore", invalid="ignore")  # on a point that has been warned of
    def _keep(self, sample: Sample, fits: list[Fit]) -> None:
        super()._keep(sample, fits)
        design = sample.design
        y = np.array([sample.target(problem) for problem in range(len(fits))])
        f = np.array([design.scores(fit.solution.w) + fit.solution.b for fit in fits])
        if self._loss().curvature is None:
            alpha = np.array([sample.spread(fit.multipliers["alpha"]) for fit in fits])
        else:
            alpha = np.array([
                sample.spread(-signs * self.C * design.s * self._loss().slope(scores, signs))
                for scores, signs in zip(f, map(sample.take, y), strict=True)
            ])  # fmt: skip
        if sample.kernel is None:
            self._keep_support(sample, np.flatnonzero(alpha.any(axis=0)), y * alpha)
        if sample.kept is not None:
            f = self._scores_of(sample.X).T
        slack = np.maximum(1 - y * f, 0)
        if "mu" in self.multipliers_ or self._loss() is HARD:
            # Complementarity makes the slack 0 where α is below its bound; the rest is rounding.
            is_free = self.multipliers_.get("mu", 1) > 0
            slack[is_free & (slack < _ROUNDING)] = 0
        squares = np.array([2 * self._penalty(design).value(fit.solution.w) for fit in fits])
        with np.errstate(divide="ignore"):
            margin = 2 / np.sqrt(np.maximum(squares, 0))
        self.alpha_: Any = alpha if len(fits) > 1 else alpha[0]
        self.slack_: Any = slack if len(fits) > 1 else slack[0]
        self.margin_: Any = margin if len(fits) > 1 else float(margin[0])


@dataclass(eq=False, repr=False)
class HardMarginSVM(_Margin):
    """minimize ½‖w‖² subject to yᵢ(φ(xᵢ)·w + b) ≥ 1, with yᵢ = ±1

    If the classes' convex hulls meet there is no such plane, and `fit` raises `NotSeparableError`.
    A row's weight matters only if it is 0, which leaves the row out. The attributes are `SVM`'s.

    Parameters
    ----------
    kernel : Kernel, function or "precomputed", optional
    form : {"auto", "primal", "dual"}
        Which of the two programs OSQP or Clarabel is given.

    Examples
    --------
    >>> svm = HardMarginSVM().fit([[0], [1], [5], [9]], [0, 0, 1, 1])
    >>> svm.support_, round(svm.margin_, 9)
    (array([1, 2]), 4.0)
    """

    kernel: Any = None
    form: str = "auto"

    _rules: ClassVar = {"form": _FORM}

    def _program(self) -> Program:
        return programs.hard_margin

    def _dual_program(self) -> Program:
        return programs.hard_margin_dual

    def _loss(self) -> Loss:
        return HARD


@dataclass(eq=False, repr=False)
class SVM(_Margin, Descends):
    """minimize ½‖w‖² + C Σ sᵢξᵢ subject to yᵢ(φ(xᵢ)·w + b) ≥ 1 − ξᵢ and ξ ≥ 0, with yᵢ = ±1

    Parameters
    ----------
    C : float, default 1.0
        The price of slack, above 0.
    kernel : Kernel, function or "precomputed", optional
        None is the linear SVM.
    form : {"auto", "primal", "dual"}
        Which of the hinge's two programs OSQP or Clarabel is given. Both have one optimum.
    loss : {"hinge", "exponential", "logistic", "zero_one"}
        The ℓ of ½‖w‖² + C Σ sᵢ ℓ(yᵢfᵢ). The hinge gives the program above. "zero_one" is 1 where
        yᵢfᵢ < 1, which makes a mixed-integer program. It needs the extra `mip` and takes up to 100
        rows. Its search ends uncertified after 60 s a class, or after `max_iter` nodes if given.

    Attributes
    ----------
    alpha_, slack_ : arrays of shape (m,), or (k, m) for k > 2 classes
        α and ξ, for each training row.
    support_ : array of int
        The rows with α > 0, sorted. `support_vectors_` are those rows, and `dual_coef_` their y∘α.
    margin_ : float, or array of shape (k,)
        The margin's width, 2/‖w‖.
    coef_ : array of shape (1, n) or (k, n)
        Only without a kernel.
    intercept_ : array of shape (1,) or (k,)
    certificate_ : Certificate

    Examples
    --------
    >>> svm = SVM(C=0.1).fit([[0], [1], [3]], [0, 1, 1])
    >>> svm.alpha_, svm.slack_.round(9), svm.certificate_.optimal
    (array([0.1, 0.1, 0. ]), array([1.8, 0.1, 0. ]), True)
    """

    C: float = 1.0
    kernel: Any = None
    form: str = "auto"
    loss: str = "hinge"

    _rules: ClassVar = {
        "C": (settings.POSITIVE[0], f"{settings.POSITIVE[1]} (HardMarginSVM is C = ∞)"),
        "form": _FORM,
        "loss": settings.one_of(_LOSSES),
    }

    def _program(self) -> Program:
        return partial(_LOSSES[self.loss][1], C=cp.Constant(float(self.C), name="C"))

    def _dual_program(self) -> Program | None:
        if self.loss != "hinge":
            return None
        return partial(programs.soft_margin_dual, C=cp.Constant(float(self.C), name="C"))

    def _loss(self) -> Loss:
        return _LOSSES[self.loss][0]

    def _sample(self, X: Any, y: Any, sample_weight: Any) -> Sample:
        sample = super()._sample(X, y, sample_weight)
        if self._loss() is ZERO_ONE:
            require_searchable(sample.take(sample.y).size, self.constraints is not None)
        return sample

    def dual(self, X: Any, y: Any, sample_weight: Any = None) -> cp.Problem:
        """Return the dual program, in α, unsolved. It needs no fit."""
        if self.loss == "zero_one":
            raise ValueError(
                "The 0/1 loss is not convex, so no dual program meets its optimum. `primal` gives "
                'the mixed-integer program; loss="hinge" is the convex surrogate, which has a dual.'
            )
        return super().dual(X, y, sample_weight)

    @available_if(lambda self: self.loss == "logistic")  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> Array:
        """Return the probability of each class, in the order of `classes_`."""
        return probabilities(self.decision_function(X))

"""What every convex model shares: validate, solve, certify, keep arrays."""

import warnings
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import cvxpy as cp
import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from convexml.arrays import Array, Matrix
from convexml.duality import dualize
from convexml.estimators import settings
from convexml.estimators.atomic import atomic_fit
from convexml.estimators.declaration import declare
from convexml.estimators.fits import Fit, intercept_parts, users_history
from convexml.estimators.general import Instance
from convexml.estimators.sample import Sample, canonical, row_weights
from convexml.estimators.validation import new_rows, require_finite, training_data
from convexml.kernels import Linear, as_kernel, expand
from convexml.pickling import PickledByPublicName
from convexml.risk import Solution
from convexml.risk.moments import WIDEST_COMPILED
from convexml.risk.offsets import moved, shifted
from convexml.solvers.options import Program
from convexml.threads import own_threads


@dataclass(eq=False, repr=False, kw_only=True)
class Model(PickledByPublicName, BaseEstimator):  # type: ignore[misc]
    """A model that is a convex program. A subclass gives `_program` and `_solve`."""

    fit_intercept: bool = True
    constraints: Any = None
    solver: str = "auto"
    tol: float = 1e-6
    max_iter: int | None = None
    verbose: bool = False

    _rules: ClassVar[dict[str, settings.Rule]] = {}
    _omits_constant: ClassVar[bool] = True  # from a kernel, where Σβ = 0; see `Gram`

    def _program(self) -> Program:
        """Return the model's function, with its hyperparameters filled in."""
        raise NotImplementedError

    def _solve(self, sample: Sample, starts: list[Solution | None]) -> list[Fit]:
        """Solve each of the sample's problems."""
        raise NotImplementedError

    def _encode(self, y: Array, s: Array | None) -> tuple[Array, Array | None]:
        """Return the target in numbers, and the classes."""
        raise NotImplementedError

    def _targets(self, y: Array) -> Array:
        """Return what a fitted model's scores aim at, a column for each problem."""
        raise NotImplementedError

    @atomic_fit
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Solve the model's program on this data, and certify the answer.

        A weight of k counts a row k times. If the fit fails, an earlier one is left whole.
        """
        self._fit(self._sample(X, y, sample_weight))
        return self

    def primal(self, X: Any, y: Any, sample_weight: Any = None) -> cp.Problem:
        """Return the model's program on this data, unsolved. It needs no fit.

        With a kernel, a factor L of the Gram matrix K = LLᵀ stands in the place of X.
        """
        return declare(self._program(), self.constraints, self._binary(X, y, sample_weight)).problem

    def dual(self, X: Any, y: Any, sample_weight: Any = None) -> cp.Problem:
        """Return the Lagrange dual of `primal`, unsolved. It needs no fit."""
        return dualize(self.primal(X, y, sample_weight)).problem

    @property
    def _kernel(self) -> Any:
        """The kernel, or None where the features are used as they are."""
        kernel = getattr(self, "kernel", None)
        if kernel is None or type(kernel) is Linear:
            return None
        return kernel if isinstance(kernel, str) and kernel == "precomputed" else as_kernel(kernel)

    def _check_parameters(self) -> None:
        for name, rule in (settings.SHARED | self._rules).items():
            if hasattr(self, name):
                settings.require(self, name, rule)
        if self.constraints is not None and self._kernel is not None:
            raise ValueError(
                "A model with a kernel has no coefficients to constrain. Drop `constraints`, or "
                "make the features explicit, for instance with Landmarks(kernel)."
            )

    def _sample(self, X: Any, y: Any, sample_weight: Any) -> Sample:
        """Validate the parameters and the data, and note the columns on this estimator."""
        self._check_parameters()
        with own_threads():  # one long dot product would leave BLAS spinning through the fit
            X, y = training_data(self, X, y, is_squared=self._kernel is None)
            s, kernel = row_weights(sample_weight, y.size), self._kernel
            y, classes = self._encode(y, s)
        if isinstance(kernel, str) and X.shape[0] != X.shape[1]:
            raise ValueError(
                'With kernel="precomputed", X must be the square Gram matrix of the training rows; '
                f"got shape {X.shape}."
            )
        names = getattr(self, "feature_names_in_", None)
        return Sample(canonical(X), y, s, classes, names, kernel, bool(self.fit_intercept))

    def _binary(self, X: Any, y: Any, sample_weight: Any) -> Sample:
        """Return the sample of a single program, leaving this estimator as it is."""
        sample: Sample = clone(self)._sample(X, y, sample_weight)
        if len(sample.positives) > 1:
            raise ValueError(
                f"A program has two classes, and y has {len(sample.positives)}. Pass `y == label` "
                "for the program of one class against the others."
            )
        return sample

    def _instance(self, sample: Sample, problem: int) -> Instance:
        return Instance(declare(self._program(), self.constraints, sample, problem), sample)

    def _fit(self, sample: Sample, starts: list[Solution | None] | None = None) -> list[Fit]:
        # On wide features the time goes into BLAS and LAPACK, which then keep their threads.
        is_wide = sample.kernel is None and sample.X.shape[1] > WIDEST_COMPILED
        with nullcontext() if is_wide else own_threads():
            fits = self._solve(sample, starts or [None] * len(sample.positives))
            self._keep(sample, fits)
        if not self.certificate_.optimal:
            advice = "Raise max_iter." if self.max_iter else "Scaling the features may help."
            if self.certificate_.method == "search" and not self.max_iter:
                advice = "Set max_iter, a limit on nodes that replaces the one on time."
            if self.history_:
                advice = 'Raise max_iter, or use solver="auto".'
                if getattr(self, "learning_rate", None):
                    advice += " A fixed rate can also circle the optimum: try learning_rate=None."
            warnings.warn(
                f"{type(self).__name__} is not certified optimal after {self.n_iter_} iterations "
                f'of "{self.solver_}". {" ".join(self.certificate_.notes)} {advice}',
                ConvergenceWarning,
                stacklevel=4,
            )
        return fits

    def _keep(self, sample: Sample, fits: list[Fit]) -> None:
        """Set the fitted attributes: arrays and plain values, a row for each problem."""
        self.n_features_in_ = sample.X.shape[1]
        if sample.names is not None:
            self.feature_names_in_ = sample.names
        worst = max(fits, key=lambda fit: fit.certificate.shortfall)
        self.certificate_, self.solver_ = worst.certificate, worst.solver
        self.n_iter_ = max(1, *(int(fit.solution.iterations) for fit in fits))
        self.history_ = users_history(worst.solution, sample)
        self.multipliers_ = stacked([fit.multipliers for fit in fits])

        parts = [intercept_parts(fit.solution, sample.shift, sample.level) for fit in fits]
        intercepts, self._remainder = np.array(parts).T.copy()
        W = np.array([fit.solution.w for fit in fits])
        is_regression = sample.classes is None
        self.intercept_: Any = float(intercepts[0]) if is_regression else intercepts
        self._fitted_kernel = clone(sample.kernel, safe=False)
        self._balanced = sample.intercept and self._omits_constant
        if sample.kernel is None:
            self.coef_ = W[0] if is_regression else W
            self._shift = sample.shift
        else:
            W = np.array([sample.spread(beta) for beta in W])
            self._keep_support(sample, np.flatnonzero(W.any(axis=0)), W)

    def _keep_support(self, sample: Sample, support: Array, betas: Array) -> None:
        self.support_, self.dual_coef_ = support, betas[:, support]
        if not isinstance(sample.kernel, str):
            self.support_vectors_ = sample.X[support]

    def _scores(self, X: Any) -> Array:
        """Return the scores of new rows, a column for each problem."""
        check_is_fitted(self)
        X = canonical(new_rows(self, X))
        if self._fitted_kernel is None and np.all(self.coef_):
            # Every entry of X reaches a score, so finite scores save a pass over it.
            with np.errstate(invalid="ignore"):
                scores = self._scores_of(X)
            if np.isfinite(scores).all():
                return scores
        require_finite(self, X)
        return self._scores_of(X)

    def _scores_of(self, X: Matrix) -> Array:
        kernel, b = self._fitted_kernel, np.ravel(self.intercept_)
        if isinstance(kernel, str):
            return np.asarray(X[:, self.support_] @ self.dual_coef_.T + b + self._remainder)
        if kernel is not None:
            f = expand(
                kernel, X, self.support_vectors_, self.dual_coef_.T, intercept=self._balanced
            )
            return np.asarray(f + b + self._remainder)
        W = np.atleast_2d(self.coef_)
        if self._shift.any():
            rows = zip(b, self._remainder, W, strict=True)
            b = np.array([moved([high, low], self._shift, w) for high, low, w in rows])
        scores: Array = shifted(X, self._shift) @ W.T
        scores += b
        return scores

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "certificate_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.pairwise = isinstance(getattr(self, "kernel", None), str)
        return tags


def stacked(records: list[dict[str, Array]]) -> dict[str, Array]:
    """Return one problem's record as it is, and those of several with a row for each."""
    if len(records) == 1:
        return records[0]
    return {name: np.array([record[name] for record in records]) for name in records[0]}

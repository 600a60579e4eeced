"""The user's data, validated, and the form in which the solvers see it."""

from copy import copy
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.utils import check_array

from convexml.arrays import Array, Matrix, rows_of
from convexml.kernels import Gram
from convexml.risk import Design, Features, Kernelized
from convexml.risk.offsets import offsets, shifted


def row_weights(sample_weight: Any, m: int) -> Array | None:
    """Return `sample_weight` as m non-negative numbers, not all 0; or None if none was given."""
    if sample_weight is None:
        return None
    if np.isscalar(sample_weight):
        sample_weight = np.full(m, sample_weight)
    s: Array = check_array(
        sample_weight, ensure_2d=False, dtype=np.float64, order="C", input_name="sample_weight"
    )
    if s.shape != (m,):
        raise ValueError(
            f"sample_weight needs one number for each of the {m} rows of X; it has shape {s.shape}."
        )
    if s.min() < 0:
        raise ValueError(f"sample_weight must not be negative; row {s.argmin()} has {s.min():g}.")
    if not s.any():
        raise ValueError("Every sample_weight is zero. Give at least one row a positive weight.")
    return s


def canonical(X: Matrix) -> Matrix:
    """Return validated X in one of the two layouts that the package computes with."""
    if not sp.issparse(X):
        return X if X.flags.f_contiguous else np.ascontiguousarray(X)
    if not X.has_canonical_format:
        X = X.copy()  # SciPy would sort and merge the caller's own entries in place
        X.sum_duplicates()
    return sp.csr_array(X)


@dataclass(frozen=True)
class Sample:
    """Training data, with every row that the caller gave.

    In a classifier, y indexes `classes`, and is −1 for a class that has no weight.
    """

    X: Matrix
    y: Array
    s: Array | None
    classes: Array | None
    names: Array | None
    kernel: Any
    intercept: bool
    _factors: dict[bool, tuple[Gram, Array]] = field(default_factory=dict)

    @cached_property
    def kept(self) -> Array | None:
        """The rows of positive weight, or None if those are all. The others take no part."""
        return None if self.s is None or self.s.all() else np.flatnonzero(self.s)

    def take(self, values: Array) -> Array:
        """Return the entries of the kept rows."""
        return values if self.kept is None else values[self.kept]

    def spread(self, values: Array) -> Array:
        """Return one entry for each of the caller's rows, given those or one a kept row."""
        if self.kept is None or values.size == self.y.size:
            return values
        return np.bincount(self.kept, values, self.y.size)

    @cached_property
    def kept_X(self) -> Matrix:
        return self.X if self.kept is None else rows_of(self.X, self.kept, self.kernel)

    @cached_property
    def shift(self) -> Array:
        """What is taken from each column; the intercept makes up for it."""
        if self.kernel is not None:
            return np.zeros(self.take(self.y).size)
        return offsets(self.X, self.kept) if self.intercept else np.zeros(self.X.shape[1])

    @cached_property
    def level(self) -> float:
        """What is taken from the target of a regression."""
        is_free = self.intercept and self.classes is None
        return float(offsets(self.take(self.y)[:, None])[0]) if is_free else 0.0

    @cached_property
    def design(self) -> Design:
        s = np.ones(self.y.size) if self.s is None else self.take(self.s)
        if self.kernel is not None:
            return Kernelized(self.kernel, self.kept_X, s, self.intercept)
        return Features(shifted(self.X, self.shift, self.kept), s, self.intercept)

    def factor(self, every_row: bool) -> Array:
        """Return an L with LLᵀ = K, the Gram matrix of every row or of the kept ones."""
        if every_row not in self._factors:
            gram = Gram(self.kernel, self.X if every_row else self.kept_X, intercept=False)
            self._factors[every_row] = gram, gram.factor()
        return self._factors[every_row][1]

    def factored(self, L: Array) -> Gram:
        """Return the Gram matrix of which `factor` gave this L."""
        return next(gram for gram, _ in self._factors.values() if gram.size == len(L))

    @cached_property
    def positives(self) -> list[Any]:
        """The class that each binary problem takes as +1. A regression is one problem."""
        if self.classes is None:
            return [None]
        return list(self.classes.tolist()[1 if self.classes.size == 2 else 0 :])

    @cached_property
    def targets(self) -> list[Array]:
        """Each problem's y as the solvers see it. A path's moments are known by this identity."""
        kept = (self.take(self.target(problem)) for problem in range(len(self.positives)))
        return [y - self.level if self.level else y for y in kept]

    def one_against_rest(self, problem: int) -> Sample:
        """Return one problem of several as a sample of two classes, 0 and 1."""
        binary = copy(self)  # with all that is cached
        vars(binary).update(y=(self.y == problem) * 1, classes=np.arange(2), positives=[1])
        vars(binary).pop("targets", None)
        return binary

    def target(self, problem: int) -> Array:
        """Return y for one of the problems, on every row: ±1 in a classifier."""
        if self.classes is None:
            return self.y
        positive = self.y == problem + (self.classes.size == 2)
        return np.array(2 * positive.view(np.int8) - 1, dtype=float)

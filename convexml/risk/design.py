"""The training rows as a linear map from coefficients to scores: features, or a kernel."""

from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp

from convexml.arrays import EPS, Array, Matrix, dense, tiles
from convexml.kernels import Gram, Kernel
from convexml.risk.curvature import Curvature
from convexml.risk.moments import summed
from convexml.threads import pull, times

_CANCELLED = 0.01  # a length below this share of that about the centre has lost its digits
_TYPICAL_ROWS = 16


def _key(w: Array) -> bytes:
    return (w + 0.0).tobytes()  # −0 becomes 0


class Design:
    """What every class of a one-vs-all fit, and every λ of a path, shares.

    Attributes
    ----------
    X : matrix of m rows
    operator : matrix or Gram
        The scores, without the intercept, are `operator @ w`.
    s : array of shape (m,)
        The rows' weights, all positive.
    intercept : bool
    width : int
        The number of coefficients.
    """

    assumptions: tuple[str, ...] = ()

    def __init__(self, X: Matrix, operator: Any, s: Array, intercept: bool, width: int) -> None:
        self.X, self.operator, self.s, self.intercept, self.width = X, operator, s, intercept, width
        self._recent: list[tuple[bytes, Array]] = []
        self._prepared: dict[bytes, Array] = {}

    def scores(self, w: Array) -> Array:
        """Return `operator @ w`; do not write to it.

        Recent products are remembered by the exact bits of w, so a solver's last check and the
        certificate cost one pass between them, and neither trusts a running sum.
        """
        key = _key(w)
        known = dict(self._recent).get(key, self._prepared.get(key))
        if known is None:
            known = times(self.operator, w)
            self._recent = [*self._recent[-1:], (key, known)]
        return known

    def prepare(self, W: Array) -> None:
        """Compute the scores of each row of W in one pass, for `scores` to return."""
        keys, known = [_key(w) for w in W], dict(self._recent) | self._prepared
        new = [i for i, key in enumerate(keys) if key not in known]
        if new:
            products = np.ascontiguousarray(times(self.operator, W[new].T).T)
            known |= zip([keys[i] for i in new], products, strict=True)
        self._prepared = {key: known[key] for key in keys}

    def pull(self, u: Array) -> Array:
        """Return Σ uᵢφ(xᵢ), in the form in which w is held."""
        raise NotImplementedError

    def largest_entry(self, row: int) -> float:
        """Return the most that a multiplier of 1 on this row adds to an entry of `pull`."""
        raise NotImplementedError


class Features(Design):
    """A matrix X, dense or CSR, of m rows and n columns."""

    def __init__(self, X: Matrix, s: Array, intercept: bool) -> None:
        super().__init__(X, X, s, intercept, X.shape[1])

    def pull(self, u: Array) -> Array:
        return np.asarray(pull(u, self.X))

    def largest_entry(self, row: int) -> float:
        return float(abs(dense(self.X[row : row + 1])).max())

    @cached_property
    def curvature(self) -> Curvature:
        """The Hessian of the squared loss."""
        return Curvature(self.X, self.s, self.intercept)

    @cached_property
    def row_products(self) -> Array:
        """XXᵀ, summed over one run of columns at a time so that Ctrl-C is seen."""
        X = self.X
        if sp.issparse(X):
            return dense(X @ X.T)
        return summed(X[:, k] @ X[:, k].T for k in tiles(X.T, at_least=2048))

    @cached_property
    def lengths(self) -> Array:
        """Each column's √(Σ sᵢxᵢⱼ²)."""
        X, known = self.X, self.curvature.known_moments()
        if known is not None and (known.lengths >= _CANCELLED * known.spreads[:-2]).all():
            return known.lengths
        squares = self.s @ X.power(2) if sp.issparse(X) else np.einsum("i,ij,ij->j", self.s, X, X)
        return np.asarray(np.sqrt(squares))


class Kernelized(Design):
    """A Gram matrix K. The coefficients are the β of w = Σ βᵢφ(xᵢ), and the scores are Kβ."""

    def __init__(self, kernel: Any, X: Matrix, s: Array, intercept: bool) -> None:
        self.gram = Gram(kernel, X, intercept=intercept)
        super().__init__(X, self.gram, s, intercept, self.gram.size)
        self.kernel, self.assumptions = kernel, self.gram.assumptions

    def pull(self, u: Array) -> Array:
        return u

    def largest_entry(self, row: int) -> float:
        return 1.0

    def rounding(self, beta: Array) -> float:
        """Estimate the error that rounding K's entries leaves in a score, from the largest β."""
        rows = np.argpartition(abs(beta), -min(beta.size, _TYPICAL_ROWS))[-_TYPICAL_ROWS:]
        return EPS * float(np.linalg.norm(beta) * abs(self.gram.block(rows)).mean())

    @property
    def is_definite(self) -> bool:
        return isinstance(self.kernel, Kernel) and self.kernel._is_definite()

    @cached_property
    def factor(self) -> Features:
        """Features L with the same inner products: LLᵀ = K, centred if there is an intercept."""
        return Features(self.gram.factor(), self.s, self.intercept)

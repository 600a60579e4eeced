"""J as a function of one vector, in coordinates where every layer's inputs are standardized.

A layer computes Θ[1; a] = V[1; (a − centre)/scale]. The solvers move V. This substitution leaves J
as it is, penalty included; it keeps columns in any units from saturating the first layer, and it
spares the solvers the long valley that inputs of one sign make.
"""

from collections.abc import Sequence
from functools import reduce
from itertools import pairwise

import numpy as np
from scipy import sparse
from scipy.linalg import norm

from convexml.arrays import Array, Matrix
from convexml.columns import column_statistics
from convexml.network.backpropagation import cost_and_gradient
from convexml.threads import in_order, parts

TYPICAL_CURVATURE = 0.02
"""About the loss's second derivative in a hidden unit's z. It only affects the speed."""

MAX_WEIGHTS = 20_000_000
"""L-BFGS keeps about 30 vectors of this length: 5 GB."""

_PART = 500  # rows: on fewer, a part's own gradient costs more than its rows

Evaluation = tuple[float, list[Array]]


def _added(first: Evaluation, second: Evaluation) -> Evaluation:
    return first[0] + second[0], [G + H for G, H in zip(first[1], second[1], strict=True)]


class Objective:
    """The training cost of one architecture on rows X, 0/1 targets Y and positive weights s."""

    def __init__(self, hidden: Sequence[int], X: Matrix, Y: Array, s: Array, lam: float) -> None:
        self.rows: int = X.shape[0]
        self._Y, self._share, self._decay = Y, s / s.sum(), lam / s.sum()
        sizes = [X.shape[1], *hidden, Y.shape[1]]
        self._shapes = [(units, 1 + inputs) for inputs, units in pairwise(sizes)]
        self._ends = np.cumsum([units * columns for units, columns in self._shapes])
        if self._ends[-1] > MAX_WEIGHTS:
            raise ValueError(
                f"Layers of {sizes} units have {self._ends[-1]:,} weights, and the limit is "
                f"{MAX_WEIGHTS:,}. Use fewer hidden units or fewer features."
            )

        columns = column_statistics(X, s)
        # Dense rows are centred once, so a large offset costs no digits. Sparse rows stay sparse.
        self._offset = np.zeros(X.shape[1]) if sparse.issparse(X) else columns.mean
        self._X = X if sparse.issparse(X) else np.subtract(X, self._offset, order="C")
        # The range keeps a column that is rarely non-zero from being magnified into noise.
        spreads = [np.hypot(columns.deviation, columns.range / 4)]
        spreads += [np.full(units, 0.5) for units in hidden]  # an activation lies in ½ ± ½
        self._centres = [columns.mean - self._offset, *(np.full(units, 0.5) for units in hidden)]
        # J's curvature in a weight is about TYPICAL_CURVATURE · spread² + λ/m.
        floor = np.sqrt(self._decay / TYPICAL_CURVATURE)
        # A constant column only repeats the bias: an infinite scale holds its weights at 0.
        self._scales = [np.where(spread > 0, np.hypot(spread, floor), np.inf) for spread in spreads]

    def start(self, epsilon: float | None, random: np.random.RandomState) -> Array:
        """Return V with every entry uniform in [−ε, ε]; by default ε = 2√(6/(inputs + units)).

        Half that ε leaves the units nearly linear, and deep networks then sink to Θ = 0.
        """
        bounds = [epsilon or 2 * np.sqrt(6 / (sum(shape) - 1)) for shape in self._shapes]
        layers = zip(bounds, self._shapes, strict=True)
        return np.concatenate([random.uniform(-e, e, shape).ravel() for e, shape in layers])

    def __call__(self, v: Array, batch: Array | None = None) -> tuple[float, Array]:
        """Return J and ∂J/∂V, or their unbiased estimates from a batch of rows."""
        X, Y, share = self._X, self._Y, self._share
        if batch is not None:
            X, Y, share = X[batch], Y[batch], share[batch] * (self.rows / batch.size)
        weights = self._substituted(v)

        def on(rows: slice) -> Evaluation:
            decay = self._decay * (rows.start == 0)  # the penalty is counted once
            return cost_and_gradient(weights, X[rows], Y[rows], share[rows], decay)

        pieces = parts(share.size, cost=2 * v.size * X.size / np.prod(X.shape), at_least=_PART)
        J, gradient = reduce(_added, in_order(on, pieces))
        for G, centre, scale in zip(gradient, self._centres, self._scales, strict=True):
            G[:, 1:] = (G[:, 1:] - G[:, :1] * centre) / scale
        return J, np.concatenate(gradient, axis=None)

    def weights(self, v: Array) -> list[Array]:
        """Return the matrices Θ that V stands for, in the caller's units."""
        weights = self._substituted(v)
        weights[0][:, 0] -= weights[0][:, 1:] @ self._offset
        return weights

    def gradient_norm(self, gradient: Array) -> float:
        """Return ‖∂J/∂Θ‖, given ∂J/∂V."""
        layers = self._layers(gradient)
        for G, centre, scale in zip(layers, self._centres, self._scales, strict=True):
            G[:, 1:] = G[:, 1:] * np.nan_to_num(scale, posinf=0) + G[:, :1] * centre
        layers[0][:, 1:] += layers[0][:, :1] * self._offset
        return float(norm(np.concatenate(layers, axis=None)))

    def _layers(self, v: Array) -> list[Array]:
        parts = zip(np.split(v.copy(), self._ends[:-1]), self._shapes, strict=True)
        return [part.reshape(shape) for part, shape in parts]

    def _substituted(self, v: Array) -> list[Array]:
        weights = self._layers(v)
        for theta, centre, scale in zip(weights, self._centres, self._scales, strict=True):
            theta[:, 1:] /= scale
            theta[:, 0] -= theta[:, 1:] @ centre
        return weights

"""The network's cost and its gradient, for all rows at once.

Each Θ has a row for each unit of the next layer, and its bias in column 0. Y holds the 0/1 targets,
a column for each output. `share` is each row's weight in the mean, 1/m; `decay` is λ/m.
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import expit

from convexml.arrays import Array, Matrix


def forward(weights: Sequence[Array], X: Matrix) -> tuple[list[Matrix], Array]:
    """Return the input a⁽ˡ⁾ of each Θ⁽ˡ⁾, and the last layer's z, of which h = σ(z)."""
    activations = [X]
    for theta in weights[:-1]:
        activations.append(expit(activations[-1] @ theta[:, 1:].T + theta[:, 0]))
    return activations, activations[-1] @ weights[-1][:, 1:].T + weights[-1][:, 0]


def cost(weights: Sequence[Array], z: Array, Y: Array, share: Array, decay: float) -> float:
    """Return J = −(1/m) Σᵢ Σₖ [yₖ log hₖ + (1 − yₖ) log(1 − hₖ)] + (λ/2m) Σ Θ², given z."""
    # The bracket is −log(1 + eᵘ), with u = −z where y = 1 and z where y = 0. No term overflows.
    losses = np.maximum((1 - 2 * Y) * z, 0) + np.log1p(np.exp(-np.abs(z)))
    penalty = sum(np.square(np.sqrt(decay) * theta[:, 1:]).sum() for theta in weights) / 2
    return float((share @ losses).sum() + penalty)


def cost_and_gradient(
    weights: Sequence[Array], X: Matrix, Y: Array, share: Array, decay: float
) -> tuple[float, list[Array]]:
    """Return J, and ∂J/∂Θ⁽ˡ⁾ for each layer."""
    activations, z = forward(weights, X)
    delta = (expit(z) - Y) * share[:, None]
    gradient = []
    for theta, a in zip(reversed(weights), reversed(activations), strict=True):
        gradient.append(np.column_stack([delta.sum(axis=0), delta.T @ a + decay * theta[:, 1:]]))
        if a is not X:
            delta = (delta @ theta[:, 1:]) * a * (1 - a)
    return cost(weights, z, Y, share, decay), gradient[::-1]

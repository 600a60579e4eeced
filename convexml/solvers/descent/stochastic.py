"""The self-tuning stochastic method: steps on one row at a time, with no noise at the optimum.

Each row remembers its last gradient, as a multiplier, and a step applies only the change in it.
That is dual coordinate ascent (Shalev-Shwartz and Zhang). It needs every coordinate to be
penalized, so each epoch adds (κ/2)‖v − centre‖², and the centre follows v.

Both methods take a start (v, a) and yield it after each epoch, where row i has multiplier cᵢaᵢ.
"""

from collections.abc import Iterator
from itertools import count

import numpy as np
import scipy.sparse as sp

from convexml.arrays import EPS, Array
from convexml.risk.penalties import soft_threshold
from convexml.solvers.descent import rows
from convexml.solvers.descent.coordinates import Coordinates, squared
from convexml.solvers.descent.tuning import Momentum, rebalanced

_LEAST_KAPPA = 1e-100  # where nothing curves, κ would be 0
_ROUNDING = 100 * EPS  # of the objective


class Epochs:
    """Passes over the rows, each in a fresh random order."""

    def __init__(self, space: Coordinates, random: np.random.RandomState) -> None:
        Z = sp.csr_array(space.Z)
        self.space, self.random, self.rows = space, random, rows.Rows(Z, space.risk.loss)
        self.leverages = space.risk.c * (squared(Z) @ np.ones(Z.shape[1]))

    def __call__(self, centre: Array, kappa: float, a: Array) -> tuple[Array, Array]:
        space, risk, kappa = self.space, self.space.risk, max(kappa, _LEAST_KAPPA)
        give, force = 1 / (kappa + space.ridge), kappa * centre + space.pull(risk.c * a)
        v, a = give * soft_threshold(force, space.l1), a.copy()
        order, is_hinge = self.random.permutation(a.size), risk.loss.curvature is None
        self.rows.sweep(rows.ascend, order, risk.y, risk.c, is_hinge, give, space.l1, a, force, v)
        return v, a


def accelerated(
    space: Coordinates, v: Array, a: Array, random: np.random.RandomState
) -> Iterator[tuple[Array, Array]]:
    """For a smooth loss. The centre runs ahead of v with Nesterov's momentum.

    κ is the mean curvature of a row, at which one epoch all but solves its problem. An epoch that
    raises the objective is not taken, and κ is raised for a while.
    """
    risk, epoch, momentum = space.risk, Epochs(space, random), Momentum()
    assert risk.loss.curvature is not None
    centre, f, caution = v, space.Z @ v, 1.0
    value = space.objective(v, f)
    while True:
        kappa = caution * float(np.mean(epoch.leverages * risk.loss.curvature(f, risk.y)))
        new, a = epoch(centre, kappa, a)
        new_f = space.Z @ new
        new_value = space.objective(new, new_f)
        if new_value <= value * (1 + _ROUNDING):
            centre = new + momentum.share(new - centre, new - v) * (new - v)
            v, f, value, caution = new, new_f, new_value, max(caution * 0.9, 1)
        else:
            centre, momentum, caution = v, Momentum(), caution * 1.5
            if not new_value <= 2 * value:
                a = -risk.loss.slope(f, risk.y)
        yield v, a


def primal_dual(
    space: Coordinates, v: Array, a: Array, random: np.random.RandomState
) -> Iterator[tuple[Array, Array]]:
    """For the hinge, which has no curvature: κ balances the distances that v and α cover."""
    epoch, balance, anchor, due = Epochs(space, random), 1.0, (v, a), 4
    for k in count(1):
        v, a = epoch(v, balance * epoch.leverages.mean(), a)
        yield v, a
        if k == due:
            balance = rebalanced(balance, v - anchor[0], np.sqrt(space.risk.c) * (a - anchor[1]))
            anchor, due = (v, a), k + 4 + k // 4

"""The two rules by which the batch and the stochastic methods tune themselves."""

import numpy as np

from convexml.arrays import EPS, Array

_MAX_CHANGE = 30  # of the balance at one time: one side may not have moved at all


class Momentum:
    """Nesterov's momentum, dropped whenever a step turns against it (O'Donoghue and Candès)."""

    def __init__(self) -> None:
        self.steps = 0

    def share(self, step: Array, velocity: Array) -> float:
        """Return the part of the velocity to carry on with."""
        self.steps = self.steps + 1 if step @ velocity > 0 else 1
        return (self.steps - 1) / (self.steps + 2)


def rebalanced(balance: float, primal_move: Array, dual_move: Array) -> float:
    """Return a ratio of dual to primal step, moved halfway to that of the distances they cover."""
    primal, dual = np.linalg.norm(primal_move), np.linalg.norm(dual_move)
    change = np.sqrt(dual / (primal * balance)) if primal or dual else 1.0
    return float(np.clip(balance * np.clip(change, 1 / _MAX_CHANGE, _MAX_CHANGE), EPS, 1 / EPS))

"""The SVM dual on some of the rows, how far each row is from optimal, and which to work on next.

    maximize  y·β − ½βᵀKβ   subject to  Σβ = 0,  lower ≤ β ≤ upper,   where β = y∘α

With the gradient g = y − Kβ, the optimum has a b such that gᵢ ≤ b wherever βᵢ can rise and gᵢ ≥ b
wherever it can fall. That b is the intercept. Without one, Σβ is free and b = 0.
"""

from typing import NamedTuple

import numpy as np

from convexml.arrays import Array
from convexml.compiled import compiled


class Dual(NamedTuple):
    """One entry for each of `rows`."""

    rows: Array
    beta: Array
    g: Array
    lower: Array
    upper: Array

    def part(self, chosen: Array) -> Dual:
        """Return a copy of the chosen entries."""
        return Dual(*(field[chosen] for field in self))


class Survey(NamedTuple):
    """How far a dual point is from the optimum.

    `excess` is how far each gᵢ lies on the wrong side of `b`; it is negative on the right side.
    `violation` is the largest gᵢ − gⱼ where βᵢ can rise and βⱼ can fall, and `highest` and `lowest`
    are that i and j. `free` counts the rows that can do both.
    """

    excess: Array
    b: float
    violation: float
    highest: int
    lowest: int
    free: int


def survey(dual: Dual, intercept: bool) -> Survey:
    """Measure every row against the mean gradient of the free ones."""
    excess = np.empty(dual.g.size)
    return Survey(excess, *_survey(dual, intercept, excess))


@compiled(fastmath={"reassoc"})
def _survey(dual: Dual, intercept: bool, excess: Array) -> tuple[float, float, int, int, int]:
    _, beta, g, lower, upper = dual
    free, total = 0, 0.0
    for i in range(g.size):
        is_free = (beta[i] < upper[i]) & (beta[i] > lower[i])
        free, total = free + is_free, total + (g[i] if is_free else 0.0)
    top, bottom = (-np.inf, np.inf) if intercept else (0.0, 0.0)
    highest = lowest = 0
    for i in range(g.size):
        if (g[i] > top) & (beta[i] < upper[i]):
            top, highest = g[i], i
        if (g[i] < bottom) & (beta[i] > lower[i]):
            bottom, lowest = g[i], i
    b = 0.0 if not intercept else total / free if free else (top + bottom) / 2
    for i in range(g.size):
        rise = g[i] - b if beta[i] < upper[i] else -np.inf
        fall = b - g[i] if beta[i] > lower[i] else -np.inf
        excess[i] = rise if rise > fall else fall
    return b, top - bottom, highest, lowest, free


def duality_gap(dual: Dual, b: float) -> float:
    """Return these rows' share of P − D, which is Σ cᵢ max(rᵢ, 0) − αᵢrᵢ with r = 1 − y∘f.

    A hard margin pays for its slack by stretching w, which costs Σα times the largest slack.
    """
    alpha, c = np.abs(dual.beta), dual.upper - dual.lower
    r = np.where(dual.upper > 0, dual.g - b, b - dual.g)
    slack = np.maximum(r, 0)
    price = alpha.sum() * slack.max() if np.isinf(c[0]) else (c * slack).sum()
    return float(price - (alpha * r).sum())


def working_set(dual: Dual, state: Survey, kept: Array, count: int, draws: int, seed: int) -> Array:
    """Flag the rows `kept`, the worst pair, and up to `count` other violators.

    Rows are dealt at random into buckets, half for those that should rise and half for those that
    should fall, and each bucket sends its worst; that takes no sorting. The very worst violators
    tend to be near copies of each other, so of many rows only `draws` random ones are dealt.
    """
    chosen = np.zeros(dual.g.size + 1, bool)  # the last place stands for an empty bucket
    chosen[kept] = chosen[state.highest] = chosen[state.lowest] = True
    _deal(dual, state, count // 2, draws, seed, chosen)
    return chosen[:-1]


@compiled()
def _deal(dual: Dual, state: Survey, half: int, draws: int, seed: int, chosen: Array) -> None:
    _, beta, g, lower, upper = dual
    size = g.size
    worst, winners = np.full(2 * half, -np.inf), np.full(2 * half, size)
    random = np.uint64(seed)
    for draw in range(min(draws, size)):
        # Knuth's linear congruential generator, of which only the high bits are used.
        random = random * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
        i = draw if draws >= size else np.intp(random >> np.uint64(34)) * size >> 30
        rises = (beta[i] < upper[i]) & ((beta[i] <= lower[i]) | (g[i] > state.b))
        bucket = ((np.intp(random >> np.uint64(18)) & 0xFFFF) * half >> 16) + half * rises
        if (state.excess[i] > worst[bucket]) & (not chosen[i]):
            worst[bucket], winners[bucket] = state.excess[i], i
    for i in winners:
        chosen[i] = True

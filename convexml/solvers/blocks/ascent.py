"""Block coordinate ascent on the SVM dual, over ever fewer rows.

A *step* optimizes a block of variables with the others fixed, and then updates the gradient from
the kernel columns of those that moved. Steps are SMO in float32, or, in an exact ascent, the
active-set method in float64.

Rows that are safely on their side of the margin are set aside while the violation of the others
falls some way, and are then brought up to date in one pass. The others do likewise, recursively.

The constants trade the cost of a step against the number of steps. Each lies in a flat optimum over
data sets of 2 to 784 features, and none affects what the ascent converges to.
"""

from collections.abc import Callable

import numpy as np

from convexml.arrays import Array
from convexml.solvers.blocks.active_set import active_set
from convexml.solvers.blocks.columns import Columns, Product
from convexml.solvers.blocks.dual import Dual, Survey, duality_gap, survey, working_set
from convexml.solvers.blocks.smo import INDEX_BITS, smo

MAX_BLOCK = 2**INDEX_BITS - 1
"""The side of the largest part of K that is stored: 134 MB in float64."""

_LEAST_BLOCK, _USUAL_BLOCK = 256, 1024
_REACH = 0.05  # of the violation: a row that is satisfied by more than this is set aside
# The share of the violation that is left by a step, by a step on all the near rows, and by a level.
_STEP_DROP, _WHOLE_DROP, _LEVEL_DROP = 0.1, 0.05, 0.2
_SMO_STEPS = 20  # for each row of a small block, before SMO is cut short
_CRAWLS = 10  # an exact step far from the optimum costs about as much as this many such steps
_PASSES = 20_000  # over all of K: the most work that an ascent may do, so that it always ends


def whole_block(free: int) -> int:
    """Return the most rows that are better solved as one block than a part at a time."""
    return min(MAX_BLOCK, _LEAST_BLOCK + 2 * free)


class Ascent:
    """The state of one problem's ascent: its precision, and the work and rounding so far."""

    def __init__(
        self, columns: Columns, max_steps: int | None, report: Callable[[float], None] | None
    ) -> None:
        self.columns, self.intercept, self.report = columns, columns.gram.intercept, report
        self.steps, self._max_steps = 0, max_steps or np.inf
        self._entries = 0  # of K, read or computed
        self._crawls, self._goal = 0, 0.0
        self._recent = np.zeros(columns.gram.size, bool)  # the free rows of the last block
        self.restart(exact=False)

    def restart(self, *, exact: bool) -> None:
        """Note that the gradient has been computed afresh, and choose the kind of step."""
        self.exact, self._dtype = exact, np.float64 if exact else np.float32
        self._path = 0.0  # Σ‖Δβ‖² over the steps since, to which the gradient's rounding is due

    @property
    def is_spent(self) -> bool:
        size = max(self.columns.gram.size, _USUAL_BLOCK)
        return self.steps >= self._max_steps or self._entries > _PASSES * size**2

    def can_factor(self, free: int) -> bool:
        """Tell whether an exact step on so many free rows is cheap beside the work so far."""
        affordable = max(_USUAL_BLOCK**3, self._entries * self.columns.cost / 2)
        return free**3 <= affordable and free <= MAX_BLOCK * 3 // 4

    def is_crawling(self, free: int) -> bool:
        """Tell whether SMO has met a block so ill-conditioned that exact steps should take over."""
        patience = _CRAWLS if self.can_factor(free) else _CRAWLS**2
        return not self.exact and self._crawls > patience

    def climb(self, dual: Dual, target: float) -> bool:
        """Ascend until the violation is at most `target`. Return False if these steps cannot."""
        self._goal = 0.8 * target  # a little further, so that rounding does not undo the last step
        return self._climb(dual, target)

    def _climb(self, dual: Dual, target: float) -> bool:
        times = self.columns.on(dual.rows, self._dtype)
        while (state := survey(dual, self.intercept)).violation > target:
            noise = np.finfo(self._dtype).eps * self.columns.scale * np.sqrt(self._path)
            if self.is_spent or not min(state.violation, 1) > noise or self.is_crawling(state.free):
                return False
            near = state.excess >= -(1.0 if self.exact else _REACH) * state.violation
            near[state.highest] = near[state.lowest] = True  # whatever rounding did to b
            count = np.count_nonzero(near)
            if count <= whole_block(state.free):
                going = self._step(dual, near, state, _WHOLE_DROP, times)
            elif 2 * count < near.size:
                going = self._narrow(dual, near, max(self._goal, _LEVEL_DROP * state.violation))
            else:
                going = self._step(dual, self._choose(dual, state), state, _STEP_DROP, times)
            if not going:
                return False
        return True

    def _narrow(self, dual: Dual, near: Array, target: float) -> bool:
        """Climb on the near rows alone, and then tell the others what has moved."""
        chosen, others = np.flatnonzero(near), np.flatnonzero(~near)
        part = dual.part(chosen)
        going = self._climb(part, target)
        change = part.beta - dual.beta[chosen]
        dual.beta[chosen], dual.g[chosen] = part.beta, part.g
        times = self.columns.on(dual.rows[others], self._dtype)
        dual.g[others] -= self._effect(times, part.rows, change)
        return going

    def _choose(self, dual: Dual, state: Survey) -> Array:
        """Flag a block that goes on with some free rows, and brings in violators."""
        if self.exact:
            size = whole_block(state.free)
            flags, most = (dual.beta > dual.lower) & (dual.beta < dual.upper), size * 3 // 4
        else:
            size = min(_USUAL_BLOCK, _LEAST_BLOCK + dual.rows.size // 64 + state.free // 2)
            flags, most = self._recent[dual.rows], size * 2 // 5
        kept = np.flatnonzero(flags)
        if kept.size > most:
            kept = np.random.default_rng(self.steps).choice(kept, most, replace=False)
        draws = 3 * (size + state.free)
        return working_set(dual, state, kept, size - kept.size - 2, draws, self.steps)

    def _step(self, dual: Dual, flags: Array, state: Survey, drop: float, times: Product) -> bool:
        """Optimize one block. Return whether the objective rose."""
        chosen, b = np.flatnonzero(flags), state.b
        block = dual.part(chosen)
        K = self.columns.block(block.rows, self._dtype)
        beta = self.optimum(block, K, b, max(self._goal, drop * state.violation))
        change = beta - block.beta
        dual.beta[chosen] = beta
        dual.g[:] -= self._effect(times, block.rows, change)
        self._recent[:] = False
        self._recent[block.rows] = (beta > block.lower) & (beta < block.upper)
        self._path += float(np.square(change).sum())
        if self.report:
            self.report(2 * duality_gap(dual, b) / np.abs(dual.beta).sum())
        return bool((change * (block.g + dual.g[chosen] - 2 * b)).sum() > 0)

    def _effect(self, times: Product, rows: Array, change: Array) -> Array:
        moved = np.flatnonzero(change)
        scores = times(rows[moved], change[moved])
        self._entries += scores.size * moved.size
        return scores

    def optimum(self, block: Dual, K: Array, b: float, target: float = 0.0) -> Array:
        """Return a block's new β: the best if the ascent is exact, else one within `target`.

        Both solvers keep Σβ fixed. Without an intercept, an unbounded variable at the origin of
        feature space takes up the balance, and its gradient of 0 then holds b at 0.
        """
        size, self.steps = block.rows.size, self.steps + 1
        g, beta, lower, upper = block.g - b, block.beta.copy(), block.lower, block.upper
        if not self.intercept:
            K, g, beta = np.pad(K, (0, 1)), np.append(g, 0), np.append(beta, 0)
            lower, upper = np.append(lower, -np.inf), np.append(upper, np.inf)
        if self.exact:
            self._entries += size**2 * (size // 32 + active_set(K, g, beta, lower, upper))
        else:
            limit = size * (_SMO_STEPS + size // 200)  # about what the active-set method would cost
            taken = smo(K, g, beta, lower, upper, target, limit)
            self._entries += size * (size + 2 * taken)
            self._crawls += taken == limit
        return beta[:size] if np.isfinite(beta).all() else block.beta  # K may overflow float32

"""The last step of every hinge route: the best intercept for w, and a margin clear of rounding."""

from dataclasses import replace

import numpy as np

from convexml.arrays import EPS, Array
from convexml.risk import HARD, Risk, Solution

_NEARLY_ON = 1e-7  # a row this far inside the margin is taken to belong on it
_WORTH_A_PASS = 1e-11  # of the objective


def settled(risk: Risk, solution: Solution) -> Solution:
    """Return the solution with its intercept re-optimized, and stretched if that lowers P.

    With a large C, slack at the level of rounding costs more than a slightly longer w does.
    """
    if risk.design.intercept and (risk.sides is None or not risk.sides.a.any()):
        solution = replace(solution, b=best_intercept(risk, risk.design.scores(solution.w)))
    if risk.sides is not None:
        return solution
    f = risk.scores(solution.w, solution.b)
    slack = 1 - risk.y * f
    if risk.loss is HARD:
        worst = slack.max()
        return _stretched(solution, 1 / (1 - worst)) if _WORTH_A_PASS < worst < 1 else solution
    nearly_on = (slack > 0) & (slack < _NEARLY_ON)
    value = risk.objective(solution.w, f)
    if not risk.c[nearly_on] @ slack[nearly_on] > _WORTH_A_PASS * value:
        return solution
    t = 1 + 4 * slack[nearly_on].max() + 8 * EPS * abs(f).max()
    after = risk.c @ risk.loss.value(t * f, risk.y) + t**2 * risk.penalty.value(solution.w)
    return _stretched(solution, t) if after < value else solution


def _stretched(solution: Solution, t: float) -> Solution:
    return replace(solution, w=t * solution.w, b=t * solution.b)


def best_intercept(risk: Risk, scores: Array) -> float:
    """Return the b that minimizes the loss of scores + b: the midpoint, where an interval does.

    Row i is on its margin at b = yᵢ − scoreᵢ. The loss's slope starts at minus the weight of the
    positive class and rises by cᵢ at each such kink, so b is a weighted quantile of the kinks.
    """
    kinks, positive = risk.y - scores, risk.y > 0
    if risk.loss is HARD:
        return float(kinks[positive].max() + kinks[~positive].min()) / 2
    if risk.c.min() == risk.c.max():
        count = np.count_nonzero(positive)
        return float(np.partition(kinks, (count - 1, count))[count - 1 : count + 1].mean())
    order = np.argsort(kinks)
    # Summed this way, the weights of a light class are not lost beside those of a heavy one.
    risen = np.cumsum((risk.c * ~positive)[order])[:-1]
    falling = np.cumsum((risk.c * positive)[order][::-1])[::-1][1:]
    rounding = 8 * EPS * np.sqrt(kinks.size) * falling
    first = np.count_nonzero(risen < falling - rounding)
    last = np.count_nonzero(risen <= falling + rounding)
    return float(kinks[order[first]] + kinks[order[last]]) / 2

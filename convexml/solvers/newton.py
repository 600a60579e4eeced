"""Newton's method, written once for every loss that has a curvature.

Each step minimizes the penalty plus a quadratic model of the loss, and backtracks until the true
objective falls (Armijo). How that model is minimized is the caller's choice.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from convexml.arrays import EPS, Array
from convexml.progress import progress
from convexml.risk import SQUARED, Risk, Solution
from convexml.solvers.bases import in_few_features
from convexml.solvers.options import Options

Step = Callable[[Solution, Array, Array], tuple[Solution, float]]
"""(point, scores, u) → the model's minimizer, and the relative error with which it was found."""

_STEPS = 200  # a nearly separable set takes about one step for each factor of e in its margins
_ARMIJO = 1e-4
_HALVINGS = 60
_ROUNDING = 100 * EPS  # of a sum over the rows


def solve(risk: Risk, options: Options, start: Solution | None) -> Solution:
    """Minimize a smooth problem, factoring the Hessian at each step."""

    def in_features(risk: Risk, start: Solution | None) -> Solution:
        return minimize(risk, exact_step(risk), options, start)

    return in_few_features(risk, start, in_features)


def exact_step(risk: Risk) -> Step:
    """Return the step that solves the Newton equation directly."""

    def step(point: Solution, f: Array, u: Array) -> tuple[Solution, float]:
        factor = risk.curvature(f).factor(risk.penalty.lam)
        r, r_b = risk.pull(u, None)
        dw, db = factor.solve(r - risk.penalty.lam * point.w, r_b)
        return Solution(point.w + dw, point.b + db), factor.error

    return step


def minimize(risk: Risk, step: Step, options: Options, start: Solution | None) -> Solution:
    """Take steps from `start`, or from 0, until the scores are settled to rounding."""
    point = start or risk.origin()
    f = risk.scores(point.w, point.b)
    value, previous, steps = risk.objective(point.w, f), np.inf, 0
    with progress("newton", options.verbose) as report:
        while steps < (options.max_iter or _STEPS) and not is_escaping(risk, f):
            steps += 1
            u = risk.multipliers(f)
            target, error = step(point, f, u)
            dw, db = target.w - point.w, target.b - point.b
            df = risk.scores(dw, db)
            gain = u @ df + risk.penalty.value(point.w) - risk.penalty.value(target.w)
            noise = _ROUNDING * (value + float(abs(u) @ abs(f)))
            # The first step must be whole, to land inside the side constraints.
            is_whole = abs(gain) <= noise or (risk.sides is not None and steps == 1)
            t = 1.0 if is_whole else _backtrack(risk, point.w, f, dw, df, value + noise, gain)
            if t == 0:
                break
            point = target if t == 1 else replace(target, w=point.w + t * dw, b=point.b + t * db)
            f = risk.scores(point.w, point.b)
            value, moved = risk.objective(point.w, f), abs(df).max()
            report(steps, abs(gain) / max(value, risk.floor, EPS))
            # The curvature changed by a share of at most `moved`, and the next step is that short.
            share = error if risk.loss is SQUARED else max(error, moved)
            has_stalled = abs(gain) <= noise and moved > previous / 2
            if has_stalled or not share * moved > _ROUNDING * abs(f).max():
                break
            previous = moved
    return replace(point, u=None, iterations=steps)


def _backtrack(
    risk: Risk, w: Array, f: Array, dw: Array, df: Array, ceiling: float, gain: float
) -> float:
    for t in 0.5 ** np.arange(_HALVINGS):
        if risk.objective(w + t * dw, f + t * df) <= ceiling - _ARMIJO * t * max(gain, 0):
            return float(t)
    return 0.0


def is_escaping(risk: Risk, f: Array) -> bool:
    """Tell whether these scores separate the classes, with nothing to stop them from growing."""
    is_free = risk.penalty.lam == 0 and risk.sides is None and risk.loss.limit is not None
    return is_free and bool((risk.y * f > 0).all())

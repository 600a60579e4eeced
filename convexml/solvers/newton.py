"""Newton's method, written once for every loss that has a curvature.

Each step minimizes the penalty plus a quadratic model of the loss, then searches along that line
until the true objective is nearly level. How the model is minimized is the caller's choice.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from convexml.arrays import EPS, Array
from convexml.progress import progress
from convexml.risk import L2, SQUARED, Risk, Solution
from convexml.solvers.bases import in_few_features
from convexml.solvers.options import Options

Step = Callable[[Solution, Array, Array], tuple[Solution, float | None]]
"""(point, scores, u) → the model's minimizer, and the relative error with which it was found. An
error of None ends the method: that minimizer is as near the optimum as the caller wants."""

_STEPS = 200  # a nearly separable set takes about one step for each factor of e in its margins
_LEVEL = 0.2  # of the slope at the start of a line: a search ends once the slope is below this
_TRIALS = 60
_LONGEST = 64  # steps: a line that still falls past this is more likely rounding than a true slope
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
    f = risk.scores(point.w, point.b) if start else np.zeros(risk.y.size)
    u, previous, steps = risk.multipliers(f), np.inf, 0
    with progress("newton", options.verbose) as report:
        while steps < (options.max_iter or _STEPS) and not is_escaping(risk, f):
            steps += 1
            target, error = step(point, f, u)
            if error is None:
                return replace(target, iterations=steps)
            dw, db = target.w - point.w, target.b - point.b
            df, penalty = risk.scores(dw, db), risk.penalty.value(point.w)
            moved, size = _largest(df), _largest(f)
            if isinstance(risk.penalty, L2):  # a difference of two values would cancel
                bend = risk.penalty.value(dw)
                rise = bend + float(risk.penalty.lam * point.w @ risk.penalty.metric(dw))
            else:
                bend, rise = 0.0, risk.penalty.value(target.w) - penalty
            gain = float(u @ df) - rise + bend
            is_noise = abs(gain) <= _ROUNDING * (penalty + float(abs(u) @ abs(f)))
            # The first step must be whole, to land inside the side constraints.
            if is_noise or (risk.sides is not None and steps == 1):
                t, f = 1.0, f + df
                u = risk.multipliers(f)
            else:
                t, f, u = _search(risk, f, df, gain, rise=rise, bend=bend, moved=moved)
            if t == 0:
                break
            point = target if t == 1 else replace(target, w=point.w + t * dw, b=point.b + t * db)
            if options.verbose:
                report(steps, abs(gain) / max(risk.objective(point.w, f), risk.floor, EPS))
            # The curvature changed by a share of at most `moved`, and the next step is that short.
            share = error if risk.loss is SQUARED else max(error, moved)
            has_stalled = is_noise and moved > previous / 2
            if has_stalled or not share * moved > _ROUNDING * max(size, moved):
                break
            previous = moved
    return replace(point, u=None, iterations=steps)


def _largest(vector: Array) -> float:
    return float(max(vector.max(), -vector.min()))


def _search(
    risk: Risk, f: Array, df: Array, gain: float, *, rise: float, bend: float, moved: float
) -> tuple[float, Array, Array]:
    """Return a step length t that lowers the objective, with the scores and multipliers there.

    Along the step the penalty changes by t·rise + t(t − 1)·bend, or by less if it has kinks. Only
    slopes are compared, since they keep their digits where values cancel. Every loss here has
    |ℓ‴| ≤ ℓ″, so an uphill slope below gain/(2 + t·moved) still proves that the objective fell.
    """
    low, low_slope, high, high_slope, t = 0.0, -gain, np.inf, np.inf, 1.0
    for _ in range(_TRIALS if gain > 0 else 0):
        scores = f + df if t == 1 else f + t * df
        u = risk.multipliers(scores)
        slope = rise + (2 * t - 1) * bend - float(u @ df)
        steepest = -_LEVEL * gain if risk.is_smooth or t < 1 else -np.inf  # kinks forbid t > 1
        if steepest <= slope <= gain * min(_LEVEL, 1 / (2 + t * moved)):
            return t, scores, u
        if slope < 0:
            low, low_slope = t, slope
        else:
            high, high_slope = t, slope if slope < np.inf else np.inf
        if low > _LONGEST:
            break
        if high == np.inf:
            t *= 1.2 / max(1 + slope / gain, 0.3)  # slopes level off: overshoot, by up to 4 times
        else:
            t = low + (high - low) * min(max(low_slope / (low_slope - high_slope), 0.1), 0.9)
    scores = f + low * df
    return low, scores, risk.multipliers(scores)


def is_escaping(risk: Risk, f: Array) -> bool:
    """Tell whether these scores separate the classes, with nothing to stop them from growing."""
    is_free = risk.penalty.lam == 0 and risk.sides is None and risk.loss.limit is not None
    return is_free and bool((risk.y * f > 0).all())

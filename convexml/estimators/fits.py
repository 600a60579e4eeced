"""One fitted problem in the user's units: a regression, or one class against the others."""

from dataclasses import dataclass, field

import numpy as np

from convexml.arrays import Array
from convexml.certificate import Certificate
from convexml.estimators.sample import Sample
from convexml.risk import Solution
from convexml.risk.offsets import moved


@dataclass(frozen=True)
class Fit:
    """A `Solution` on the sample's design, with what the estimator reports beside it."""

    solution: Solution
    certificate: Certificate
    solver: str
    multipliers: dict[str, Array]
    variables: dict[str, Array] = field(default_factory=dict)


def intercept_parts(solution: Solution, shift: Array, level: float) -> tuple[float, float]:
    """Return the user's intercept, and the remainder that rounding it leaves.

    Beside a large offset, that remainder is what keeps predictions accurate.
    """
    if level == 0 and not shift.any():
        return float(solution.b), 0.0
    low = np.zeros(shift.size + 1) if solution.low is None else solution.low
    intercept = moved([solution.b, level, low[-1] - shift @ low[:-1]], -shift, solution.w)
    return intercept, moved([solution.b, level, -intercept], -shift, solution.w)


def users_history(solution: Solution, sample: Sample) -> dict[str, Array]:
    """Return what descent recorded, with each θ as (intercept, coefficients) in the user's units.

    With a kernel the coefficients are β, one for each of the caller's rows.
    """
    if not solution.history:
        return {}
    points = [Solution(theta[1:], theta[0]) for theta in solution.history["theta"]]
    b = [intercept_parts(point, sample.shift, sample.level)[0] for point in points]
    W = [point.w if sample.kernel is None else sample.spread(point.w) for point in points]
    return solution.history | {"theta": np.column_stack([b, W])}


def point_on(sample: Sample, w: Array, intercept: float, remainder: float) -> Solution:
    """Return the user's coefficients as a point on the sample's design."""
    return Solution(w, moved([intercept, remainder, -sample.level], sample.shift, w))

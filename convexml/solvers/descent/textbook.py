"""The textbook's iterations, at a fixed rate η, from θ = (b, w) = 0, on the user's own X and y.

They descend on J = (Σ sᵢℓᵢ + λ·penalty)/Σs, where λ = 1/C in an SVM. A batch step is

    θ ← θ − η Σ sᵢℓ′ᵢ [1 xᵢ]/Σs − η(λ/Σs) [0 w].

A stochastic step has m·sᵢℓ′ᵢ[1 xᵢ], for one row, in place of the sum. The lasso has no last term,
and soft-thresholds w by ηλ/Σs after each step.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
import scipy.sparse as sp
from sklearn.utils import check_random_state

from convexml.risk import L1, Features, Risk, Solution
from convexml.risk.offsets import moved, shifted
from convexml.risk.penalties import soft_threshold
from convexml.solvers.descent.divergence import watched
from convexml.solvers.descent.kernelized import as_expansion, in_features
from convexml.solvers.descent.run import checks, run
from convexml.solvers.options import Options

_LIMITS = {"gd": 10_000, "sgd": 1000}  # iterations and epochs, when `max_iter` is None


def solve(risk: Risk, options: Options, rate: float) -> Solution:
    """Iterate until the gap closes or the iterations run out.

    Raises
    ------
    DivergenceError
        If the rate is too high for this data.
    """
    own = in_features(risk) if risk.has_kernel else _with_offsets(risk, options)
    if options.solver == "gd":
        points = _batch(own, rate)
    else:
        points = _stochastic(own, rate, check_random_state(options.random_state))
    if risk.loss.curvature is None:
        points = _with_averaged_multipliers(own, points)
    back = partial(as_expansion, risk) if risk.has_kernel else partial(_without_offsets, options)
    iterates = (partial(back, point) for point in points)
    limit = options.max_iter or _LIMITS[options.solver]
    checked = checks(risk, iterates, options.tol, limit)
    return run(watched(checked, own, options.solver, rate, limit), options)


def _batch(risk: Risk, rate: float) -> Iterator[Solution]:
    step, shrink, threshold = _step_sizes(risk, rate)
    w, b = np.zeros(risk.design.width), 0.0
    while True:
        yield Solution(w, b)
        r, r_b = risk.pull(risk.multipliers(risk.scores(w, b)), None)  # minus the loss's gradient
        w, b = soft_threshold(shrink * w + step * r, threshold), b + step * r_b


def _stochastic(risk: Risk, rate: float, random: np.random.RandomState) -> Iterator[Solution]:
    from convexml.solvers.descent import rows  # loads Numba

    step, shrink, threshold = _step_sizes(risk, rate)
    X, m = rows.Rows(sp.csr_array(risk.features.X), risk.loss), risk.y.size
    steps, theta = step * m * risk.c, np.zeros(1 + risk.design.width)
    while True:
        yield Solution(theta[1:].copy(), float(theta[0]))
        order = random.permutation(m)
        X.sweep(rows.descend, order, risk.y, steps, shrink, threshold, risk.design.intercept, theta)


def _step_sizes(risk: Risk, rate: float) -> tuple[float, float, float]:
    """Return the step on P = Σc·J, the factor that shrinks w, and the lasso's threshold."""
    step = rate / float(risk.c.sum())
    threshold = step * risk.penalty.lam if isinstance(risk.penalty, L1) else 0.0
    return step, 1 - step * risk.penalty.curvature, threshold


def _with_averaged_multipliers(risk: Risk, points: Iterator[Solution]) -> Iterator[Solution]:
    """A subgradient has every α at a bound. Only their running mean nears the dual optimum."""
    u = np.zeros(risk.y.size)
    for k, point in enumerate(points):
        u = u + 2 / (k + 2) * (risk.multipliers(risk.scores(point.w, point.b)) - u)
        yield replace(point, u=u)


def _with_offsets(risk: Risk, options: Options) -> Risk:
    """Return the risk on the data as the user gave it. Offsets came off exactly, and go back so."""
    design = risk.design
    if options.shift.any():
        design = Features(shifted(design.X, -options.shift), design.s, design.intercept)
    return replace(risk, design=design, y=risk.y + options.level)


def _without_offsets(options: Options, point: Solution) -> Solution:
    if options.level == 0 and not options.shift.any():
        return point
    return replace(point, b=moved([point.b, -options.level], options.shift, point.w))

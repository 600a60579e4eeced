"""Tells when a fixed learning rate has failed, and finds one that cannot."""

from collections.abc import Iterator
from decimal import ROUND_DOWN, Context

import numpy as np

from convexml.errors import DivergenceError
from convexml.risk import Risk
from convexml.solvers.descent.coordinates import squared
from convexml.solvers.descent.run import Check
from convexml.threads import interruptibly

_EXPLODED = 1e12  # times the objective at θ = 0: there is no need to wait for the last iteration
_NOISE = 10  # times the same: subgradients and single rows may overshoot, and still be on course
_MAX_EXACT = 1000  # columns for which the Hessian's norm is computed; beyond, its trace bounds it


def watched(
    checks: Iterator[Check], risk: Risk, solver: str, rate: float, limit: int
) -> Iterator[Check]:
    """Pass the checks on. Raise `DivergenceError` if P explodes, or ends above where it began."""
    first = next(checks)
    yield first
    final_growth = 1 if solver == "gd" and risk.loss.curvature is not None else _NOISE
    for check in checks:
        growth = _EXPLODED if check.iteration < limit else final_growth
        has_grown = not abs(check.primal) <= growth * first.primal  # βᵀKβ can overflow to −∞
        if has_grown and rate > (safe := safe_rate(risk, solver)):
            raise DivergenceError(
                f"learning_rate={rate:g} diverges: by iteration {check.iteration} the objective "
                f"went from {first.primal:.3g} to {check.primal:.3g}. On this data "
                f"learning_rate={safe:g} is safe. Scaled features allow a higher rate, and "
                "learning_rate=None needs none.",
                learning_rate=rate,
                safe_rate=safe,
            )
        yield check


def safe_rate(risk: Risk, solver: str) -> float:
    """Return 1/L, rounded down to two digits, where L bounds the curvature along any step.

    A batch step at that rate lowers a smooth J, and a stochastic one lowers its own row's term.
    The hinge takes the squared loss's L, which bounds its squared subgradient.
    """
    X, ones = risk.features.X, float(risk.design.intercept)
    shares = risk.c / risk.c.sum()
    squares = ones + squared(X).sum(axis=1)
    if risk.loss.curvature is not None and risk.loss.max_curvature == np.inf:
        # Here ℓ″ = ℓ, so J ≤ J(0) = 1 bounds the curvature. An epoch gets half a batch's step.
        loss = squares.max() * (1 if solver == "gd" else 2 * shares.size)
    else:
        curvature = min(risk.loss.max_curvature, 1.0)
        if solver == "sgd":
            loss = curvature * shares.size * (shares * squares).max()
        elif X.shape[1] <= _MAX_EXACT and np.isfinite(squares.sum()):
            loss = curvature * _gram_norm(risk)
        else:
            loss = curvature * shares @ squares
    bound = loss + risk.penalty.curvature / risk.c.sum()
    return float(Context(prec=2, rounding=ROUND_DOWN).create_decimal(float(1 / bound)))


def _gram_norm(risk: Risk) -> float:
    """Return the largest eigenvalue of [1 X]ᵀS[1 X]/Σs."""
    known = risk.features.curvature.moments()
    mean = np.append(known.mean[:-1], risk.design.intercept)
    gram = np.pad(known.scatter[:-1, :-1] / known.gram[-1, -1], (0, 1)) + np.outer(mean, mean)
    return float(interruptibly(np.linalg.eigvalsh, gram)[-1])

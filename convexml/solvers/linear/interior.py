"""The linear SVM by Mehrotra's interior-point method: slower than the other routes, and sturdier.

With the surplus s = y∘f + ξ − 1 and μ = c − α, the optimum has α∘s = 0 and μ∘ξ = 0. The method
keeps all four positive and drives both products to 0 together. Eliminating them from the Newton
equation leaves the Hessian I + [X 1]ᵀD[X 1], with 1/D = s/α + ξ/μ, so a step costs one Gram pass
whatever C and the columns' scales are. A hard margin has no ξ and no μ.
"""

from dataclasses import dataclass

import numpy as np

from convexml.arrays import Array
from convexml.progress import progress
from convexml.risk import HARD, Risk, Solution
from convexml.risk.curvature import Curvature, Factor
from convexml.solvers.bases import in_few_features
from convexml.solvers.margins import settled
from convexml.solvers.options import Options

_STEPS = 150  # most problems take 10 to 50
_TO_BOUNDARY = 0.995
_ROUNDING_GAP = 1e-14


@dataclass(frozen=True)
class _Point:
    """A point or a step. The rows of `duals` are α and μ, and those of `slacks` are s and ξ."""

    w: Array
    b: float
    duals: Array
    slacks: Array

    def moved(self, step: _Point, share: float) -> _Point:
        """Go along the step, but at most this share of the way to the nearest bound."""
        fastest = -min((step.duals / self.duals).min(), (step.slacks / self.slacks).min())
        t = share / max(fastest, share)
        return _Point(
            self.w + t * step.w,
            self.b + t * step.b,
            self.duals + t * step.duals,
            self.slacks + t * step.slacks,
        )

    @property
    def complementarity(self) -> float:
        return float(np.vdot(self.duals, self.slacks))


def solve(risk: Risk, options: Options, start: Solution | None) -> Solution:
    """Minimize a hinge loss. The method cannot use a `start`."""
    return settled(risk, in_few_features(risk, None, lambda risk, _: _follow_path(risk, options)))


def _follow_path(risk: Risk, options: Options) -> Solution:
    duals = np.ones((1, risk.y.size)) if risk.loss is HARD else np.tile(risk.upper / 2, (2, 1))
    point, steps = _Point(risk.origin().w, 0.0, duals, np.ones_like(duals)), 0
    with progress("interior", options.verbose) as report:
        while steps < (options.max_iter or _STEPS):
            steps += 1
            weights = 1 / (point.slacks / point.duals).sum(axis=0)
            factor = Curvature(risk.features.X, weights, risk.design.intercept).factor(1.0)
            products = point.duals * point.slacks
            guess = _step(risk, point, weights, factor, -products)
            centring = (point.moved(guess, 1).complementarity / point.complementarity) ** 3
            wanted = centring * products.mean() - products - guess.duals * guess.slacks
            point = point.moved(_step(risk, point, weights, factor, wanted), _TO_BOUNDARY)
            gap = point.complementarity / point.duals[0].sum()
            report(steps, gap)
            if not gap > _ROUNDING_GAP:
                break
    return Solution(point.w, point.b, risk.y * _on_its_bounds(risk, point), iterations=steps)


def _on_its_bounds(risk: Risk, point: _Point) -> Array:
    """Return α, exactly 0 or c wherever the multiplier is the vanishing factor of its product."""
    alpha = point.duals[0]
    vanishes = point.duals <= point.slacks * alpha.max()
    if risk.loss is not HARD:
        alpha = np.where(vanishes[1], risk.upper, alpha)
    return np.where(vanishes[0], 0, alpha)


def _step(risk: Risk, point: _Point, weights: Array, factor: Factor, wanted: Array) -> _Point:
    """Return the Newton step that changes the products `duals * slacks` by `wanted`."""
    signs = np.array([[1.0], [-1.0]])[: len(wanted)]  # dμ = −dα, and y∘f − 1 = s − ξ
    shifts = wanted / point.duals
    shortfall = (
        1 - risk.y * risk.scores(point.w, point.b) + (signs * (point.slacks + shifts)).sum(0)
    )
    r, r_b = risk.pull(risk.y * (point.duals[0] + weights * shortfall), None)
    dw, db = factor.solve(r - point.w, r_b)
    duals = signs * (weights * (shortfall - risk.y * risk.scores(dw, db)))
    return _Point(dw, db, duals, shifts - point.slacks / point.duals * duals)

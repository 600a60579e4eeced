"""Changes of basis that leave ‖w‖ alone, and so turn a model into the same model on other features.

A kernel becomes a factor L of K = LLᵀ. A matrix wider than it is tall becomes a square one, since
the optimal w lies in the span of the rows.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from convexml.arrays import dense
from convexml.risk import L2, Features, Kernelized, Risk, Solution
from convexml.risk.curvature import is_factorable, require_factorable, row_basis


def in_few_features(
    risk: Risk, start: Solution | None, solve: Callable[[Risk, Solution | None], Solution]
) -> Solution:
    """Call `solve` on at most as many explicit features as there are rows, and map back."""
    design = risk.design
    if isinstance(design, Kernelized):
        reduced = replace(risk, design=design.factor, penalty=L2(risk.penalty.lam))
        solution = solve(reduced, None)
        f = reduced.scores(solution.w, solution.b)
        beta = reduced.multipliers(f) if solution.u is None else solution.u
        b = np.mean(f - design.scores(beta)) if design.intercept else 0.0
        return replace(solution, w=beta, b=float(b), u=beta, low=None)
    if design.width <= risk.y.size or not risk.is_rotation_invariant:
        return solve(risk, start)
    require_factorable(risk.features.X.shape)
    X = dense(risk.features.X)
    basis = row_basis(X)
    reduced = replace(risk, design=Features(X @ basis, design.s, design.intercept))
    solution = solve(reduced, start and replace(start, w=start.w @ basis))
    return replace(solution, w=basis @ solution.w, low=None)


def determined(risk: Risk, solution: Solution) -> Solution:
    """Drop the part of w that no data determine and no penalty has removed."""
    if risk.penalty.lam > 0 or not is_factorable(risk.features.X.shape):
        return solution
    factor = risk.features.curvature.factor(0.0)
    if factor.root.shape[0] == solution.w.size:
        return solution
    w = factor.whitener @ (factor.root @ solution.w)
    return replace(solution, w=w, b=solution.b + factor.mean @ (solution.w - w))

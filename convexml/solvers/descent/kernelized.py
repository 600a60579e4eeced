"""Descent with a kernel runs on features L with LLᵀ = K, and reports β with Lᵀβ = w."""

from dataclasses import replace

from convexml.kernels.gram import shortest_expansion
from convexml.risk import L2, Kernelized, Risk, Solution


def in_features(risk: Risk) -> Risk:
    """Return the same problem on explicit features."""
    if not isinstance(risk.design, Kernelized):
        return risk
    return replace(risk, design=risk.design.factor, penalty=L2(risk.penalty.lam))


def as_expansion(risk: Risk, point: Solution) -> Solution:
    """Return a point on the features as the shortest expansion Σ βᵢφ(xᵢ) with the same scores."""
    assert isinstance(risk.design, Kernelized)
    beta = shortest_expansion(risk.design.factor.X, point.w)
    if not risk.design.intercept:
        return replace(point, w=beta)
    beta -= beta.mean()  # which is rounding, since L is centred
    return replace(point, w=beta, b=float(point.b - risk.design.scores(beta).mean()))

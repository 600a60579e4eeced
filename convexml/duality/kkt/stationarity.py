"""How far the Lagrangian is from stationary, with the best multipliers for its kinks.

For any z in K*, a step can lower the expanded Lagrangian by at most zᵀslack + ½rᵀM⁻¹r, where r is
its gradient and M prices a step. Solvers only propose z; the bound is computed here.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import cvxpy as cp
import numpy as np
import scipy.sparse as sp
from scipy.linalg import qr, solve_triangular
from scipy.optimize import nnls
from scipy.sparse.linalg import splu

from convexml import backend
from convexml.arrays import Array
from convexml.duality.kkt.cones import restated
from convexml.duality.kkt.expansion import Expansion

# The least curvature of any direction. Where the Lagrangian is flat, it accepts a slope that gains
# 1e-7 of the objective over a variable's whole reach.
_FLAT = 1e-8
# Adds (_BLURRED·terms)² to the curvature, which forgives a gradient of 1e-11 of its own terms.
_BLURRED = 1e-8
_NEGLIGIBLE = 1e-10  # a residual that is this small by the diagonal of M needs no factorization
_DENSE_SIZE = 700  # columns, or hidden rows, up to which dense factorizations are the quicker
_DENSE_ENTRIES = 2e7


@dataclass(frozen=True)
class Slope:
    """√(rᵀM⁻¹r), the hidden constraints' zᵀslack, and the multipliers z that gave them."""

    stationarity: float
    complementarity: float
    z: Array

    @property
    def loss(self) -> float:
        return float(np.nan_to_num(self.stationarity**2 + self.complementarity, nan=np.inf))


def least_slope(expansion: Expansion, tol: float) -> Slope:
    """Return the smallest residuals found, trying cheaper searches for z first."""
    none = np.zeros(expansion.slack.size)
    if not np.isfinite(expansion.gradient(none)).all() or not np.isfinite(expansion.slack).all():
        return Slope(np.inf, 0, none)
    if none.size == 0 or expansion.reach.size == 0:
        return _measure(expansion, none, np.zeros(expansion.reach.size))
    is_small = max(expansion.G.shape) <= _DENSE_SIZE
    is_conic = bool(expansion.cones)
    searches = [_by_solver] if is_conic else [_by_nnls] if is_small else [_by_diagonal, _by_solver]
    z, best = none, Slope(np.inf, 0, none)
    if expansion.has_curvature_under_kinks:  # M then depends on z, so search again with a better M
        z, searches = expansion.guess(), [*searches, searches[-1], searches[-1]]
    for search in searches:
        z, step = search(expansion, _Metric(expansion, z), tol)
        best = min(best, _measure(expansion, z, step), key=lambda slope: slope.loss)
        if best.loss <= tol:
            break
    return best


class _Metric:
    """M = FᵀF + H + diag(ridge)."""

    def __init__(self, expansion: Expansion, z: Array, flat: Array | float = _FLAT) -> None:
        self.ridge = flat + (_BLURRED * expansion.terms(z)) ** 2
        self._expansion, self._z = expansion, z

    @cached_property
    def parts(self) -> tuple[Any, Any]:
        return self._expansion.curvature(self._z)

    def fits_densely(self) -> bool:
        height, width = self.parts[0].shape
        return bool(width <= _DENSE_SIZE and height * width <= _DENSE_ENTRIES)

    def whiten(self, vectors: Array) -> Array:
        """Return R⁻ᵀ·vectors, where RᵀR = M."""
        F, H = self.parts
        stack = [F.toarray(), np.diag(np.sqrt(self.ridge))]
        if H.nnz:
            size = np.sqrt(abs(H.diagonal()) + self.ridge)
            values, basis = np.linalg.eigh(H.toarray() / np.outer(size, size))
            stack.append(np.sqrt(np.maximum(values, 0))[:, None] * basis.T * size)
        R = qr(np.vstack(stack), mode="r", overwrite_a=True, check_finite=False)[0]
        return np.asarray(solve_triangular(R[: R.shape[1]], vectors, "T", check_finite=False))

    def norm(self, r: Array) -> float:
        """Return √(rᵀM⁻¹r), or a bound on it that is negligible."""
        bound = float(np.linalg.norm(r / np.sqrt(self.ridge)))
        if not _NEGLIGIBLE < bound < np.inf:
            return bound
        if self.fits_densely():
            return float(np.linalg.norm(self.whiten(r)))
        F, H = self.parts
        system = sp.block_array(
            [[H + sp.diags_array(self.ridge), F.T], [F, -sp.eye_array(F.shape[0])]], format="csc"
        )
        try:
            factors = splu(system, diag_pivot_thresh=0.01)
        except RuntimeError:  # singular in floating point
            return bound
        step = factors.solve(np.append(r, np.zeros(F.shape[0])))[: r.size]
        return float(np.sqrt(abs(r @ step)))


def _measure(expansion: Expansion, z: Array, step: Array) -> Slope:
    """Judge z. The variables of conic forms have no values but those that `step` gives them."""
    step = step * expansion.is_auxiliary
    slack = expansion.slack + (expansion.G @ step if step.any() else 0)
    metric = _Metric(expansion, z, _FLAT / np.maximum(step**2, 1))
    return Slope(metric.norm(expansion.gradient(z)), abs(float(z @ slack)), z)


def _by_nnls(expansion: Expansion, metric: _Metric, tol: float) -> tuple[Array, Array]:
    """Minimize rᵀM⁻¹r + (zᵀslack)²/tol over z ≥ 0, by non-negative least squares."""
    if not metric.fits_densely():
        return _by_diagonal(expansion, metric, tol)
    gradient = expansion.gradient(np.zeros(expansion.slack.size))
    system = metric.whiten(np.column_stack([expansion.G.T.toarray(), gradient]))
    system = np.vstack([system, np.append(expansion.slack / np.sqrt(tol), 0)])
    size = np.linalg.norm(system[:, :-1], axis=0) + np.finfo(float).tiny
    try:
        z = nnls(system[:, :-1] / size, system[:, -1], maxiter=30 * size.size)[0]
    except RuntimeError, ValueError:  # it cycled, or the system overflowed
        return _by_solver(expansion, metric, tol)
    return z / size, np.zeros(gradient.size)


def _by_diagonal(expansion: Expansion, metric: _Metric, tol: float) -> tuple[Array, Array]:
    """Search with the diagonal of M alone, which is enough where an exact z exists."""
    F, H = metric.parts
    diagonal = F.power(2).sum(axis=0) + H.diagonal() + metric.ridge
    return _descend(expansion, lambda step: cp.sum_squares(cp.multiply(np.sqrt(diagonal), step)))


def _by_solver(expansion: Expansion, metric: _Metric, tol: float) -> tuple[Array, Array]:
    F, H = metric.parts
    H = (H + H.T) / 2 + sp.diags_array(metric.ridge * ~expansion.is_auxiliary)
    return _descend(
        expansion,
        lambda step: (
            cp.quad_form(step, H, assume_PSD=True) + (cp.sum_squares(F @ step) if F.shape[0] else 0)
        ),
    )


def _descend(
    expansion: Expansion, price: Callable[[cp.Variable], cp.Expression]
) -> tuple[Array, Array]:
    """Minimize gradientᵀstep + ½price(step) under the hidden constraints; return z and the step."""
    G, slack, z = expansion.G, expansion.slack, np.zeros(expansion.slack.size)
    step = cp.Variable(G.shape[1])

    def rows(places: Array) -> cp.Expression:
        flat = places.ravel("F")
        return cp.reshape(G[flat] @ step + slack[flat], places.shape, order="F")

    plain = np.arange(expansion.n_plain)
    made = [(rows(plain) >= 0, [plain])] if plain.size else []
    for block, places in expansion.cones:
        made.append((restated(block.constraint, [rows(part) for part in places]), places))
    cost = expansion.gradient(z) @ step + price(step) / 2
    problem = cp.Problem(cp.Minimize(cost), [constraint for constraint, _ in made])
    if backend.run(problem, "clarabel", form="conic").status != "solved":
        return z, np.zeros(step.size)
    for constraint, places in made:
        for multiplier, part in zip(constraint.dual_variables, places, strict=True):
            z[part] = np.reshape(multiplier.value, part.shape)
    return z, step.value

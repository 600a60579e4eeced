"""Proofs that a classifier has no optimum. Both work on Z = y∘[X 1], with X whitened."""

from itertools import pairwise

import numpy as np
import scipy.sparse as sp
from scipy.optimize import linprog, nnls

from convexml.arrays import Array, Matrix, dense, power_of_two, rows_of
from convexml.errors import NotSeparableError, SeparationError
from convexml.kernels import Gram
from convexml.risk import HARD, Features, Kernelized, Risk, Solution
from convexml.risk.curvature import Curvature, Factor, is_factorable
from convexml.threads import interruptibly

_TOUCHING = 1e-12  # hulls this close meet: nnls leaves about 1e-15 where they truly do
_CANCELS = 1e-8  # of a row of K: the most that a point in both hulls may leave in its score
_HULL_ENTRIES = 4_000_000  # on more data, the hulls of the most troublesome rows are tested
_SEPARATES = 1e-9  # of the largest margin: the most that a separating direction may fall short
_RESOLVED = 1e6  # the condition number up to which a Newton step is trusted to see every direction
_PROJECTIONS = 20
_DROPPED = 0.2  # of the rows: a projection that drops more is heading for a = 0
_STILL = 0.1  # a Newton step moves a row that escapes by about 1, and others by less than this
_FAR = 15.0  # a margin beyond which a row has too little curvature for a step to heed it


def require_margin(risk: Risk, solution: Solution, *, quick: bool = False) -> None:
    """Raise `NotSeparableError` if a hard margin is asked of classes whose convex hulls meet.

    They meet exactly when some weights a ≥ 0, not all 0, have Zᵀa = 0. A `quick` search for them
    may miss hulls that barely meet.
    """
    if risk.loss is not HARD or (weights := _meeting(risk, solution, quick)) is None:
        return
    design = risk.design
    weights *= (1 + design.intercept) / weights.sum()
    meeting = (
        f"the convex hulls of class {risk.positive!r} and of the other rows meet"
        if design.intercept
        else "the origin lies in the convex hull of the yᵢxᵢ"
    )
    raise NotSeparableError(
        f"No hard margin exists: {meeting}. This error's `weights` and `point` show where. "
        "Use SVM, whose margin is soft, or a richer kernel.",
        weights=weights,
        point=None,
        positive=risk.positive,
    )


def _meeting(risk: Risk, solution: Solution, quick: bool) -> Array | None:
    """Find the weights by the cheapest test that applies, and failing that by the surest."""
    design, weights = risk.design, None
    if isinstance(design, Kernelized):
        return _contradiction(risk) if design.is_definite else _shared_point(risk, solution)
    if (risk.y * risk.scores(solution.w, solution.b)).min() > 0:
        return None
    if design.width < risk.y.size and is_factorable(design.X.shape) and solution.u is not None:
        weights = _balanced(risk, abs(solution.u))
    elif sp.issparse(design.X):
        weights = _contradiction(risk)
    return _shared_point(risk, solution) if weights is None and not quick else weights


def _balanced(risk: Risk, weights: Array) -> Array | None:
    """Project a solver's multipliers onto Zᵀa = 0, dropping the rows that this would halve."""
    for _ in range(_PROJECTIONS):
        if not 0 < weights.sum() < np.inf:
            break
        factor = Curvature(risk.features.X, weights, risk.design.intercept).factor(0.0)
        if not len(factor.root):  # tiny columns' squares vanish
            break
        change = risk.y * risk.scores(*factor.solve(*risk.pull(risk.y * weights, None)))
        change *= weights > 0
        if not np.count_nonzero(~(change < 0.5)) <= _DROPPED * np.count_nonzero(weights):
            break
        weights = np.where(change < 0.5, weights * (1 - change), 0)
        if abs(change).max() <= _TOUCHING * factor.condition:
            return weights if factor.condition < _RESOLVED else None
    return None


def _contradiction(risk: Risk) -> Array | None:
    """Find one row with both labels: nothing else defeats a positive definite kernel."""
    seen: dict[tuple[bytes, bytes], int] = {}
    X = sp.csr_array(risk.design.X).sorted_indices()
    X.eliminate_zeros()
    for row, (start, end) in enumerate(pairwise(X.indptr)):
        first = seen.setdefault((X.indices[start:end].tobytes(), X.data[start:end].tobytes()), row)
        if risk.y[first] != risk.y[row]:
            return np.bincount([first, row], minlength=risk.y.size).astype(float)
    return None


def _shared_point(risk: Risk, solution: Solution) -> Array | None:
    """Solve Zᵀa = 0, Σa = 1, a ≥ 0 by non-negative least squares."""
    design, m = risk.design, risk.y.size
    count = max(_HULL_ENTRIES // min(design.width, m), int(_HULL_ENTRIES**0.5))
    trouble = -risk.y * risk.scores(solution.w, solution.b)
    rows = np.lexsort((trouble, trouble if solution.u is None else abs(solution.u)))[-count:]
    if isinstance(design, Kernelized):
        X = rows_of(design.X, rows, design.kernel)
        gram = Gram(design.kernel, X, intercept=design.intercept)
        X = gram.factor()
    else:
        X = design.X[rows]
        X = dense(X[:, np.unique(X.indices)] if sp.issparse(X) and X.nnz else X)
        X = X / power_of_two(abs(X).max(axis=0))  # so that no column's squares underflow
    Z = _whitened(Features(X, np.ones(rows.size), design.intercept), risk.y[rows])[0]
    system, right = np.vstack([Z.T, np.ones(rows.size)]), np.append(np.zeros(Z.shape[1]), 1)
    weights, distance = nnls(system, right, maxiter=30 * rows.size)
    if isinstance(design, Kernelized):  # beside one huge row, a factor loses the others' parts
        K, beta = gram.matrix(), weights * risk.y[rows]
        if not (abs(K @ beta) <= _CANCELS * abs(K).max(axis=0)).all():
            return None
    return np.bincount(rows, weights, m) if distance <= _TOUCHING else None


def require_overlap(risk: Risk, solution: Solution) -> None:
    """Raise `SeparationError` if an unpenalized margin loss falls for ever along some direction.

    Such a direction has Zv ≥ 0 and Zv ≠ 0, and keeps the side constraints.
    """
    if risk.penalty.lam > 0 or risk.loss.limit is None:
        return
    f = risk.scores(solution.w, solution.b)
    candidates = [(solution.w, solution.b)]
    is_factored = is_factorable(risk.features.X.shape)
    if is_factored and np.isfinite(f).all() and not _separates(risk, *candidates[0]):
        # If a Newton step changes no α by half, it ends at multipliers α > 0 that balance, and
        # those rule out a direction (Stiemke's lemma).
        factor = risk.curvature(f).factor(0.0)
        step = factor.solve(*risk.pull(risk.multipliers(f), solution.nu))
        rises = risk.y * risk.scores(*step)
        is_near = risk.y * f < _FAR
        if rises.max() < 0.5 and _is_resolved(risk, factor) and _see_every_direction(risk, is_near):
            return
        candidates.append(step)
        for w in (step[0], solution.w):
            candidates += _within_plane(risk, (abs(rises) < _STILL) & is_near, w)
    direction = next((each for each in candidates if _separates(risk, *each)), None)
    direction = direction or _best_direction(risk)
    if _separates(risk, *direction):
        raise SeparationError(
            f"Log-loss with lam=0 has no minimizer: a plane separates class {risk.positive!r} from "
            "the other rows, some of which may lie on it, so the coefficients would grow without "
            "end. This error's `direction` and `intercept` give the plane. Set lam above 0.",
            direction=direction[0],
            intercept=direction[1],
            positive=risk.positive,
        )


def _is_resolved(risk: Risk, factor: Factor) -> bool:
    """Tell whether this Hessian sees every direction that the rows themselves do."""
    if factor.root.shape[0] == risk.design.width and factor.condition < _RESOLVED:
        return True
    plain = risk.features.curvature.factor(0.0)
    return factor.root.shape == plain.root.shape and factor.condition < _RESOLVED * plain.condition


def _see_every_direction(risk: Risk, flags: Array) -> bool:
    """Tell whether the flagged rows span all the rows. The others' α may be lost in rounding."""
    if flags.all() or not flags.any():
        return bool(flags.all())
    rank = len(Curvature(risk.features.X, flags * 1.0, risk.design.intercept).factor(0.0).root)
    return rank == risk.design.width or rank == len(risk.features.curvature.factor(0.0).root)


def _within_plane(risk: Risk, is_still: Array, w: Array) -> list[tuple[Array, float]]:
    """Return what is left of w once the flagged rows, and any that fall, must stay on the plane."""
    for _ in range(_PROJECTIONS if is_still.any() else 0):
        factor = Curvature(risk.features.X, is_still * 1.0, risk.design.intercept).factor(0.0)
        if factor.root.shape[0] == risk.design.width:
            break
        w = w - factor.whitener @ (factor.root @ w)
        b = -float(factor.mean @ w)
        margins = risk.y * risk.scores(w, b)
        falls = ~is_still & (margins < -_SEPARATES * margins.max())
        if not falls.any():
            return [(w, b)]
        is_still = is_still | falls
    return []


def _separates(risk: Risk, w: Array, b: float) -> bool:
    margins = risk.y * risk.scores(w, b)
    if not margins.min() >= -_SEPARATES * margins.max() < 0:
        return False
    if risk.sides is None:
        return True
    sides = risk.sides
    drift, terms = sides.A @ w + sides.a * b, abs(sides.A) @ abs(w) + abs(sides.a * b)
    return bool((np.where(sides.is_equality, abs(drift), drift) <= _SEPARATES * terms).all())


def _best_direction(risk: Risk) -> tuple[Array, float]:
    """Maximize ΣZv subject to 0 ≤ Zv ≤ 1. The optimum is 0 if classes overlap, else 1 or more."""
    m, n = risk.y.size, risk.design.width
    if risk.sides is None and not sp.issparse(risk.features.X):
        Z, factor = _whitened(risk.features, risk.y)
        to_w = np.column_stack([np.sqrt(m) * factor.whitener, np.zeros(n)])
        to_theta = np.vstack([to_w, np.eye(to_w.shape[1])[-1] - factor.mean @ to_w])
    else:
        lengths = np.append(risk.features.lengths / np.sqrt(m), 1)
        to_theta = sp.diags_array(1 / np.where(lengths > 0, lengths, 1))
        Z = sp.diags_array(risk.y) @ _with_ones(risk.features.X, risk.design.intercept) @ to_theta
    rows, limits = [sp.csr_array(Z), -sp.csr_array(Z)], [np.ones(m), np.zeros(m)]
    if risk.sides is not None:
        A = sp.hstack([sp.csr_array(risk.sides.A), risk.sides.a[:, None]], format="csr") @ to_theta
        rows += [A, -A[risk.sides.is_equality]]
        limits += [np.zeros(part.shape[0]) for part in rows[2:]]
    cost, b_ub = -Z.sum(axis=0), np.concatenate(limits)
    best = interruptibly(lambda A: linprog(cost, A, b_ub, bounds=(None, None)), sp.vstack(rows))
    theta = to_theta @ best.x if best.success and -best.fun > 0.5 else np.zeros(n + 1)
    return theta[:-1], float(theta[-1]) * risk.design.intercept


def _whitened(features: Features, y: Array) -> tuple[Array, Factor]:
    factor = features.curvature.factor(0.0)
    X = (features.X - factor.mean) @ factor.whitener * np.sqrt(y.size)
    return y[:, None] * np.column_stack([X, np.full(y.size, float(features.intercept))]), factor


def _with_ones(X: Matrix, intercept: bool) -> Matrix:
    return sp.hstack([sp.csr_array(X), np.full((X.shape[0], 1), float(intercept))], format="csr")

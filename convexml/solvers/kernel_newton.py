"""Newton's method for a smooth loss with a kernel, by conjugate gradients on products with K.

At the optimum β = u, the multipliers −cℓ′(f). With r = u − β and S² = diag(cℓ″), the Newton step is

    dβ = r − Sv,   where (I + SKS) v = S(Kr + db)   and db makes Σ(β + dβ) = 0.

No curvature is inverted, so rows that are far from the margin do no harm. v is the weighted change
in the scores, and the residual is its error. The preconditioner puts LLᵀ in the place of K, where L
is the Nyström factor of a few hundred evenly spaced rows.
"""

from collections.abc import Callable

import numpy as np

from convexml.arrays import EPS, Array
from convexml.kernels import Gram
from convexml.risk import Kernelized, Risk, Solution
from convexml.solvers.newton import minimize
from convexml.solvers.options import Options

_LANDMARKS = 600
_FACTOR_ENTRIES = 2**24  # 134 MB
_STORED_ROWS = 1500  # up to here K is formed once by NumPy, and nothing is compiled
_FORCING = 1e-2  # each Newton step is found to this relative error, and so gains two digits
_CG_STEPS = 500


def solve(risk: Risk, options: Options, start: Solution | None) -> Solution:
    """Minimize a smooth margin loss plus ½βᵀKβ."""
    assert isinstance(risk.design, Kernelized)
    assert risk.loss.curvature is not None
    gram, curvature = risk.design.gram, risk.loss.curvature
    if gram.size <= _STORED_ROWS:
        gram.matrix()
    L = _nystrom(gram)

    def step(point: Solution, f: Array, u: Array) -> tuple[Solution, float]:
        s = np.sqrt(risk.c * np.maximum(curvature(f, risk.y), 1e-200))  # so that Σs² > 0
        v, db = _conjugate_gradients(gram, s, _preconditioner(s[:, None] * L), u, point.w)
        beta = u - s * v
        if gram.intercept:  # what rounding has left of Σβ
            beta -= s**2 * (beta.sum() / (s @ s))
        return Solution(beta, point.b + db), _FORCING

    return minimize(risk, step, options, start)


def _nystrom(gram: Gram) -> Array:
    """Return L with LLᵀ = K on the landmarks' columns, and LLᵀ ≤ K."""
    count = max(1, min(_LANDMARKS, gram.size // 3, _FACTOR_ENTRIES // gram.size))
    landmarks = np.arange(count) * gram.size // count
    columns = gram.columns(landmarks)
    if gram.intercept:  # measure from the landmarks' mean, which removes any constant
        columns -= columns[landmarks].mean(axis=0)
        columns -= columns.mean(axis=1, keepdims=True)
    values, vectors = np.linalg.eigh(columns[landmarks])
    kept = values > count * EPS * max(values[-1], 0)
    return np.asarray(columns @ (vectors[:, kept] / np.sqrt(values[kept])))


def _preconditioner(A: Array) -> Callable[[Array], Array]:
    """Return the function that multiplies by (I + AAᵀ)⁻¹, by Woodbury's identity.

    Past the eigenvalue 1/√ε the subtraction would lose too much, so larger ones count as that.
    """
    values, vectors = np.linalg.eigh(A.T @ A)
    values, vectors = values[values > 0.1], vectors[:, values > 0.1]
    shares = (1 - np.maximum(1 / (1 + values), np.sqrt(EPS))) / values
    return lambda x: x - A @ (vectors @ (shares * (x @ A @ vectors)))


def _conjugate_gradients(
    gram: Gram, s: Array, precondition: Callable[[Array], Array], u: Array, beta: Array
) -> tuple[Array, float]:
    """Return v and db. With an intercept, every iterate keeps s·v = Σu."""
    normal = precondition(s)
    v = normal * (u.sum() / (s @ normal)) if gram.intercept else np.zeros(s.size)
    residual = s * (gram @ (u - beta - s * v)) - v
    direction, previous, db = np.zeros(s.size), np.inf, 0.0
    for _ in range(_CG_STEPS):
        shift = (normal @ residual) / (s @ normal) if gram.intercept else 0.0
        residual, db = residual - shift * s, db - shift
        if not np.linalg.norm(residual) > _FORCING * np.linalg.norm(v):
            break
        z = precondition(residual)
        size = z @ residual
        direction, previous = z + size / previous * direction, size
        product = direction + s * (gram @ (s * direction))
        length = size / (direction @ product)
        v, residual = v + length * direction, residual - length * product
    return v, float(db)

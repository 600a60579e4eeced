"""Problems with named data, each with the dual that a textbook derives for it."""

import cvxpy as cp
import numpy as np

rng = np.random.default_rng(0)
m, n = 14, 4


def named(name, value):
    return cp.Constant(value, name=name)


X = named("X", rng.normal(size=(m, n)))
y = named("y", np.sign(X.value[:, 0] + 0.1))  # separable labels
t = named("t", rng.normal(size=m))
s = named("s", rng.uniform(0.5, 2, m))
Y = named("Y", np.eye(3)[rng.integers(3, size=m)])
A = named("A", rng.uniform(0.1, 1, (3, n)))
c, d = named("c", rng.uniform(0.1, 1, n)), named("d", A.value.mean(axis=1))
Q, singular = named("Q", X.value.T @ X.value), named("Q", X.value[:2].T @ X.value[:2])
C, lam, nu, eps = named("C", 2.0), named("lambda", 0.7), named("nu", 0.5), named("epsilon", 0.1)

w, b, x, z = (cp.Variable(k, name=v) for k, v in [(n, "w"), ((), "b"), (n, "x"), (m, "z")])
xi, zeta, rho = cp.Variable(m, name="xi"), cp.Variable(m, name="zeta"), cp.Variable(name="rho")
slack = cp.Variable(m, name="xi", nonneg=True)
W, S = cp.Variable((n, 3), name="W"), cp.Variable((n, n), name="S", PSD=True)
f = X @ w + b
margin, residual = cp.multiply(y, f), t - f


def half(residual):
    return cp.sum_squares(residual) / 2


def minimize(cost, *constraints, **labelled):
    labelled = [constraint.set_label(label) for label, constraint in labelled.items()]
    return cp.Problem(cp.Minimize(cost), [*labelled, *constraints])


def maximize(gain, *constraints, **labelled):
    return cp.Problem(cp.Maximize(gain), minimize(0, *constraints, **labelled).constraints)


SOFT_MARGIN = """
maximize    sum(alpha) - 1/2 ‖Xᵀ(y ∘ alpha)‖²
subject to  yᵀalpha = 0
            0 ≤ alpha ≤ C"""

TEXTBOOK = {
    "hard margin": (
        minimize(half(w), alpha=margin >= 1),
        """
maximize    sum(alpha) - 1/2 ‖Xᵀ(y ∘ alpha)‖²
subject to  yᵀalpha = 0
            alpha ≥ 0""",
    ),
    "soft margin": (
        minimize(half(w) + C * cp.sum(xi), alpha=margin >= 1 - xi, mu=xi >= 0),
        SOFT_MARGIN,
    ),
    "soft margin, nonneg": (
        minimize(0.5 * cp.norm(w) ** 2 + C * cp.sum(slack), alpha=margin >= 1 - slack),
        SOFT_MARGIN,
    ),
    "soft margin, pos": (minimize(half(w) + C * cp.sum(cp.pos(1 - margin))), SOFT_MARGIN),
    "ridge": (
        minimize(half(f - t) + lam * half(w)),
        """
maximize    tᵀu - 1/2 ‖u‖² - ‖Xᵀu‖²/(2 lambda)
subject to  sum(u) = 0""",
    ),
    "lasso": (
        minimize(half(f - t) + lam * cp.norm1(w)),
        """
maximize    tᵀu - 1/2 ‖u‖²
subject to  sum(u) = 0
            ‖Xᵀu‖∞ ≤ lambda""",
    ),
    "logistic": (
        minimize(s @ cp.logistic(-margin) + lam * half(w)),
        """
maximize    sᵀ(entr(alpha/s) + entr(1 - alpha/s)) - ‖Xᵀ(y ∘ alpha)‖²/(2 lambda)
subject to  yᵀalpha = 0
            0 ≤ alpha ≤ s""",
    ),
    "nu-SVM": (
        minimize(half(w) - nu * rho + cp.mean(xi), xi >= 0, rho >= 0, alpha=margin >= rho - xi),
        """
maximize    -1/2 ‖Xᵀ(y ∘ alpha)‖²
subject to  yᵀalpha = 0
            0 ≤ alpha ≤ 1/14
            sum(alpha) ≥ nu""",
    ),
    "squared hinge": (
        minimize(half(w) + C * cp.sum_squares(cp.pos(1 - margin))),
        """
maximize    sum(alpha) - 1/2 ‖Xᵀ(y ∘ alpha)‖² - ‖alpha‖²/(4 C)
subject to  yᵀalpha = 0
            alpha ≥ 0""",
    ),
    "SVR": (
        minimize(
            half(w) + C * cp.sum(xi + zeta),
            xi >= 0,
            zeta >= 0,
            alpha=t - f <= eps + xi,
            beta=f - t <= eps + zeta,
        ),
        """
maximize    tᵀ(alpha - beta) - epsilon sum(alpha + beta) - 1/2 ‖Xᵀ(alpha - beta)‖²
subject to  sum(alpha - beta) = 0
            0 ≤ alpha ≤ C
            0 ≤ beta ≤ C""",
    ),
    "constrained weighted ridge": (
        minimize(s @ cp.square(f - t) / 2 + lam * half(w), nu=A @ w <= d - 1),
        """
maximize    tᵀu - (d - 1)ᵀnu - 1/2 sum(u²/s) - ‖Xᵀu - Aᵀnu‖²/(2 lambda)
subject to  sum(u) = 0
            nu ≥ 0""",
    ),
    "LP": (
        maximize(c @ x, x >= 0, y=A @ x <= d),
        """
minimize    dᵀy
subject to  y ≥ 0
            Aᵀy ≥ c""",
    ),
    "QP": (
        minimize(cp.quad_form(x, Q) / 2 - c @ x, A @ x <= d / 9),
        """
maximize    -1/9 dᵀlambda - 1/2 (c - Aᵀlambda)ᵀQ⁻¹(c - Aᵀlambda)
subject to  lambda ≥ 0""",
    ),
    "singular QP": (
        minimize(cp.quad_form(x, singular) / 2 + c @ x, A @ x == d, x >= 0),
        """
maximize    -dᵀnu - 1/2 uᵀQ u
subject to  Q u + Aᵀnu + c ≥ 0""",
    ),
    "maximum entropy": (
        maximize(cp.sum(cp.entr(x)), A @ x <= d, cp.sum(x) == 1),
        """
minimize    dᵀlambda + nu + sum(exp(-Aᵀlambda - nu - 1))
subject to  lambda ≥ 0""",
    ),
    "SOCP": (
        minimize(c @ x, mu=cp.SOC(cp.Constant(9), X @ x - t)),
        """
maximize    tᵀu - 9 mu
subject to  Xᵀu = c
            ‖u‖₂ ≤ mu""",
    ),
    "portfolio": (
        maximize(c @ x - lam * cp.quad_form(x, Q), nu=cp.sum(x) == 1),
        """
minimize  nu + (c - nu)ᵀQ⁻¹(c - nu)/(4 lambda)""",
    ),
    "Chebyshev": (
        minimize(cp.norm_inf(X @ w - t)),
        """
maximize    tᵀu
subject to  Xᵀu = 0
            ‖u‖₁ ≤ 1""",
    ),
    "quantile": (
        minimize(cp.sum(cp.maximum(0.7 * residual, -0.3 * residual))),
        """
maximize    tᵀu
subject to  Xᵀu = 0
            sum(u) = 0
            -0.3 ≤ u ≤ 0.7""",
    ),
    "total variation": (
        minimize(half(z - t) + lam * cp.tv(z)),
        """
maximize    tᵀdiffᵀ(u) - 1/2 ‖diffᵀ(u)‖²
subject to  ‖u‖∞ ≤ lambda
where       diffᵀ: the adjoint of diff""",
    ),
    "group lasso": (
        minimize(half(X @ w - t) + lam * (cp.norm(w[:2]) + cp.norm(w[2:]))),
        """
maximize    tᵀu - 1/2 ‖u‖²
subject to  ‖(Xᵀu)[:2]‖₂ ≤ lambda
            ‖(Xᵀu)[2:]‖₂ ≤ lambda""",
    ),
    "one sign": (
        minimize(half(X @ w - t) + half(w), mu=w[1] >= 1),
        """
maximize    tᵀu + mu - 1/2 ‖u‖² - 1/2 ‖Xᵀu + mu e₁‖²
subject to  mu ≥ 0
where       eᵢ: the unit vector of entry i""",
    ),
    "stacking": (
        minimize(cp.norm(cp.hstack([X @ w - t, w]))),
        """
maximize    -tᵀu[0:14]
subject to  Xᵀu[0:14] + u[14:18] = 0
            ‖u‖₂ ≤ 1""",
    ),
    "softmax": (
        minimize(
            cp.sum(cp.log_sum_exp(X @ W, axis=1)) - cp.sum(cp.multiply(Y, X @ W)) + lam * half(W)
        ),
        """
maximize    sum(entr(alpha)) - ‖Xᵀ(alpha - Y)‖_F²/(2 lambda)
subject to  sum(alpha, axis=1) = 1
            alpha ≥ 0""",
    ),
    "nuclear norm": (
        minimize(half(X @ W - Y) + lam * cp.normNuc(W)),
        """
maximize    ⟨Y, U⟩ - 1/2 ‖U‖_F²
subject to  sigma_max(XᵀU) ≤ lambda""",
    ),
    "max cut": (
        maximize(cp.trace(Q @ S), cp.diag(S) == 1),
        """
minimize    sum(nu)
subject to  diag(nu) - Q ⪰ 0""",
    ),
    "graphical lasso": (
        minimize(-cp.log_det(S) + cp.trace(Q @ S) + lam * cp.sum(cp.abs(S))),
        """
maximize    log_det(sym(U) + Q) + 4
subject to  ‖vec(U)‖∞ ≤ lambda""",
    ),
    "geometric mean": (
        maximize(cp.geo_mean(x), A @ x <= d),
        """
minimize    dᵀlambda + f*(-Aᵀlambda)
subject to  -Aᵀlambda ∈ dom f*
            lambda ≥ 0
where       f*: the conjugate of f(z) = -geo_mean(z), solved in conic form""",
    ),
}

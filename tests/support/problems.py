"""Small cvxpy problems that between them use every kind of atom, cone and attribute."""

import json

import cvxpy as cp
import numpy as np
import scipy.sparse as sp
from cvxpy.transforms import indicator

from tests.support.data import data_file

_rng = np.random.default_rng(0)
X, t = _rng.normal(size=(12, 4)), _rng.normal(size=12)
y = np.sign(t + X[:, 0])
a = np.array([1.5, -0.2, 0.4, -2.0])
S = np.array([[2.0, 1.5, 0.3], [1.5, -1.0, 0.2], [0.3, 0.2, 0.5]])
Q = X.T @ X

# Convex functions of a vector of four entries.
OF_VECTOR = {
    "norm1": cp.norm1,
    "norm2": lambda x: cp.norm2(x),
    "norm2 at its tip": lambda x: 9 * cp.norm2(x),
    "norm2 squared": lambda x: cp.norm2(x) ** 2,
    "norm_inf": lambda x: 3 * cp.norm_inf(x),
    "pnorm": lambda x: cp.pnorm(x, 3),
    "exact pnorm": lambda x: cp.pnorm(x, 1.7, approx=False),
    "concave pnorm": lambda x: -cp.pnorm(x, 0.5) / 9,
    "groups": lambda x: 4 * cp.sum(cp.norm(cp.reshape(x, (2, 2), order="F"), 2, axis=0)),
    "row norms": lambda x: cp.sum(cp.norm(cp.reshape(x, (2, 2), order="C"), 2, axis=1)) / 9,
    "row maxima": lambda x: 3 * cp.sum(cp.max(cp.reshape(x, (2, 2), order="F"), axis=1)),
    "softmax": lambda x: cp.sum(
        cp.log_sum_exp(X[:, :2] @ cp.reshape(x, (2, 2), order="F"), axis=1)
    ),
    "hinge": lambda x: cp.sum(cp.pos(1 - cp.multiply(y, X @ x))),
    "squared hinge": lambda x: cp.sum_squares(cp.pos(1 - cp.multiply(y, X @ x))),
    "sparse data": lambda x: cp.norm1(sp.csr_array(X) @ x - t),
    "huber": lambda x: cp.sum(cp.huber(X @ x - t, 0.3)),
    "logistic": lambda x: cp.sum(cp.logistic(X @ x)),
    "tv": lambda x: 2 * cp.tv(x),
    "sum_largest": lambda x: 3 * cp.sum_largest(x, 2),
    "dotsort": lambda x: cp.dotsort(x, [1, 2, 3]),
    "cummax": lambda x: cp.sum(cp.cummax(x)),
    "cumsum": lambda x: cp.norm1(cp.cumsum(x)),
    "quad_form of cumsum": lambda x: cp.quad_form(cp.cumsum(x), Q),
    "concave quad_form": lambda x: -cp.quad_form(x, -Q),
    "quad_over_lin": lambda x: cp.quad_over_lin(x[1:], x[0]),
    "matrix_frac": lambda x: cp.matrix_frac(x, Q),
    "fourth power": lambda x: cp.sum(x**4),
    "cube": lambda x: cp.sum(x**3),
    "power 1.5": lambda x: cp.sum(x**1.5),
    "sqrt": lambda x: -cp.sum(cp.sqrt(x)),
    "inv_pos": lambda x: cp.sum(cp.inv_pos(x)),
    "log": lambda x: -cp.sum(cp.log(x)),
    "log1p": lambda x: -cp.sum(cp.log1p(x)),
    "entr": lambda x: -cp.sum(cp.entr(x)),
    "entr at its edge": lambda x: -cp.sum(cp.entr(x)) / 9,
    "kl_div": lambda x: cp.sum(cp.kl_div(x, abs(a))),
    "rel_entr": lambda x: cp.sum(cp.rel_entr(x[:2], x[2:])),
    "xexp": lambda x: cp.sum(cp.xexp(cp.pos(x))),
    "geo_mean": lambda x: -cp.geo_mean(x),
    "exact geo_mean": lambda x: -cp.geo_mean(x, approx=False),
    "harmonic_mean": lambda x: -cp.harmonic_mean(x),
    "smooth under a kink": lambda x: 9 * cp.max(cp.square(x - 1)),
    "convolve": lambda x: cp.norm1(cp.convolve([1, -1], x)),
    "parameter": lambda x: cp.Parameter(nonneg=True, value=0.7) ** 2 * cp.norm1(x),
    "indicator": lambda x: indicator([x >= 0]),
    "support function": lambda x: cp.suppfunc(z := cp.Variable(4), [cp.norm2(z) <= 1])(x),
    "zero weight": lambda x: 0 * cp.norm1(x),
}
# Convex functions of a symmetric 3 × 3 matrix.
OF_MATRIX = {
    "nuclear norm": lambda M: 2 * cp.normNuc(M),
    "sigma_max": lambda M: 3 * cp.sigma_max(M),
    "lambda_max": lambda M: 6 * cp.lambda_max(M),
    "lambda_sum_largest": lambda M: cp.lambda_sum_largest(M, 2),
    "log_det": lambda M: -cp.log_det(M),
    "tr_inv": cp.tr_inv,
    "kron": lambda M: cp.norm1(cp.kron(np.ones((1, 2)), M)) + cp.trace(M),
}
# Each list has a constraint that keeps x from `a`.
CONSTRAINTS = {
    "box": lambda x: [x <= 1, x >= -1],
    "infinite limit": lambda x: [x <= [1, np.inf, np.inf, 1], x >= -np.inf],
    "equality": lambda x: [cp.sum(x) == 1, cp.Constant(0) == x[1]],
    "duplicates": lambda x: [x <= 1, x <= 1, cp.sum(x) == 1, cp.sum(x) == 1],
    "Zero and NonNeg": lambda x: [cp.Zero(x[0] - 1), cp.NonNeg(x)],
    "l1 ball": lambda x: [cp.norm1(x) <= 1],
    "l2 ball": lambda x: [cp.norm2(x) <= 1],
    "quadratic": lambda x: [cp.quad_form(x, Q) <= 1],
    "concave": lambda x: [cp.sum(cp.log(x)) >= 1],
    "SOC": lambda x: [cp.SOC(x[0], x[1:])],
    "SOCs": lambda x: [cp.SOC(x[:2], cp.vstack([x[1:], 2 * x[:3]]), axis=1)],
    "RSOC": lambda x: [cp.RSOC(x[0], x[1], x[2:])],
    "ExpCone": lambda x: [cp.ExpCone(x[0], x[1], x[2])],
    "ExpCones": lambda x: [cp.ExpCone(x[:2], np.ones(2), x[2:])],
    "PowCone3D": lambda x: [cp.PowCone3D(x[0], x[1], x[3], 0.3)],
    "PowConeND": lambda x: [cp.PowConeND(x[:3], x[3], np.array([0.2, 0.3, 0.5]))],
    "PSD": lambda x: [cp.bmat([[x[0], x[1]], [x[1], x[3]]]) >> 0],
    "constant": lambda x: [x <= 1, cp.Constant(1) <= 2],
}
ATTRIBUTES = {
    "nonneg": {"nonneg": True},
    "nonpos": {"nonpos": True},
    "bounds": {"bounds": [-0.5, np.full((3, 3), 1.0)]},
    "one bound": {"bounds": [-np.inf, 1]},
    "symmetric": {"symmetric": True},
    "PSD variable": {"PSD": True},
    "NSD variable": {"NSD": True},
    "diag": {"diag": True},
    "sparsity": {"sparsity": ([0, 1, 2], [1, 1, 0])},
}
NAMES = (*OF_VECTOR, *OF_MATRIX, *CONSTRAINTS, *ATTRIBUTES)


def named_problem(name, scale=1.0):
    """Return a fresh problem in one variable, with a unique optimum."""
    if name in OF_MATRIX:
        M = cp.Variable((3, 3), name="M", symmetric=True)
        return cp.Problem(cp.Minimize(scale * (cp.sum_squares(M - S) + OF_MATRIX[name](M))))
    if name in ATTRIBUTES:
        M = cp.Variable((3, 3), name="M", **ATTRIBUTES[name])
        return cp.Problem(cp.Minimize(scale * cp.sum_squares(M - S - np.tri(3) / 4)))
    x = cp.Variable(4, name="x")
    if name in OF_VECTOR:
        return cp.Problem(cp.Minimize(scale * (cp.sum_squares(x - a) + OF_VECTOR[name](x))))
    return cp.Problem(cp.Maximize(-scale * cp.sum_squares(x - a)), CONSTRAINTS[name](x))


def published_qps():
    """Return the Maros–Mészáros problems' names and published optimal values."""
    records = json.loads(data_file("qp/optimal.json").read_text())["problems"]
    return {name: record["optimal"] for name, record in records.items()}


def published_qp(name):
    """Return minimize ½xᵀPx + qᵀx + r subject to l ≤ Ax ≤ u."""
    with np.load(data_file(f"qp/{name}.npz")) as arrays:
        P, q, r, A, low, high = (arrays[key] for key in "PqrAlu")
    x, equal = cp.Variable(q.size, name="x"), low == high
    above, below = np.isfinite(low) & ~equal, np.isfinite(high) & ~equal
    rows = [
        (equal, lambda: A[equal] @ x == low[equal]),
        (above, lambda: A[above] @ x >= low[above]),
        (below, lambda: A[below] @ x <= high[below]),
    ]
    cost = cp.quad_form(x, cp.psd_wrap(P)) / 2 + q @ x + r.item()
    return cp.Problem(cp.Minimize(cost), [make() for used, make in rows if used.any()])


def _margin(X, y, w, b):
    return cp.multiply(y, X @ w + b)


def _nu_svm(case, w, b):
    rho, xi = cp.Variable(name="rho"), cp.Variable(len(case.X), name="xi")
    nu = min(np.mean(case.labels > 0), np.mean(case.labels < 0))
    margin = _margin(case.X, case.labels, w, b) >= rho - xi
    return cp.sum_squares(w) / 2 - nu * rho + cp.mean(xi), [margin, xi >= 0, rho >= 0]


def _slack_svm(case, w, b):
    xi = cp.Variable(len(case.X), name="xi", nonneg=True)
    cost = cp.sum_squares(w) / 2 + case.C * case.weights @ xi
    return cost, [_margin(case.X, case.labels, w, b) >= 1 - xi]


def _regression(loss):
    def model(case, w, b):
        fit = case.weights @ loss(case.X @ w + b - case.target)
        return cp.sum_squares(w) / 2 + case.C * fit, []

    return model


def _elastic_net(case, w, b):
    fit = case.weights @ cp.square(case.X @ w + b - case.target) / 2
    return fit + (cp.norm1(w) + cp.sum_squares(w)) / case.C, []


def _robust_svm(case, w, b):
    margin = _margin(case.X, case.labels, w, b) - case.X.std(axis=0).min() / 10 * cp.norm2(w)
    return cp.sum_squares(w) / 2 + case.C * case.weights @ cp.pos(1 - margin), []


def _logistic_in_a_ball(case, w, b):
    loss = case.weights @ cp.logistic(-_margin(case.X, case.labels, w, b))
    return loss + cp.sum_squares(w) / (2 * case.C), [cp.norm2(w) <= 1]


MODELS = {
    "nu-SVM": _nu_svm,
    "SVM": _slack_svm,
    "SVR": _regression(lambda r: cp.pos(cp.abs(r) - 0.1)),
    "Huber": _regression(cp.huber),
    "quantile": _regression(lambda r: cp.maximum(0.3 * r, -0.7 * r)),
    "elastic net": _elastic_net,
    "robust SVM": _robust_svm,
    "logistic in a ball": _logistic_in_a_ball,
}


def model_problem(name, case):
    """Return a model as a user would write it, on the raw data of one of `hard_cases`."""
    cost, constraints = MODELS[name](
        case, cp.Variable(case.X.shape[1], name="w"), cp.Variable(name="b")
    )
    return cp.Problem(cp.Minimize(cost), constraints)

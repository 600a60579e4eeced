"""Strong duality for each kind of atom, cone and attribute."""

import cvxpy as cp
import numpy as np
import pytest
from scipy import sparse

import convexml as cm
from tests.support.duals import assert_strong_duality

pytestmark = pytest.mark.filterwarnings("ignore:.*(DPP|backend):UserWarning")

x, v, t = cp.Variable(3, name="x"), cp.Variable(3, name="v"), cp.Variable(name="t")
M, N, T = (cp.Variable(shape) for shape in [(3, 2), (3, 3), (2, 3, 2)])
column, S = cp.Variable((3, 1)), cp.Variable((3, 3), symmetric=True)
scale, dummy = cp.Variable(nonneg=True), cp.Variable(3)
p = cp.Parameter(3, nonneg=True, value=[0.3, 0.5, 0.9])
Q = cp.Parameter((3, 3), PSD=True, value=np.eye(3) + 0.2)
eye, some = np.eye(3), np.array([0.0, 1.0, 2.0])
triangle = sparse.csr_array(np.tri(3))


def ramp(*shape):
    """Positive data with no symmetry to hide a wrong transposition."""
    return 0.3 + np.sqrt(np.arange(np.prod(shape))).reshape(shape) / 4


LINEAR = {
    "slice": x[::-1],
    "repeated index": x[[0, 0, 2]],
    "mask": M[np.eye(3, 2) > 0],
    "entries": x[0] + 2 * x[2] + cp.sum(x),
    "permutation": cp.transpose(T, (1, 2, 0)),
    "sum of axes": cp.sum(T, axis=(0, 2)),
    "broadcast": M.T + x + t,
    "column and row": column + column.T,
    "broadcast factor": cp.multiply(ramp(3, 2), column) / ramp(2),
    "sparse": triangle @ N @ triangle + cp.multiply(triangle, N),
    "vector and matrix": p @ M + (M @ ramp(2))[:2] + x @ ramp(3, 2),
    "batched product": ramp(2, 2, 3) @ T,
    "kron": cp.kron(ramp(2, 2), M),
    "convolve": cp.convolve(p, x),
    "cumsum": cp.cumsum(M, axis=1),
    "diff": cp.diff(M, 2),
    "diag": cp.diag(x[:2], -1) + cp.diag(cp.diag(N)) + cp.trace(N),
    "upper_tri": cp.sum(ramp(1, 3) @ cp.upper_tri(N)),
    "hstack": cp.hstack([t, x, 1]),
    "vstack": cp.vstack([N, x, ramp(3)]),
    "concatenate": cp.concatenate([M, x], axis=None),
    "reshape": cp.reshape(M, (2, 3), order="C"),
    "symmetric": S @ ramp(3, 3),
    "NSD": cp.Variable((3, 3), NSD=True),
    "bounds": cp.Variable(3, bounds=[np.array([0.8, -np.inf, 0]), 0.9]),
}
TABLE = {
    "square": cp.square(M),
    "sum_squares": cp.sum_squares(M, axis=0),
    "squared norm": cp.norm(x) ** 2,
    "squared hinge": cp.square(cp.pos(x - 0.2)),
    "definite": cp.quad_form(x, eye + 0.3),
    "singular": cp.quad_form(x, np.ones((3, 3))),
    "concave form": -cp.quad_form(column, -eye),
    "parametric form": cp.quad_form(x, Q),
    "abs": cp.abs(M),
    "norm1": cp.norm(M, 1, axis=1),
    "norm2": cp.norm(M, 2, axis=0),
    "norm3": cp.norm(x, 3),
    "norm_inf": cp.norm_inf(x),
    "Frobenius": cp.norm(M, "fro"),
    "normNuc": cp.normNuc(M),
    "sigma_max": cp.sigma_max(M),
    "maximum of two": cp.maximum(0.3 * x, -0.7 * x + v),
    "pinball": cp.maximum(-0.7 * M, 0.3 * M),
    "maximum of three": cp.maximum(M, column, 0.2),
    "minimum": -cp.minimum(x, v, 0.4),
    "max": cp.max(M, axis=1, keepdims=True),
    "min": -cp.min(M),
    "sum_largest": cp.sum_largest(M, 2),
    "lambda_max": cp.lambda_max(S),
    "huber": cp.huber(M, 0.1),
    "logistic": cp.logistic(M),
    "exp": cp.exp(x),
    "log_sum_exp": cp.log_sum_exp(M, axis=0),
    "entr": -cp.entr(x),
    "log": -cp.log1p(x),
    "kl_div": cp.kl_div(x, p),
    "nested": cp.exp(cp.square(cp.pos(x))),
    "zero weights": some @ (cp.square(x) + cp.logistic(v) + cp.abs(x)),
}
TABLE_AT_FIXED_WEIGHT = {"sqrt": -cp.sqrt(x), "inv_pos": cp.inv_pos(x), "log_det": -cp.log_det(S)}
CONIC = {
    "geo_mean": -cp.geo_mean(cp.sqrt(x)),
    "cube": cp.power(x, 3),
    "power cone": cp.power(x, 1.5, approx=False),
    "quad_over_lin": cp.quad_over_lin(x, t),
    "rel_entr": cp.rel_entr(x, v),
    "matrix_frac": cp.matrix_frac(x, S + eye),
    "lambda_sum_largest": cp.lambda_sum_largest(S, 2),
    "perspective": cp.perspective(cp.sum_squares(x), scale),
    "suppfunc": cp.suppfunc(dummy, [cp.norm(dummy) <= 1])(x),
}
CONSTRAINTS = {
    "SOC": cp.SOC(x - 1, M, axis=1),
    "RSOC": cp.RSOC(t, v[0], x),
    "ExpCone": cp.ExpCone(x, v, M[:, 0]),
    "PowCone3D": cp.PowCone3D(x, v, 3 * M[:, 0], 0.3),
    "PowConeND": cp.PowConeND(x, 3 * t, np.array([0.2, 0.3, 0.5])),
    "PSD": N >> eye,
    "NonNeg": cp.NonNeg(x - 1),
    "constant on the left": cp.Constant(1) == t,
    "some bounds infinite": x <= np.array([0, np.inf, 0]),
    "all bounds infinite": x <= np.inf,
}


def pull(part):
    """A strongly convex cost in every variable, which makes the optimum unique."""
    return sum(cp.sum_squares(z - ramp(*z.shape) if z.shape else z - 1) for z in part.variables())


def weighted(term):
    return cp.sum(cp.multiply(ramp(*term.shape), term)) if term.shape else term


@pytest.mark.parametrize("name", LINEAR)
def test_adjoints(name):
    term = LINEAR[name]
    assert_strong_duality(cp.Problem(cp.Minimize(weighted(cp.abs(term - 0.1)) + pull(term))))


@pytest.mark.parametrize("name", [*TABLE, *TABLE_AT_FIXED_WEIGHT, *CONIC])
def test_an_atom_in_the_objective_and_in_a_constraint(name):
    term = (TABLE | TABLE_AT_FIXED_WEIGHT | CONIC)[name]
    primal = cp.Problem(cp.Minimize(weighted(term) + pull(term)))
    dual = cm.dualize(primal)
    assert bool(dual.conic) == (name in CONIC) == ("conic form" in str(dual))
    assert len(str(dual).splitlines()) <= 8
    assert_strong_duality(primal, dual)
    assert_strong_duality(cp.Problem(cp.Maximize(-pull(term)), [term <= term.value + 0.02]))


@pytest.mark.parametrize("name", CONSTRAINTS)
def test_cones(name):
    constraint = CONSTRAINTS[name]
    assert_strong_duality(cp.Problem(cp.Minimize(pull(constraint)), [constraint]))


def test_a_weight_of_zero_keeps_the_domain_of_its_atom():
    dual = cm.dualize(cp.Problem(cp.Maximize(some @ cp.log(x)), [cp.sum(x) == 3]))
    assert dual.problem.solve() == pytest.approx(2 * np.log(2), abs=1e-6)
    assert dual.recover()["x"] == pytest.approx(some, abs=1e-4)


def test_an_indicator_is_its_constraints():
    dual = cm.dualize(cp.Problem(cp.Minimize(t + cp.transforms.indicator([t >= 2]))))
    assert dual.problem.solve() == pytest.approx(2)


def test_a_partial_minimization_brings_its_own_variables():
    inner = cp.Problem(cp.Minimize(cp.norm1(dummy - x)), [dummy >= 2])
    distance = cp.transforms.partial_optimize.partial_optimize(inner, opt_vars=[dummy])
    dual = cm.dualize(cp.Problem(cp.Minimize(cp.sum_squares(x)), [distance <= 3]))
    assert dual.problem.solve(cp.CLARABEL) == pytest.approx(3)
    assert dual.recover()["x"] == pytest.approx(1, abs=1e-4)

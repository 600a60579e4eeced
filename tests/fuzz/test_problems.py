"""Fuzzes `solve`, `check_kkt` and `dualize` on problems whose answer is known."""

from dataclasses import dataclass
from functools import cached_property

import cvxpy as cp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import convexml as cm
from tests.support.dcp import random_problem
from tests.support.referee import IS_EXTENDED, LONG, TOL, in_silence

pytestmark = pytest.mark.skipif(not IS_EXTENDED, reason="long double is only float64 here")

# A cost, its constraints and its infimum, at the edge of what duality covers.
EDGES = [
    lambda x: (x[0], [cp.square(x[0]) <= 0], 0),
    lambda x: (cp.exp(x[0]), [], 0),
    lambda x: (cp.inv_pos(x[0]) + 1, [], 1),
    lambda x: (-cp.log(x[0]), [], -np.inf),
    lambda x: (-cp.sqrt(x[0]), [], -np.inf),
    lambda x: (x[0], [cp.square(x[0]) <= x[1]], -np.inf),
    lambda x: (x[0], [cp.exp(x[0]) <= 0 * x[1] - 1], np.inf),
    lambda x: (cp.sum(x), [cp.norm(x) <= 1, cp.norm(x - 3) <= 1], np.inf),
    lambda x: (x[1] + 1, [cp.norm(x - [1, 0]) <= 1, x[0] <= 0], 1),
    lambda x: (cp.Constant(3.0), [x >= 1], 3),
    lambda x: (cp.Constant(3.0), [], 3),
    lambda x: (0 * x[0], [x <= np.inf], 0),
    lambda x: (cp.norm(x), [x >= 0, x <= 0], 0),
    lambda x: (-cp.sum(cp.entr(x)), [cp.sum(x) == 1, x[0] == 0], 0),
    lambda x: (cp.sum(cp.logistic(x)) + 2, [], 2),
]


@dataclass(frozen=True)
class Posed:
    """`scale` multiplies the cost; rows and variables have units up to 10^±`spread`."""

    kind: str
    seed: int
    scale: float = 1.0
    spread: int = 0

    @cached_property
    def planted(self):
        """Whole numbers for ½‖Fx‖² + q·x under Ax ≤ h, with repeated rows, ties and low rank."""
        rng = np.random.default_rng(self.seed)
        n, m, rank = rng.integers([1, 1, 0], [7, 9, 5])
        A, F, x = (rng.integers(-3, 4, shape) for shape in ((m, n), (rank, n), n))
        A, slack = A[rng.integers(m, size=m)], rng.integers(2, size=m)
        h = A @ x + slack
        q = -F.T @ F @ x - (rng.integers(3, size=m) * (slack == 0)) @ A
        value = (F @ x) @ (F @ x) / 2 + q @ x
        if self.kind == "infeasible":
            A, h, value = np.r_[A, [-A.sum(axis=0)]], np.r_[h, -h.sum() - 1], np.inf
        if self.kind == "unbounded":
            A[:, 0], F[:, 0], q[0], value = -abs(A[:, 0]), 0, -1, -np.inf
            h = A @ x + slack
        rows, units = (
            2.0 ** rng.integers(-3 * self.spread, 3 * self.spread + 1, k) for k in A.shape
        )
        return F * units, q * units, rows[:, None] * A * units, rows * h, value

    def problem(self):
        """Return the problem and its optimal value."""
        if self.kind == "nested":
            value = random_problem(self.seed).solve(cp.CLARABEL)
            return random_problem(self.seed, self.scale), value * self.scale
        if self.kind == "edge":
            cost, constraints, value = EDGES[self.seed % len(EDGES)](cp.Variable(2, name="x"))
        else:
            F, q, A, h, value = self.planted
            x = cp.Variable(q.size, name="x")
            cost = q @ x + (cp.sum_squares(F @ x) / 2 if F.size else 0)
            constraints = [(A @ x <= h).set_label("rows")]
        return cp.Problem(cp.Minimize(self.scale * cost), constraints), value * self.scale

    @property
    def is_ordinary(self):
        return self.kind != "edge" and 1e-6 <= self.scale <= 1e6 and self.spread <= 2


POSED = st.builds(
    Posed,
    st.sampled_from(["optimum", "nested", "infeasible", "unbounded", "edge"]),
    st.integers(0, 9999),
    st.sampled_from([1.0, 1.0, 1e-6, 1e6, 1e-30, 1e30, 1e-150, 1e150, 1e-300, 1e300]),
    st.sampled_from([0, 0, 2, 8, 50]),
)


def solved(problem):
    """Return the certificate, or the error."""
    with in_silence() as warned:
        try:
            certificate = cm.solve(problem)
        except cm.ConvexMLError as error:
            assert all(variable.value is None for variable in problem.variables())
            return error
    assert bool(warned) != certificate.optimal
    return certificate


def is_near(found, value, scale):
    return abs(found - value) <= 10 * TOL["kkt"] * max(abs(value), scale) < np.inf


def check_error(posed, error, value):
    if isinstance(error, cm.InfeasibleError):
        assert value == np.inf, "called infeasible"
        if posed.kind != "edge":
            (_, _, A, h, _), y = posed.planted, error.multipliers["rows"].astype(LONG)
            assert y.min() >= 0 > y @ h, "no Farkas proof"
            assert (abs(y @ A) <= 1e-6 * y @ abs(A)).all(), "no Farkas proof"
    elif isinstance(error, cm.UnboundedError):
        assert value == -np.inf, "called unbounded"
        if posed.kind != "edge":
            (_, q, A, _, _), d = posed.planted, error.direction["x"].astype(LONG)
            assert q @ d < 0, "no descent"
            assert (A @ d <= 1e-6 * abs(A) @ abs(d)).all(), "the ray leaves"


def outcome(posed):
    problem, value = posed.problem()
    try:
        with in_silence():
            dual = cm.dualize(problem)
            assert str(dual)
    except cm.ConvexMLError:
        if posed.scale < 1e150:  # only an overflow may be refused
            raise
        return "refused"
    result = solved(problem)
    if isinstance(result, Exception):
        check_error(posed, result, value)
        verdict = "uncertified" if type(result) is cm.ConvexMLError else "no optimum"
    else:
        verdict = "certified" if result.optimal else "uncertified"
    assert verdict != "uncertified" or not posed.is_ordinary, "uncertified"
    if verdict != "certified":
        return verdict
    assert is_near(result.primal, value, posed.scale), f"certified {result.primal}, not {value}"
    bound = solved(dual.problem)
    if not isinstance(bound, Exception) and bound.optimal:
        assert is_near(bound.primal, value, posed.scale), f"dual {bound.primal}, not {value}"
    with in_silence():
        assert cm.check_kkt(problem).optimal, "check_kkt disagrees"
        for variable in problem.variables():
            variable.save_value(variable.value * 1.3 + 0.2)
        moved = cm.check_kkt(problem)
    assert not moved.optimal or is_near(moved.primal, value, posed.scale), "a wrong point passes"
    return verdict


@given(POSED)
def test_a_problem_is_solved_or_refuted_or_left_uncertified(posed):
    outcome(posed)

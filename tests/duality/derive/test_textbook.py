"""Derived duals against those that a textbook derives by hand."""

import cvxpy as cp
import numpy as np
import pytest

import convexml as cm
from tests.support import textbook as book
from tests.support.duals import assert_strong_duality
from tests.support.textbook import TEXTBOOK

X, y, t, s = (data.value for data in (book.X, book.y, book.t, book.s))
C, lam, nu = 2.0, 0.7, 0.5


def weights(alpha):
    return X.T @ cp.multiply(y, alpha)


def soft_margin(a):
    return cp.sum(a) - cp.sum_squares(weights(a)) / 2, [y @ a == 0, a >= 0, a <= C]


BY_HAND = {
    "hard margin": lambda a: (cp.sum(a) - cp.sum_squares(weights(a)) / 2, [y @ a == 0, a >= 0]),
    "soft margin": soft_margin,
    "soft margin, nonneg": soft_margin,
    "soft margin, pos": soft_margin,
    "ridge": lambda u: (
        t @ u - cp.sum_squares(u) / 2 - cp.sum_squares(X.T @ u) / (2 * lam),
        [cp.sum(u) == 0],
    ),
    "lasso": lambda u: (
        t @ u - cp.sum_squares(u) / 2,
        [cp.sum(u) == 0, cp.norm_inf(X.T @ u) <= lam],
    ),
    "logistic": lambda a: (
        -cp.sum(cp.rel_entr(a, s) + cp.rel_entr(s - a, s)) - cp.sum_squares(weights(a)) / (2 * lam),
        [y @ a == 0],
    ),
    "nu-SVM": lambda a: (
        -cp.sum_squares(weights(a)) / 2,
        [y @ a == 0, a >= 0, a <= 1 / book.m, cp.sum(a) >= nu],
    ),
}


@pytest.mark.parametrize("name", TEXTBOOK)
def test_the_dual_reads_as_in_a_textbook(name):
    primal, text = TEXTBOOK[name]
    dual = cm.dualize(primal)
    assert str(dual) == str(cm.show(dual.problem)) == text.strip("\n")


@pytest.mark.parametrize("name", TEXTBOOK)
def test_the_dual_meets_the_primal_and_recovers_it(name):
    assert_strong_duality(TEXTBOOK[name][0])


@pytest.mark.parametrize("name", BY_HAND)
def test_the_dual_is_the_one_derived_by_hand(name):
    derived = cm.dualize(TEXTBOOK[name][0]).problem
    (variable,) = derived.variables()
    assert variable.shape == (book.m,)
    own = cp.Variable(book.m)
    objective, constraints = BY_HAND[name](own)
    optimum = cp.Problem(cp.Maximize(objective), constraints).solve(cp.CLARABEL)
    assert derived.solve() == pytest.approx(optimum, rel=1e-4)  # OSQP's default accuracy
    assert variable.value == pytest.approx(own.value, abs=1e-3)
    own.value = variable.value = np.linspace(0.1, 0.4, book.m)  # the same function elsewhere too
    assert derived.objective.value == pytest.approx(objective.value)


def test_the_judge_rejects_the_dual_of_another_problem():
    with pytest.raises(AssertionError):
        assert_strong_duality(TEXTBOOK["ridge"][0], cm.dualize(TEXTBOOK["lasso"][0]))


def test_the_steps_of_the_soft_margin():
    dual = cm.dualize(TEXTBOOK["soft margin"][0])
    lagrangian = "L = 1/2 ‖w‖² + C sum(xi) + alphaᵀ(1 - xi - y ∘ (X w + b)) - muᵀxi"
    assert str(dual.lagrangian) == lagrangian
    assert str(dual.derivation).splitlines() == [
        f"Lagrangian    {lagrangian}",
        "stationarity  w = Xᵀ(y ∘ alpha)    (w)",
        "              alpha + mu = C       (xi)",
        "              yᵀalpha = 0          (b)",
        "eliminate     mu = C - alpha",
        "maximize      sum(alpha) - 1/2 ‖Xᵀ(y ∘ alpha)‖²",
        "subject to    yᵀalpha = 0",
        "              0 ≤ alpha ≤ C",
    ]
    assert str(dual.conditions).splitlines()[3:] == [
        "primal feasibility  y ∘ (X w + b) ≥ 1 - xi    (alpha)",
        "                    xi ≥ 0                    (mu)",
        "dual feasibility    alpha ≥ 0",
        "                    mu ≥ 0",
        "complementarity     alpha ∘ (1 - xi - y ∘ (X w + b)) = 0",
        "                    mu ∘ xi = 0",
    ]


def test_the_steps_of_the_lasso_name_its_subgradient_and_conjugate():
    dual = cm.dualize(TEXTBOOK["lasso"][0])
    assert str(dual.conditions).splitlines() == [
        "stationarity  v = Xᵀu       (w)",
        "              sum(u) = 0    (b)",
        "with          u = t - X w - b",
        "              v ∈ lambda ∂‖w‖₁",
    ]
    assert "lambda ‖w‖₁ = max over v of vᵀw, for ‖v‖∞ ≤ lambda" in str(dual.derivation)


def test_entries_used_apart_get_an_equation_each():
    x = cp.Variable(2, name="x")
    dual = cm.dualize(book.minimize(x[0] ** 2 + 2 * x[1] ** 2, nu=cp.sum(x) == 0))
    assert str(dual.conditions).splitlines()[:2] == [
        "stationarity        nu + 2 x[0] = 0    (x[0])",
        "                    nu + 4 x[1] = 0    (x[1])",
    ]


@pytest.mark.parametrize("name", ["soft margin", "portfolio", "LP", "constrained weighted ridge"])
def test_multipliers_are_cvxpy_s(name):
    primal = TEXTBOOK[name][0]
    dual = cm.dualize(primal)
    cm.solve(primal)
    cm.solve(dual.problem)
    for constraint, multiplier in zip(primal.constraints, dual.multipliers.values(), strict=True):
        assert multiplier.value == pytest.approx(constraint.dual_value, abs=1e-8)


def test_only_a_conic_fallback_says_so():
    flagged = {name: cm.dualize(primal).conic for name, (primal, _) in TEXTBOOK.items()}
    assert {name: atoms for name, atoms in flagged.items() if atoms} == {
        "geometric mean": ("geo_mean",)
    }

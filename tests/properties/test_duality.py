"""Weak duality at arbitrary points; strong duality and the KKT conditions at the optimum."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from sklearn.base import clone

import convexml as cm
from convexml.risk import Solution, grade
from convexml.risk.bounds import ROUNDING
from tests.support.proofs import PROBLEMS, Fit, assert_same_optimum, for_each

SEEDS, SIZES = st.integers(0, 2**32), st.sampled_from([1, 1e-2, 1e-5])


@for_each(PROBLEMS)
@given(st.data(), SEEDS, SIZES)
def test_no_multipliers_give_a_bound_above_the_optimum(problems, data, seed, size):
    """The certificate gets the optimal multipliers, disturbed a little or a great deal."""
    model, rows = data.draw(problems)
    best, random = Fit(model, rows), np.random.default_rng(seed)
    (risk,) = model._risks(clone(model)._sample(*rows), [])
    if risk.loss.curvature is None:
        u = best.y * best.model.alpha_[best.kept]
    else:
        u = -best.c * risk.loss.slope(best.f, best.y)
    u = u + size * abs(u).max() * random.normal(size=u.size)
    certificate = grade(risk, Solution(np.zeros(risk.design.width), 0.0, u), 1e-6)
    assert certificate.dual <= best.objective + best.overshoot(u, 0)


@for_each(["svm", "hard_margin"])
@given(st.data(), SEEDS, SIZES)
def test_the_written_dual_is_the_textbooks_and_stays_below_the_primal(problems, data, seed, size):
    model, rows = data.draw(problems)
    best, random = Fit(model, rows), np.random.default_rng(seed)
    alpha = best.model.alpha_[best.kept]
    alpha = alpha + size * alpha.max() * random.normal(size=alpha.size)
    alpha = np.clip(alpha, 0, np.inf if best.is_hard else best.c)
    if model.fit_intercept:
        totals = [alpha[best.y == sign].sum() for sign in (-1, 1)]
        alpha *= min(totals) / np.where(best.y > 0, totals[1] or 1, totals[0] or 1)
    X = best.X - model.fit_intercept * best.X[0]
    dual = model.dual(X, best.y, best.s)
    dual.var_dict["alpha"].value = alpha
    w, terms = (best.y * alpha) @ X, alpha @ abs(X)
    rounding = ROUNDING * (alpha.sum() + terms @ (abs(w) + abs(best.w) + ROUNDING * terms))
    assert max(np.max(each.violation()) for each in dual.constraints) <= ROUNDING * alpha.sum()
    assert abs(dual.objective.value - (alpha.sum() - w @ w / 2)) <= rounding
    assert dual.objective.value <= best.objective + best.rounding + rounding


@for_each(["svm", "hard_margin"])
@given(st.data())
def test_the_kkt_conditions_hold_at_the_optimum(problems, data):
    """For feasible α, the gap is ½‖w − Σαᵢyᵢxᵢ‖² + Σαᵢ(yᵢfᵢ − 1 + ξᵢ) + Σμᵢξᵢ: it bounds each."""
    model, rows = data.draw(problems)
    fit = Fit(model, rows)
    alpha, xi = fit.model.alpha_[fit.kept], fit.model.slack_[fit.kept]
    assert alpha.min() >= 0
    assert fit.is_hard or (alpha <= fit.c).all()
    imbalance = abs(alpha @ fit.y) * model.fit_intercept
    assert imbalance <= model.tol * alpha.sum()
    assert alpha @ np.maximum(fit.y * fit.f - 1 - fit.blur, 0) <= fit.excess
    assert fit.is_hard or (fit.c - alpha) @ xi <= fit.excess
    X = fit.X - model.fit_intercept * fit.X[0]
    blur = (ROUNDING * alpha.sum() + imbalance) * abs(X).max(axis=0)
    assert np.linalg.norm(fit.w - (alpha * fit.y) @ X) <= fit.radius + np.linalg.norm(blur)


@for_each(["svm", "kernel_svm", "hard_margin"])
@given(st.data())
def test_the_primal_and_dual_forms_have_one_optimum(problems, data):
    model, rows = data.draw(problems)
    if isinstance(model, cm.SVM):
        model.set_params(loss="hinge")
    assert_same_optimum(Fit(model, rows, form="primal"), Fit(model, rows, form="dual"))


@for_each([name for name in PROBLEMS if name != "kernel_svm"])
@given(st.data())
def test_the_declared_program_has_the_objective_that_was_certified(problems, data):
    """Refinement would hide a fault in a program, so the program is evaluated at the fit."""
    model, rows = data.draw(problems)
    fit = Fit(model, rows._replace(X=rows.X - rows.X[0] * model.fit_intercept))
    primal = model.primal(fit.X, fit.y, fit.s)
    slack = np.maximum(1 - fit.y * fit.f, 0)
    values = {"w": fit.w, "b": np.ravel(fit.model.intercept_)[0], "xi": slack}
    for name, variable in primal.var_dict.items():
        variable.value = values[name]
    assert abs(primal.objective.value - fit.objective) <= fit.rounding

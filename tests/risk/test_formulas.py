"""Losses, penalties and doubled arithmetic, against their definitions."""

from fractions import Fraction

import numpy as np
import pytest

from convexml.risk import (
    EXPONENTIAL,
    HINGE,
    L1,
    L2,
    LOGISTIC,
    SQUARED,
    Features,
    Risk,
    Solution,
    doubled,
    grade,
)
from convexml.risk.offsets import offsets, shifted
from convexml.risk.penalties import soft_threshold

F = np.tile(np.linspace(-6, 6, 40), 2)
Y = np.repeat([-1.0, 1.0], 40)


@pytest.mark.parametrize("loss", [SQUARED, LOGISTIC, EXPONENTIAL, HINGE], ids=lambda x: x.name)
def test_derivatives_and_conjugate(loss):
    def difference(function):
        return (function(F + 1e-6, Y) - function(F - 1e-6, Y)) / 2e-6

    a = -loss.slope(F, Y)
    assert -a == pytest.approx(difference(loss.value), rel=1e-6, abs=1e-8)
    if loss.curvature is not None:
        assert loss.curvature(F, Y) == pytest.approx(difference(loss.slope), rel=1e-6)
    assert loss.value(F, Y) + a * F == pytest.approx(loss.dual(a, Y))
    assert (loss.value(F[::-1], Y) + a * F[::-1] >= loss.dual(a, Y) - 1e-12).all()


@pytest.mark.parametrize(("penalty", "w"), [(L1(0.7), soft_threshold(F, 1.4)), (L2(0.7), F / 2.4)])
def test_a_proximal_point_meets_fenchels_equality(penalty, w):
    r = (F - w) / 2
    assert penalty.subgradient(w, r) == pytest.approx(r)
    assert penalty.value(w) + penalty.conjugate(r) == pytest.approx(r @ w)


def test_a_doubled_dot_keeps_what_cancels():
    a, x = np.random.default_rng(0).normal(size=(2, 50))
    a[-1] = -(a[:-1] @ x[:-1]) / x[-1]
    exact = sum(Fraction(p) * Fraction(q) for p, q in zip(a, x, strict=True))
    assert abs(sum(map(Fraction, doubled.dot(a, x, 0 * x))) - exact) < 1e-26 < abs(exact)


def test_offsets_are_removed_exactly():
    X = np.random.default_rng(0).normal(size=(99, 2)) + np.array([1e9, 3])
    shift = offsets(X)
    assert (shift != 0).tolist() == [True, False]
    assert np.array_equal(shifted(X, shift) + shift, X)


def test_a_fault_is_found_in_any_run_of_rows():
    y = np.resize([1.0, -1.0], 25_000)
    u = np.zeros(y.size)
    u[23_456] = -0.5
    risk = Risk(Features(2 * y[:, None], np.ones(y.size), True), y, HINGE, L2(1.0))
    certificate = grade(risk, Solution(np.array([0.5]), 0.0, u), 1e-6)
    assert not certificate.optimal
    assert certificate.by_constraint["alpha"].dual_feasibility == 1
    assert certificate.by_constraint["alpha"].worst == (23_456,)

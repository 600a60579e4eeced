"""Kernels are semidefinite, derivatives are derivatives, and conjugates are conjugates."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from convexml.risk import EXPONENTIAL, HINGE, L1, L2, LOGISTIC, SQUARED
from convexml.risk.bounds import ROUNDING
from convexml.testing import kernels, regression_data
from tests.support.proofs import LOSSES, STRENGTHS

SCORES, SIGNS = st.floats(-30, 30), st.sampled_from([-1.0, 1.0])
VECTORS = st.lists(st.integers(-2000, 2000), min_size=3, max_size=3).map(
    lambda v: np.divide(v, 100)
)
each_loss = pytest.mark.parametrize(
    "loss", [SQUARED, LOGISTIC, EXPONENTIAL, HINGE], ids=lambda loss: loss.name
)


@given(kernels(), regression_data(scaled=True))
def test_composed_kernels_are_positive_semidefinite(kernel, data):
    """An entry's rounding is relative to √(KᵢᵢKⱼⱼ), and that matrix has the norm trace K."""
    K = kernel(data.X)
    rounding = ROUNDING * np.trace(K)
    assert abs(K - K.T).max() <= rounding
    assert np.linalg.eigvalsh(K)[0] >= -rounding


@each_loss
@given(SCORES, SIGNS, st.sampled_from([1, 2.0**-6, 2.0**-14]))
def test_derivatives_match_finite_differences(loss, f, y, h):
    """By the mean value theorem, a difference quotient lies within the range of the derivative."""
    points = np.clip([-np.inf, 0, np.inf], f - h, f + h)  # a curvature peaks at an end or at 0
    assert loss.value(f, y) == pytest.approx(LOSSES[loss.name](f, y), rel=ROUNDING, abs=0)
    for function, derivative in (loss.value, loss.slope), (loss.slope, loss.curvature):
        if derivative is not None:
            values, rates = function(points, y), derivative(points, y)
            quotient = (values[2] - values[0]) / (points[2] - points[0])
            rounding = ROUNDING * (abs(values).max() + abs(rates).max()) / h
            assert rates.min() - rounding <= quotient <= rates.max() + rounding
    assert loss.curvature is None or loss.curvature(f, y) <= loss.max_curvature * (1 + ROUNDING)


@each_loss
@given(SCORES, SCORES, SIGNS)
def test_each_loss_meets_its_conjugate(loss, f, other, y):
    """Fenchel and Young: ℓ(g) + ag ≥ −ℓ*(−a) for every g, with equality where a = −ℓ′(g)."""
    a = -loss.slope(f, y)
    values, products = loss.value(np.array([f, other]), y), a * np.array([f, other])
    surplus = values + products - loss.dual(a, y)
    rounding = ROUNDING * (values + abs(products) + abs(a))
    assert abs(surplus[0]) <= rounding[0]
    assert surplus[1] >= -rounding.sum()


@pytest.mark.parametrize("kind", [L1, L2])
@given(STRENGTHS, VECTORS, VECTORS)
def test_each_penalty_meets_its_conjugate(kind, lam, w, r):
    penalty = kind(lam)
    inside, touching = penalty.reach(r) * r, penalty.subgradient(w, r)
    rounding = ROUNDING * penalty.value(w)
    assert penalty.value(w) + penalty.conjugate(inside) >= w @ inside - rounding
    assert abs(penalty.value(w) + penalty.conjugate(touching) - w @ touching) <= rounding

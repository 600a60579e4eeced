import numpy as np
import pytest
from numpy.testing import assert_allclose

import convexml as cm

FUNCTIONS = {
    "smooth": (lambda t: np.sin(t).sum(), np.cos, [[0.3, -1.0], [2.0, 0.0]]),
    "tiny values": (lambda t: 1e-200 * (t @ t), lambda t: 2e-200 * t, [1.0, 2.0]),
    "large argument": (lambda t: t @ t, lambda t: 2 * t, [1e14, -3e14]),
    "large constant": (lambda t: 1e4 + t @ t, lambda t: 2 * t, [1.0, 2.0]),
    "sharp": (lambda t: np.tanh(1e6 * t).sum(), lambda t: 1e6 / np.cosh(1e6 * t) ** 2, [1e-6]),
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_passes_the_true_gradient_and_rejects_one_slightly_wrong(name):
    f, gradient, theta = FUNCTIONS[name]
    check = cm.check_gradient(f, gradient, theta)
    assert check
    assert float(check) < 1e-6
    assert_allclose(check.numerical, gradient(np.array(theta)), rtol=1e-6)
    assert not cm.check_gradient(f, lambda t: 1.0001 * gradient(t), theta)


def test_a_stationary_point_passes_only_with_a_zero_gradient():
    def f(t):
        return (np.exp(t) - t).sum()

    assert cm.check_gradient(f, [0.0], [0.0])
    assert not cm.check_gradient(f, [1e-6], [0.0])


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_a_gradient_that_is_not_finite_fails(value):
    check = cm.check_gradient(np.sum, [1.0, value], [1.0, 2.0])
    assert not check
    assert "FAILED" in check._repr_html_()


@pytest.mark.parametrize(
    ("f", "gradient", "theta", "message"),
    [
        (np.sum, [1.0], [1.0, 2.0], "shape"),
        (np.sum, [1.0], [np.nan], "finite numbers"),
        (lambda t: np.nan, [1.0], [1.0], "f is NaN"),
    ],
)
def test_bad_input_is_refused(f, gradient, theta, message):
    with pytest.raises(ValueError, match=message):
        cm.check_gradient(f, gradient, theta)

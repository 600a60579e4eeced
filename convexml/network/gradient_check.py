"""The gradient check: a claimed gradient against central differences."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.linalg import norm

from convexml.arrays import EPS, Array
from convexml.pickling import PickledByPublicName
from convexml.tables import PrintsAsTables, Table

ROUNDING_UNITS = 8
"""How many units in its last place a value of f is taken to be wrong by."""

MAX_SHRINKINGS = 12
"""Enough to follow a function that bends 10⁷ times faster than ε expects."""

_ROWS_SHOWN = 5


@dataclass(frozen=True, repr=False, eq=False)
class GradientCheck(PrintsAsTables, PickledByPublicName):
    """The result of `check_gradient`. It is true if the check passed; `float` gives `difference`.

    Attributes
    ----------
    analytic, numerical : arrays shaped like θ
        The claimed gradient, and the central differences.
    difference : float
        ‖analytic − numerical‖ / (‖analytic‖ + ‖numerical‖): 0 if they agree, and at most 1.
    passed : bool
        Whether `difference` ≤ tol, once the differences' own error is allowed for.
    """

    _public_module = "convexml.network"

    analytic: Array
    numerical: Array
    difference: float
    passed: bool

    def __bool__(self) -> bool:
        return self.passed

    def __float__(self) -> float:
        return self.difference

    def _tables(self) -> Sequence[Table]:
        analytic, numerical = self.analytic.ravel(), self.numerical.ravel()
        worst = np.argsort(np.abs(analytic - numerical))[::-1][:_ROWS_SHOWN]
        rows = [(str(i), f"{analytic[i]:.8g}", f"{numerical[i]:.8g}") for i in sorted(worst)]
        title = f"Gradient check {'passed' if self.passed else 'FAILED'}"
        note = f"Relative difference {self.difference:.1e}; shown are the entries that differ most."
        return [Table(rows, ("entry", "analytic", "numerical"), title, [note])]


def check_gradient(
    f: Callable[[Array], float],
    gradient: Any,
    theta: Any,
    *,
    epsilon: float = 1e-4,
    tol: float = 1e-6,
) -> GradientCheck:
    """Compare a gradient with the central differences (f(θ + εeᵢ) − f(θ − εeᵢ))/2ε.

    Parameters
    ----------
    f : function
        Maps an array shaped like θ to a number.
    gradient : function or array
        The claimed gradient of f, or its value at θ.
    theta : array
        Where to check. It is not changed.
    epsilon : float, default 1e-4
        The first step, or ε|θᵢ| where |θᵢ| > 1. It shrinks until two steps in a row agree, so
        that a sharply curved f is judged fairly.
    tol : float, default 1e-6
        The largest relative difference that passes.

    Examples
    --------
    >>> check_gradient(lambda t: t @ t, lambda t: 2 * t, [1.0, 2.0]).passed
    True
    >>> check_gradient(lambda t: t @ t, lambda t: t, [1.0, 2.0])
    Gradient check FAILED
      entry  analytic  numerical
      0      1         2
      1      2         4
    Relative difference 3.3e-01; shown are the entries that differ most.
    """
    theta = np.array(theta, dtype=np.float64)
    if not (theta.size and np.isfinite(theta).all() and 0 < epsilon < np.inf):
        raise ValueError("theta must hold finite numbers, and epsilon must be finite and above 0.")
    analytic = np.array(gradient(theta.copy()) if callable(gradient) else gradient, np.float64)
    if analytic.shape != theta.shape:
        raise ValueError(f"The gradient has shape {analytic.shape}; theta has {theta.shape}.")
    numerical, error = np.empty_like(theta), np.empty_like(theta)
    for i in np.ndindex(theta.shape):
        step = epsilon * max(1.0, abs(float(theta[i])))
        numerical[i], error[i] = _partial_derivative(f, theta, i, step, tol)
    size = _norm(analytic) + _norm(numerical)
    gap = np.abs(analytic - numerical)
    passed = _norm(np.maximum(gap - error, 0)) <= tol * size < np.inf
    return GradientCheck(analytic, numerical, _norm(gap) / size if size else 0.0, passed)


def _partial_derivative(
    f: Callable[[Array], float], theta: Array, i: tuple[int, ...], step: float, tol: float
) -> tuple[float, float]:
    """Return the central difference in θᵢ, and its error from truncation and from rounding."""

    def moved(by: float) -> float:
        point = theta.copy()
        point[i] += by
        return float(np.asarray(f(point)).item())

    wide = (moved(step) - moved(-step)) / (2 * step)
    for _ in range(MAX_SHRINKINGS):
        step /= 4
        above, below = moved(step), moved(-step)
        narrow = (above - below) / (2 * step)
        # Truncation grows as the step squared, so that of `narrow` is well below this distance.
        truncation = abs(wide - narrow)
        rounding = ROUNDING_UNITS * EPS * max(abs(above), abs(below)) / step
        if truncation <= max(rounding, tol * abs(narrow)) < np.inf:
            break
        wide = narrow
    if not np.isfinite(truncation):
        raise ValueError("f is NaN or infinite next to theta. Check at another point.")
    return narrow, truncation + rounding


def _norm(array: Array) -> float:
    return float(norm(np.ravel(array), check_finite=False))

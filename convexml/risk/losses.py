"""Each loss ℓ(f, y) of a score f and a target y, with its derivatives and its conjugate.

The functions are elementwise and use only what both NumPy and Numba run. A multiplier u of a row
with weight c is passed as a = u/c, and a = −ℓ′ at the optimum. For the margin losses, y·a = α/c.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

Elementwise = Callable[[Any, Any], Any]

_TINY = 1e-300  # stands for 0 under a logarithm that is multiplied by 0
_BELOW_ONE = 1 - 2.0**-53
_MAX_EXPONENT = 700.0  # exp overflows at 710


@dataclass(frozen=True)
class Loss:
    """A convex loss.

    Attributes
    ----------
    value, slope, curvature : function of (f, y)
        ℓ, ∂ℓ/∂f and ∂²ℓ/∂f². At a kink the slope is a subgradient and the curvature is None.
    dual : function of (a, y)
        −ℓ*(−a), so that ℓ(f) + a·f ≥ dual(a), with equality when a = −ℓ′(f).
    limit : float or None
        The conjugate's domain is 0 ≤ y·a ≤ limit, or every a if None.
    max_curvature : float
        The least upper bound of the curvature.
    """

    name: str
    value: Elementwise
    slope: Elementwise
    curvature: Elementwise | None
    dual: Elementwise
    limit: float | None
    max_curvature: float

    def __reduce__(self) -> str:
        return self.name.upper()  # each loss is one object, in every process


SQUARED = Loss(
    "squared",
    value=lambda f, y: (f - y) ** 2 / 2,
    slope=lambda f, y: f - y,
    curvature=lambda f, y: 0 * f + 1,
    dual=lambda a, y: a * (y - a / 2),
    limit=None,
    max_curvature=1.0,
)


def _logistic_curvature(f: Any, y: Any) -> Any:
    odds = np.exp(-np.abs(f))
    return odds / (1 + odds) ** 2


def _binary_entropy(a: Any, y: Any) -> Any:
    p = y * a
    return -p * np.log(np.maximum(p, _TINY)) - (1 - p) * np.log1p(-np.minimum(p, _BELOW_ONE))


LOGISTIC = Loss(
    "logistic",
    value=lambda f, y: np.maximum(-y * f, 0) + np.log1p(np.exp(-np.abs(f))),
    slope=lambda f, y: -y / (1 + np.exp(np.minimum(y * f, _MAX_EXPONENT))),
    curvature=_logistic_curvature,
    dual=_binary_entropy,
    limit=1.0,
    max_curvature=0.25,
)

EXPONENTIAL = Loss(
    "exponential",
    value=lambda f, y: np.exp(-y * f),
    slope=lambda f, y: -y * np.exp(-y * f),
    curvature=lambda f, y: np.exp(-y * f),
    dual=lambda a, y: y * a * (1 - np.log(np.maximum(y * a, _TINY))),
    limit=np.inf,
    max_curvature=np.inf,
)

HINGE = Loss(
    "hinge",
    value=lambda f, y: np.maximum(1 - y * f, 0),
    slope=lambda f, y: -y * (y * f < 1),
    curvature=None,
    dual=lambda a, y: y * a,
    limit=1.0,
    max_curvature=np.inf,
)

# The hinge with no limit on α. Its value is that of a point that keeps y·f ≥ 1; the certificate
# measures that constraint apart.
HARD = Loss(
    "hard",
    value=lambda f, y: 0 * f,
    slope=lambda f, y: 0 * f,
    curvature=None,
    dual=HINGE.dual,
    limit=np.inf,
    max_curvature=np.inf,
)

# Not convex: a search bounds its optimum, and its multipliers are those of a hard margin on the
# rows that it keeps.
ZERO_ONE = replace(HARD, name="zero_one", value=lambda f, y: 1.0 * (y * f < 1))

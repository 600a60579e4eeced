"""The one fault of y that scikit-learn's validation does not name: a gap among text labels."""

from numbers import Real
from typing import Any

import numpy as np


def require_complete(y: Any) -> None:
    """Raise `ValueError` if y holds None, NaN or pandas' NA among other objects."""
    values = np.asarray(y, dtype=object if isinstance(y, list | tuple) else None)
    if values.dtype != object or values.ndim == 0:
        return
    for row, value in enumerate(values.ravel()):
        if not isinstance(value, str | bytes | Real | np.bool_) or value != value:
            raise ValueError(
                f"y has a missing value, or one that is neither a number nor text: {value!r} in "
                f"row {row}. Drop such rows, or fill them in."
            )

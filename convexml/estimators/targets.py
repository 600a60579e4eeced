"""What scikit-learn's validation misses in y: a gap among text labels, and nullable labels."""

from numbers import Real
from typing import Any

import numpy as np


def complete_target(y: Any) -> Any:
    """Return y, or raise `ValueError` if it holds None, NaN or pandas' NA among other objects.

    A nullable pandas column becomes plain booleans or integers, which validation would make floats.
    """
    values = np.asarray(y, dtype=object if isinstance(y, list | tuple) else None)
    if values.ndim == 0:
        return y
    if values.dtype != object:
        return values
    for row, value in enumerate(values.ravel()):
        if not isinstance(value, str | bytes | Real | np.bool_) or value != value:
            raise ValueError(
                f"y has a missing value, or one that is neither a number nor text: {value!r} in "
                f"row {row}. Drop such rows, or fill them in."
            )
    return y

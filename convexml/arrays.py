"""The array types and the rounding unit that every layer shares."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
"""A NumPy array: of float64, unless its name says that it holds indices, flags or labels."""

Matrix: TypeAlias = Any
"""A two-dimensional float64 array, dense or SciPy sparse."""

EPS = float(np.finfo(np.float64).eps)

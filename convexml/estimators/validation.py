"""scikit-learn's validation, less the passes and conversions that clean input does not need."""

from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.utils import assert_all_finite
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import validate_data

from convexml.arrays import Array, Matrix
from convexml.estimators.targets import complete_target
from convexml.threads import READING, in_order, own_threads, parts

_CONVERSION = {"accept_sparse": "csr", "dtype": np.float64, "ensure_all_finite": False}


def training_data(model: Any, X: Any, y: Any, *, is_squared: bool) -> tuple[Matrix, Array]:
    """Return finite X in float64 and a flat y, and note the columns on the model.

    `is_squared` says that the fit will sum the squares of X, as all do that have no kernel.
    """
    y = complete_target(y)
    is_flat = type(y) is np.ndarray and y.ndim == 1 and y.dtype.kind in "biuf"
    is_ready = _is_converted(X) and is_flat and y.size == X.shape[0] and _is_surely_finite(y)
    X, y = validate_data(model, X, y, skip_check_array=is_ready, **_CONVERSION)
    entries = X.data if sp.issparse(X) else X
    if not _is_surely_finite(entries):
        require_finite(model, X)
        if is_squared and not _is_surely_finite(np.ascontiguousarray(entries)):
            raise _out_of_range("X", "large")
    return X, y


def require_measurable(y: Array, s: Array | None) -> None:
    """Raise `ValueError` unless Σ sᵢyᵢ², the scale of a squared loss, is an ordinary float64."""
    with np.errstate(all="ignore"):
        total = y @ (y if s is None else s * y)
    name = "y" if s is None else "y, or sample_weight,"
    if not total < np.inf:
        raise _out_of_range(name, "large")
    if total < np.finfo(float).tiny and (y if s is None else y[s > 0]).any():
        raise _out_of_range(name, "small")


def _out_of_range(name: str, how: str) -> ValueError:
    return ValueError(
        f"{name} is so {how} that its sum of squares leaves the range of float64. Change its "
        "units, so that its values are between about 1e-150 and 1e150."
    )


def new_rows(model: Any, X: Any) -> Matrix:
    """Return X in float64, if it has the model's columns. It may still hold NaN or ∞."""
    return validate_data(model, X, reset=False, skip_check_array=_is_converted(X), **_CONVERSION)


def require_finite(model: Any, X: Matrix) -> None:
    """Raise scikit-learn's `ValueError` if X holds NaN or ∞."""
    if not _is_surely_finite(X.data if sp.issparse(X) else X):
        assert_all_finite(X, estimator_name=type(model).__name__, input_name="X")


def class_codes(y: Array) -> tuple[Array, Array]:
    """Return the sorted labels, and each row's index into them. Two labels need no sort."""
    is_other = y != y[0]
    pair = y[[0, is_other.argmax()]]
    if np.count_nonzero(y == pair[1]) != np.count_nonzero(is_other):
        check_classification_targets(y)
        classes, codes = np.unique(y, return_inverse=True)
        return classes, codes
    if y.dtype.kind not in "biuf" or (pair % 1).any():  # whole numbers are always labels
        check_classification_targets(pair)
    return np.sort(pair), (is_other if pair[0] < pair[1] else ~is_other).view(np.int8)


def _is_converted(X: Any) -> bool:
    return type(X) is np.ndarray and X.dtype == np.float64 and X.ndim == 2 and X.size > 0


def _is_surely_finite(values: Array) -> bool:
    """Test the sum of squares, which is the fastest pass. Overflow gives a false alarm."""
    if not (values.flags.c_contiguous or values.flags.f_contiguous):
        return False
    flat = values.ravel("K")
    if flat.dtype.kind != "f":
        return True
    with own_threads(), np.errstate(all="ignore"):
        squares = in_order(lambda k: np.dot(flat[k], flat[k]), parts(flat.size, cost=READING))
        return bool(np.isfinite(sum(squares)))

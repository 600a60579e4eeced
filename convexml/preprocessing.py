"""The course's two feature maps, as scikit-learn transformers: scaling, and landmarks."""

from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import (
    BaseEstimator,
    ClassNamePrefixFeaturesOutMixin,
    OneToOneFeatureMixin,
    TransformerMixin,
    clone,
)
from sklearn.utils import check_array, gen_batches
from sklearn.utils.validation import check_is_fitted, validate_data

from convexml.arrays import Array, Matrix
from convexml.columns import column_statistics
from convexml.estimators.atomic import atomic_fit
from convexml.kernels import as_kernel
from convexml.pickling import PickledByPublicName

MAX_DENSE_ENTRIES = 250_000_000
"""The largest dense matrix that a transformer makes from a smaller input: 2 GB."""

_ENTRIES_AT_ONCE = 2**20


class _Transformer(PickledByPublicName, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    def _validated(self, X: Any, *, fitting: bool = False) -> Matrix:
        """Return a float64 copy of X, dense or CSR."""
        if not fitting:
            check_is_fitted(self)
        return validate_data(
            self, X, reset=fitting, accept_sparse="csr", dtype=np.float64, copy=True
        )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


def _require_room(rows: int, columns: int, remedy: str) -> None:
    if rows * columns > MAX_DENSE_ENTRIES:
        raise ValueError(
            f"The result would be a dense {rows:,} × {columns:,} matrix, and the limit is "
            f"{MAX_DENSE_ENTRIES:,} entries. {remedy}"
        )


class FeatureScaler(OneToOneFeatureMixin, _Transformer):  # type: ignore[misc]
    """Feature scaling: x ↦ (x − mean)/s, with s the column's standard deviation or its range.

    Parameters
    ----------
    by : {"std", "range"}, default "std"
        The standard deviation is the sample's, as in the course: its variance divides by m − 1,
        where scikit-learn's `StandardScaler` divides by m. The range is max − min.
    center : bool, default True
        Whether to subtract the mean. That fills in a sparse matrix, so the result is dense, and is
        refused past 250 million entries. With False, sparse input stays sparse.

    Attributes
    ----------
    mean_ : array of shape (n,)
        What is subtracted: zeros if `center` is False.
    scale_ : array of shape (n,)
        s. It is 1 for a constant column.

    Examples
    --------
    >>> FeatureScaler().fit_transform([[10, 7], [20, 7], [30, 7]]).round(3)
    array([[-1.,  0.],
           [ 0.,  0.],
           [ 1.,  0.]])
    >>> FeatureScaler(by="range").fit([[10], [20], [30]]).transform([[50]])
    array([[1.5]])
    """

    def __init__(self, by: str = "std", *, center: bool = True) -> None:
        self.by = by
        self.center = center

    @atomic_fit
    def fit(self, X: Any, y: Any = None) -> Self:
        """Measure each column of X. y is ignored."""
        if self.by not in ("std", "range"):
            raise ValueError(f'by must be "std" or "range"; got {self.by!r}.')
        if self.center not in (True, False):
            raise ValueError(f"center must be True or False; got {self.center!r}.")
        X = self._validated(X, fitting=True)
        m = X.shape[0]
        columns = column_statistics(X, np.ones(m))
        sample_deviation = columns.deviation * np.sqrt(m / max(m - 1, 1))
        spread = sample_deviation if self.by == "std" else columns.range
        self.mean_ = columns.mean if self.center else np.zeros_like(spread)
        self.scale_ = np.where(spread > 0, spread, 1.0)
        return self

    def transform(self, X: Any) -> Matrix:
        """Return (X − mean_)/scale_."""
        X = self._validated(X)
        if sparse.issparse(X) and not self.center:
            X.data /= self.scale_[X.indices]
            return X
        return (_dense(X) - self.mean_) / self.scale_

    def inverse_transform(self, X: Any) -> Matrix:
        """Return X ∘ scale_ + mean_: the rows in their original units."""
        check_is_fitted(self)
        X = check_array(X, accept_sparse="csr", dtype=np.float64, copy=True)
        if X.shape[1] != self.scale_.size:
            raise ValueError(f"X has {X.shape[1]} columns; the scaler has {self.scale_.size}.")
        if sparse.issparse(X) and not self.center:
            X.data *= self.scale_[X.indices]
            return X
        return _dense(X) * self.scale_ + self.mean_


def _dense(X: Matrix) -> Matrix:
    if not sparse.issparse(X):
        return X
    _require_room(X.shape[0], X.shape[1], "FeatureScaler(center=False) keeps X sparse.")
    return X.toarray()


class Landmarks(ClassNamePrefixFeaturesOutMixin, _Transformer):  # type: ignore[misc]
    """Similarity features: x ↦ (κ(x, l₁), …, κ(x, lₘ)), with every training row as a landmark.

    A linear SVM on these features is the course's landmark SVM. Its penalty is θᵀθ, where the
    kernel SVM's is θᵀKθ, so it is another model, and κ need not be positive semidefinite.
    The features are dense, and are refused past 250 million entries.

    Parameters
    ----------
    kernel : Kernel or function
        κ. A function f(X, Z) returns the matrix of similarities between the rows of X and Z.

    Attributes
    ----------
    landmarks_ : matrix of shape (m, n)
        A copy of the training rows.
    kernel_ : Kernel
        A copy of the kernel.

    Examples
    --------
    >>> import convexml as cm
    >>> landmarks = Landmarks(cm.Gaussian(sigma=1.0)).fit([[0.0], [2.0]])
    >>> landmarks.transform([[0.0], [1.0]]).round(3)
    array([[1.   , 0.135],
           [0.607, 0.607]])
    """

    def __init__(self, kernel: Any) -> None:
        self.kernel = kernel

    @atomic_fit
    def fit(self, X: Any, y: Any = None) -> Self:
        """Keep the rows of X as the landmarks. y is ignored."""
        self.kernel_ = clone(as_kernel(self.kernel))
        self.landmarks_ = self._validated(X, fitting=True)
        return self

    def transform(self, X: Any) -> Array:
        """Return the similarity of each row of X to each landmark."""
        X = self._validated(X)
        rows, columns = X.shape[0], self._n_features_out
        _require_room(rows, columns, "Fit Landmarks on a sample of the rows, or use SVM(kernel=…).")
        features = np.empty((rows, columns))
        for batch in gen_batches(rows, 1 + _ENTRIES_AT_ONCE // columns):
            features[batch] = self.kernel_(X[batch], self.landmarks_)
        return features

    @property
    def _n_features_out(self) -> int:
        return int(self.landmarks_.shape[0])

"""Hypothesis strategies for testing a model on data that nobody picked. They need `hypothesis`.

The data reach repeated rows, repeated, dependent and constant columns, more columns than rows,
mixed scales, large offsets, and weights of 0. Every entry is a short binary fraction, so columns
that depend on each other do so exactly, and adding a whole number to the data rounds nothing.
"""

from typing import NamedTuple

import numpy as np

from convexml.arrays import Array
from convexml.kernels import Gaussian, Kernel, Laplacian, Linear, Polynomial

try:
    from hypothesis import strategies as st
    from hypothesis.extra.numpy import arrays
except ImportError as error:
    raise ImportError("convexml.testing needs Hypothesis: pip install hypothesis") from error

__all__ = ["Data", "classification_data", "kernels", "regression_data", "separable_data"]

_GRID = 2.0**-16  # with the largest offset, an entry still takes under 53 bits
_OFFSETS = (0, 0, 2**4, -(2**13), 2**27)  # in units of the column's scale
_WEIGHTS = (1.0, 0.0, 2.0, 3.0, 0.125, 40.0)


class Data(NamedTuple):
    """The arguments of `fit`, in order.

    Examples
    --------
    >>> import convexml as cm
    >>> data = Data(np.array([[0.0], [1.0]]), np.array([1.0, 3.0]), np.ones(2))
    >>> cm.LeastSquares().fit(*data).coef_
    array([2.])
    """

    X: Array
    y: Array
    sample_weight: Array


@st.composite
def regression_data(
    draw: st.DrawFn, max_rows: int = 30, max_columns: int = 8, *, scaled: bool = False
) -> Data:
    """Draw rows with a target y = Xw + b + noise, where the noise may be 0 or all there is.

    Parameters
    ----------
    max_rows, max_columns : int
    scaled : bool, default False
        Whether to keep every entry near 1. Otherwise the columns' scales span up to 2²⁰, and their
        offsets reach 2²⁷ times their scales.

    Examples
    --------
    >>> import convexml as cm, hypothesis
    >>> @hypothesis.given(regression_data())
    ... def test_ridge_is_certified(data):
    ...     assert cm.Ridge().fit(*data).certificate_.optimal
    >>> test_ridge_is_certified()
    """
    X = draw(_rows(2, max_rows, max_columns))
    y = draw(_noisy_scores(X))[:, None]
    if not scaled:
        X, y = draw(_in_other_units(X)), draw(_in_other_units(y))
    return Data(X, y[:, 0], draw(_weights(len(X), needed=[0])))


@st.composite
def classification_data(
    draw: st.DrawFn,
    max_rows: int = 30,
    max_columns: int = 8,
    *,
    scaled: bool = False,
    classes: int = 2,
) -> Data:
    """Draw rows with labels 0 to `classes` − 1, each of which has some weight.

    The classes may be separable, overlap, or disagree on a repeated row. The other parameters are
    those of `regression_data`.

    Examples
    --------
    >>> import hypothesis
    >>> @hypothesis.given(classification_data(classes=3))
    ... def test_every_class_has_weight(data):
    ...     assert np.bincount(data.y, data.sample_weight, minlength=3).all()
    >>> test_every_class_has_weight()
    """
    X = draw(_rows(classes, max_rows, max_columns))
    ranks = draw(_noisy_scores(X)).argsort(kind="stable").argsort()
    cuts = draw(st.sets(st.integers(1, len(X) - 1), min_size=classes - 1, max_size=classes - 1))
    return draw(_labelled(X, np.digitize(ranks, sorted(cuts)), scaled))


@st.composite
def separable_data(
    draw: st.DrawFn, max_rows: int = 30, max_columns: int = 8, *, scaled: bool = False
) -> Data:
    """Draw two classes, 0 and 1, with a plane strictly between them. The margin may be thin.

    The parameters are those of `regression_data`.

    Examples
    --------
    >>> import convexml as cm, hypothesis
    >>> @hypothesis.given(separable_data())
    ... def test_hard_margin_makes_no_mistake(data):
    ...     assert cm.HardMarginSVM().fit(*data).score(*data) == 1
    >>> test_hard_margin_makes_no_mistake()
    """
    X = draw(_rows(2, max_rows, max_columns))
    w = np.append(1, draw(_numbers(X.shape[1] - 1, whole=True)))
    scores = X @ w
    y = (scores.argsort(kind="stable").argsort() >= draw(st.integers(1, len(X) - 1))).astype(int)
    X[:, 0] += y * draw(st.sampled_from([1, 2**-4, 2**-10]))
    return draw(_labelled(X, y, scaled))


def kernels(max_leaves: int = 4) -> st.SearchStrategy[Kernel]:
    """Draw a standard kernel, or sums, products, multiples and rescalings of several.

    Their widths suit data drawn with `scaled=True`.

    Examples
    --------
    >>> import hypothesis
    >>> @hypothesis.given(kernels())
    ... def test_diagonal_is_not_negative(kernel):
    ...     assert kernel([[1.0, -2.0]]) >= 0
    >>> test_diagonal_is_not_negative()
    """
    sizes = st.sampled_from([1.0, 0.25, 4.0, 30.0])
    standard = st.one_of(
        st.builds(Gaussian, sizes),
        st.builds(Laplacian, sizes),
        st.builds(Linear),
        st.builds(Polynomial, st.integers(1, 3), st.sampled_from([1.0, 0.0, 2.5])),
    )

    def composed(parts: st.SearchStrategy[Kernel]) -> st.SearchStrategy[Kernel]:
        return st.one_of(
            st.builds(Kernel.__add__, parts, parts),
            st.builds(Kernel.__mul__, parts, parts | sizes),
            parts.map(lambda kernel: kernel.scaled(_wave)),
        )

    return st.recursive(standard, composed, max_leaves=max_leaves)


def _wave(X: Array) -> Array:
    """A function of the rows that takes both signs."""
    return np.asarray(np.cos(X.sum(axis=1)))


@st.composite
def _numbers(draw: st.DrawFn, shape: int | tuple[int, int], whole: bool = False) -> Array:
    """Draw small whole numbers, which tie and which shrink well, or else normal ones on a grid."""
    if whole or not draw(st.integers(0, 2)):
        return draw(arrays(np.int64, shape, elements=st.integers(-3, 3))).astype(float)
    random = np.random.default_rng(draw(st.integers(0, 2**32)))
    return np.asarray(np.round(random.normal(size=shape) / _GRID) * _GRID)


@st.composite
def _rows(draw: st.DrawFn, min_rows: int, max_rows: int, max_columns: int) -> Array:
    if max_rows < min_rows or max_columns < 1:
        raise ValueError(
            f"max_rows must be at least {min_rows} and max_columns at least 1; got {max_rows} and "
            f"{max_columns}."
        )
    m, n = draw(st.integers(min_rows, max_rows)), draw(st.integers(1, max_columns))
    X = draw(_numbers((m, n)))
    row, column, factor = st.integers(0, m - 1), st.integers(0, n - 1), st.integers(-1, 2)
    for _ in range(draw(st.integers(0, 2))):
        X[draw(row)] = X[draw(row)]
    for _ in range(draw(st.integers(0, min(n - 1, 2)))):  # copies, combinations and constants
        combination = draw(factor) * X[:, draw(column)] + draw(factor) * X[:, draw(column)]
        X[:, draw(column)] = draw(st.booleans()) * combination + draw(factor)
    return X


@st.composite
def _noisy_scores(draw: st.DrawFn, X: Array) -> Array:
    signal = X @ draw(_numbers(X.shape[1], whole=True)) + draw(st.integers(-3, 3))
    return np.asarray(signal + draw(st.sampled_from([1, 4, 0.125, 0])) * draw(_numbers(len(X))))


@st.composite
def _in_other_units(draw: st.DrawFn, X: Array) -> Array:
    n = X.shape[1]
    if draw(st.booleans()):
        X = X + draw(arrays(np.int64, n, elements=st.sampled_from(_OFFSETS)))
    if draw(st.booleans()):
        X = np.ldexp(X, draw(arrays(np.int32, n, elements=st.integers(-10, 10))))
    return X


@st.composite
def _weights(draw: st.DrawFn, m: int, needed: list[int]) -> Array:
    if not draw(st.booleans()):
        return np.ones(m)
    s = draw(arrays(np.float64, m, elements=st.sampled_from(_WEIGHTS)))
    s[needed] += s[needed] == 0
    return s


@st.composite
def _labelled(draw: st.DrawFn, X: Array, y: Array, scaled: bool) -> Data:
    s = draw(_weights(y.size, needed=np.unique(y, return_index=True)[1].tolist()))
    return Data(X if scaled else draw(_in_other_units(X)), y, s)

"""Hands the standard kernels to the compiled sweep, on all cores. Importing this loads Numba."""

from functools import cache
from typing import Any

import numpy as np
from numpy import polynomial
from scipy import sparse

from convexml.arrays import Array, Matrix
from convexml.kernels import sweep
from convexml.kernels.base import Kernel
from convexml.kernels.geometry import typical_row
from convexml.kernels.panels import PATCH, Rows, aligned, pack_dense, scale_rows
from convexml.kernels.standard import Gaussian, Laplacian, Linear, Polynomial
from convexml.kernels.strips import STRIP_BYTES
from convexml.threads import in_parallel

_KINDS = {
    Linear: (sweep.POLYNOMIAL, 1.0),
    Polynomial: (sweep.POLYNOMIAL, 1.0),
    Gaussian: (sweep.GAUSSIAN, np.sqrt(1 / np.log(2))),
    Laplacian: (sweep.LAPLACIAN, np.sqrt(2) / np.log(2)),
}
MAP_COST = 16  # mapping a product to a kernel value costs about as much as this many features
_NO_INDICES = np.empty(0, np.int32)


def compile_kernel(kernel: Kernel, X: Matrix, dtype: Any) -> Kernel:
    """Return the same kernel, with each standard kernel inside it computed by the sweep.

    `X` holds rows like those to come, and `dtype` is float32 or float64.
    """
    if type(kernel) in _KINDS:
        return _Tiled(kernel, X, dtype)
    return kernel._with_parts(lambda part: compile_kernel(part, X, dtype))


class _Tiled(Kernel):
    def __init__(self, kernel: Any, X: Matrix, dtype: Any) -> None:
        self.kernel = kernel
        self.dtype = dtype
        self._kind, unit = _KINDS[type(kernel)]
        self._scale = unit / float(getattr(kernel, "sigma", 1.0))
        centred = self._kind != sweep.POLYNOMIAL and not sparse.issparse(X)
        self._centre = typical_row(X) if centred else np.zeros(X.shape[1])
        self._Z: Matrix = None
        self._packed: tuple[Rows, Array] | None = None

    def _against(self, Z: Matrix) -> Kernel:
        return self._with(_Z=Z, _packed=self._pack(Z, dense=not sparse.issparse(Z)))

    def _constant(self) -> float:
        return float(self.kernel._constant())

    def _block(self, X: Matrix, Z: Matrix, shifted: bool) -> Array:
        return self._sweep(Z, X, np.empty((0, X.shape[0])), shifted)

    def _times(self, Z: Matrix, X: Matrix, B: Array, shifted: bool) -> Array:
        return self._sweep(Z, X, B, shifted).T

    def _pack(self, Z: Matrix, dense: bool) -> tuple[Rows, Array]:
        if Z is self._Z and self._packed is not None and self._packed[0].dense == dense:
            return self._packed
        rows, width = _rows(Z, dense), STRIP_BYTES // np.dtype(self.dtype).itemsize
        panels = aligned(-(-Z.shape[0] // width) * rows.features * dense, self.dtype)
        if dense:
            pack_dense(rows, self._centre, self._scale, panels)
        return rows, panels

    def _sweep(self, Z: Matrix, X: Matrix, B: Array, shifted: bool) -> Array:
        dense = not (sparse.issparse(Z) or sparse.issparse(X))
        (left, panels), right = self._pack(Z, dense), _rows(X, dense)
        u = np.empty(right.values.size + dense * PATCH * right.features, self.dtype)
        u[right.values.size :] = 0  # the last patch reads past the last row
        halves = np.empty(X.shape[0], self.dtype)
        scale_rows(right, self._centre, self._scale, u, halves)
        degree, offset = getattr(self.kernel, "degree", 1), getattr(self.kernel, "offset", 0)
        profile = sweep.Profile(
            self._kind, self._scale, int(degree), float(offset), bool(shifted), _series(self.dtype)
        )
        row, column = np.nonzero(B)
        starts = np.searchsorted(row, np.arange(len(B) + 1))
        values = B[row, column].astype(self.dtype)
        weights = Rows(values, column.astype(np.int32), starts, B.shape[1], False)
        out = np.empty((B.shape[1], Z.shape[0]), self.dtype)

        def part(start: int, stop: int) -> None:
            space = sweep.Workspace.of(left, len(out) if len(B) else 0, self.dtype)
            sweep.sweep(left, panels, start, stop, right, u, halves, profile, weights, out, space)

        in_parallel(part, Z.shape[0], cost=right.values.size + MAP_COST * X.shape[0] + row.size)
        return out


def _rows(X: Matrix, dense: bool) -> Rows:
    """Return X in the one form that the sweep is compiled for."""
    m, n = X.shape
    if dense:
        values, indices, starts = np.ravel(X), _NO_INDICES, np.arange(0, m * n + 1, n)
    else:
        X = X.tocsr() if sparse.issparse(X) else sparse.csr_array(X)
        if not X.has_canonical_format:
            X = X.copy()
            X.sum_duplicates()
        values, indices, starts = X.data, X.indices, X.indptr.astype(np.intp)
    return Rows(_read_only(values, np.float64), _read_only(indices, np.int32), starts, n, dense)


def _read_only(array: Array, dtype: Any) -> Array:
    view = np.ascontiguousarray(array, dtype).view()
    view.flags.writeable = False
    return view


@cache
def _series(dtype: Any) -> tuple[Any, ...]:
    """Return (2ʳ − 1)/r on [−½, ½] to the type's precision: Taylor's series, economized."""
    taylor = polynomial.Polynomial(np.cumprod(np.log(2) / np.arange(1, 20)))
    terms = 5 if dtype == np.float32 else 11
    short = taylor.convert(kind=polynomial.Chebyshev, domain=[-0.5, 0.5]).truncate(terms)
    return tuple(short.convert(kind=polynomial.Polynomial).coef[::-1].astype(dtype))

"""The parts of the Gram matrix that the block solver reads, with a cache where that pays."""

from collections.abc import Callable
from functools import cache, cached_property
from typing import Any

import numpy as np
from scipy import sparse

from convexml.arrays import Array, Matrix
from convexml.compiled import compiled, filling
from convexml.kernels import Gram, Kernel
from convexml.kernels.gram import product
from convexml.kernels.tiled import MAP_COST, compile_kernel

CACHE_BYTES = 2**28
"""The most that is spent on remembering float32 columns: 256 MB."""

_CACHED_FROM = 100  # multiply-adds; below this, computing an entry again beats storing it
_CACHED_AT_ONCE = 256  # columns
_STORED_ROWS = 500  # up to here NumPy forms K in a few milliseconds, and less is compiled

Product = Callable[[Array, Array], Array]


class Columns:
    """Blocks of K and products with its columns, in float32 or float64.

    One instance serves all the classes of a one-vs-all fit, which so share the cache.
    `cost` is about that of one entry, computed or cached, in multiply-adds.
    """

    def __init__(self, gram: Gram) -> None:
        if gram.size <= _STORED_ROWS:
            gram.matrix()
        self.gram, self.cost, capacity = gram, 1.0, 0
        if gram.kernel is not None and not gram.is_stored:
            X, kernel = gram.X, gram.kernel
            self._kernels = {t: compile_kernel(kernel, X, t) for t in (np.float32, np.float64)}
            self.cost = MAP_COST + X.size / gram.size * (2 if sparse.issparse(X) else 1)
            if self.cost >= _CACHED_FROM or not kernel._is_semidefinite():  # a function is slow
                capacity = min(gram.size, CACHE_BYTES // (4 * gram.size))
                self.cost = _CACHED_FROM
        self._cache = np.empty((capacity, gram.size), np.float32)
        self._slots, self._filled = np.full(gram.size, -1), 0

    @cached_property
    def scale(self) -> float:
        """The size of a typical entry."""
        sample = np.arange(0, self.gram.size, 1 + self.gram.size // 64)
        K = np.abs(self.block(sample, np.float64))
        return float(max(np.median(K), np.median(K.diagonal())))

    def block(self, rows: Array, dtype: Any) -> Array:
        """Return a new array: the square part of K on these rows."""
        if self.gram.is_stored:
            return self.gram.block(rows).astype(dtype, copy=False)
        X, kernel, slots = self.gram.X[rows], self._kernels[dtype], self._slots[rows]
        missing = np.flatnonzero(slots < 0)
        if dtype == np.float64 or missing.size == rows.size:
            return kernel._block(X, X, self.gram.intercept).astype(dtype, copy=False)
        block = np.empty((rows.size, rows.size), np.float32)
        _gather(self._cache, slots, rows, block)
        if missing.size:
            block[missing] = kernel._block(X[missing], X, self.gram.intercept)
        return block

    def on(self, rows: Array, dtype: Any) -> Product:
        """Return the function (columns, weights) → K[rows, columns] @ weights."""
        if self.gram.is_stored:
            K = self.gram.matrix()
            K = K.T if K.flags.f_contiguous else K
            return lambda columns, weights: _combine(K, columns, weights, np.zeros(len(K)))[rows]
        X, shifted = self.gram.X, self.gram.intercept

        @cache
        def ready() -> tuple[Kernel, Matrix]:
            if dtype == np.float32 and rows.size == self.gram.size:
                return self._everything, X
            Z = X if rows.size == self.gram.size else X[rows]
            return self._kernels[dtype]._against(Z), Z

        def times(columns: Array, weights: Array) -> Array:
            total = np.zeros(rows.size)
            if dtype == np.float32 and self._cache.size:
                self._remember(columns)
                kept = self._slots[columns] >= 0
                lines, zeros = self._slots[columns[kept]], np.zeros(self.gram.size)
                total += _combine(self._cache, lines, weights[kept], zeros)[rows]
                columns, weights = columns[~kept], weights[~kept]
            if columns.size:
                total += product(*ready(), X, columns, weights[:, None], shifted)[:, 0]
            return total

        return times

    @cached_property
    def _everything(self) -> Kernel:
        return self._kernels[np.float32]._against(self.gram.X)

    def _remember(self, columns: Array) -> None:
        """Cache these columns while there is room. The first ones in are the likeliest to recur."""
        X, shifted = self.gram.X, self.gram.intercept
        wanted = columns[self._slots[columns] < 0][: len(self._cache) - self._filled]
        for first in range(0, wanted.size, _CACHED_AT_ONCE):
            new = wanted[first : first + _CACHED_AT_ONCE]
            start, self._filled = self._filled, self._filled + new.size
            self._cache[start : self._filled] = self._everything._block(X[new], X, shifted)
            self._slots[new] = np.arange(start, self._filled)


@filling
@compiled(fastmath={"contract"})
def _combine(matrix: Array, lines: Array, weights: Array, total: Array) -> None:
    """Add weights @ matrix[lines] to the total, without copying those lines."""
    for j in range(lines.size):
        line, weight = matrix[lines[j]], weights[j]
        for i in range(total.size):
            total[i] += weight * line[i]


@compiled()
def _gather(matrix: Array, lines: Array, places: Array, block: Array) -> None:
    """Fill the block with matrix[lines][:, places], except where the line is −1."""
    for i in range(lines.size):
        if lines[i] >= 0:
            line = matrix[lines[i]]
            for j in range(places.size):
                block[i, j] = line[np.uintp(places[j])]

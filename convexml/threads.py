"""Splits a large pass into short parts, and runs them on as many threads as the user allows."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from functools import cache
from typing import Any, TypeVar

import numpy as np
from threadpoolctl import ThreadpoolController

Result = TypeVar("Result")

_LEAST_WORK = 2**25  # multiply-adds: about half a millisecond, which repays starting a thread
_MOST_WORK = 2**30  # short enough that Ctrl-C is seen between parts
_ALIGNMENT = 64
_QUICK_ENTRIES = 500_000  # of a matrix that any factorization finishes in a fraction of a second


@cache
def _pools() -> list[Any]:
    """Leave out a BLAS built without threads, such as the one in SCS: it always reports 1."""
    libraries = ThreadpoolController().lib_controllers
    return [pool for pool in libraries if getattr(pool, "threading_layer", "") != "disabled"]


def thread_count() -> int:
    """Return the tightest limit on the BLAS and OpenMP pools, as threadpoolctl sets them."""
    return int(min((pool.num_threads for pool in _pools()), default=1))


def in_parallel(part: Callable[[int, int], None], size: int, *, cost: float) -> None:
    """Call `part(start, stop)` on ranges that cover `size` rows, of `cost` multiply-adds each.

    `part` must release the GIL, and give each row a result that does not depend on the ranges.
    """
    work = size * cost
    threads = min(thread_count(), int(work / _LEAST_WORK)) if work >= 2 * _LEAST_WORK else 1
    parts = threads * (1 + int(work / threads / _MOST_WORK))
    step = _ALIGNMENT * (1 + size // (parts * _ALIGNMENT))
    starts = np.arange(0, size, step)
    ranges = starts.tolist(), np.minimum(starts + step, size).tolist()
    if threads == 1:
        list(map(part, *ranges))
        return
    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(part, *ranges))


def parts(size: int, *, cost: float, at_least: int = 1) -> list[slice]:
    """Split `size` rows, of `cost` multiply-adds each, for a sum that `in_order` will take.

    The split ignores the number of threads, so that the sum's rounding does too.
    """
    count = min(int(size * cost / _LEAST_WORK / 2), size // max(at_least, 1))
    step = -(-size // max(count + count % 2, 1))
    return [slice(start, min(start + step, size)) for start in range(0, size, step)]


def in_order(part: Callable[[slice], Result], pieces: list[slice]) -> Iterator[Result]:
    """Yield `part(rows)` for each piece in turn. `part` must release the GIL."""
    threads = min(thread_count(), len(pieces)) if len(pieces) > 1 else 1
    if threads == 1:
        yield from map(part, pieces)
        return
    with ThreadPoolExecutor(threads) as pool:
        yield from pool.map(part, pieces)


def interruptibly(factorize: Callable[..., Result], matrix: Any, **keywords: Any) -> Result:
    """Return `factorize(matrix, **keywords)`, and see Ctrl-C meanwhile.

    A large call runs in a thread, which is left to finish unheard if the wait is interrupted.
    `factorize` must release the GIL, as NumPy's routines do and most of SciPy's do not.
    """
    if matrix.shape[0] * matrix.shape[1] <= _QUICK_ENTRIES:
        return factorize(matrix, **keywords)
    worker = ThreadPoolExecutor(1)
    try:
        return worker.submit(copy_context().run, lambda: factorize(matrix, **keywords)).result()
    finally:
        worker.shutdown(wait=False)

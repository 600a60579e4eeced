"""Splits a large pass into short parts, and runs them on as many threads as the user allows.

After each threaded call, OpenBLAS's workers spin for tens of milliseconds, and NumPy and SciPy each
bring a set of them. They would take the cores from our threads and from each other, at a cost of up
to 3x. So while our threads are at work, BLAS is held to one.
"""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import copy_context
from functools import cache, cached_property
from threading import RLock, current_thread, main_thread
from typing import Any

import numpy as np
from threadpoolctl import OpenBLASController, ThreadpoolController

READING = 32
"""The cost of reading an entry from memory, in multiply-adds."""

_LEAST_WORK = 2**24  # multiply-adds: about a quarter of a millisecond, which repays waking a thread
_MOST_WORK = 2**30  # short enough that Ctrl-C is seen between parts
_ALIGNMENT = 64
_QUICK_ENTRIES = 1_100_000  # of a matrix that any factorization finishes within a second


@cache
def _pools() -> list[Any]:
    """Leave out a BLAS built without threads, such as the one in SCS: it always reports 1."""
    libraries = ThreadpoolController().lib_controllers
    return [pool for pool in libraries if getattr(pool, "threading_layer", "") != "disabled"]


def locked[Result](lock: RLock, action: Callable[..., Result], *arguments: Any) -> Result:
    """Return `action(*arguments)` under a lock. `with` can leave a lock held if Ctrl-C comes."""
    try:
        lock.acquire()
        return action(*arguments)
    finally:
        try:  # noqa: SIM105 (Ctrl-C could land in `suppress`)
            lock.release()
        except RuntimeError:  # the wait for the lock was interrupted
            pass


class _Crew:
    """Our workers, shared by all the fits that are running, and the limits taken from BLAS.

    Call the methods under `lock`. If Ctrl-C cuts one short, `leave` puts things right.
    """

    def __init__(self) -> None:
        self.lock = RLock()
        self.users: set[object] = set()
        self.limits: list[tuple[Any, int]] = []

    @cached_property
    def workers(self) -> ThreadPoolExecutor:
        return ThreadPoolExecutor(max(thread_count() - 1, 1))

    def join(self, user: object) -> None:
        self.users.add(user)
        if not self.limits:
            self.limits = [(pool, pool.num_threads) for pool in _pools()]
            self.hold_blas(True)

    def leave(self, user: object) -> None:
        self.users.discard(user)
        if self.limits and not self.users:
            self.hold_blas(False)
            vars(self).pop("workers", None)  # they then exit
            self.limits = []

    def hold_blas(self, is_held: bool) -> None:
        """threadpoolctl heeds one thread only, as a rule the main one. Others borrow that right."""
        is_borrowed = current_thread() is not main_thread()
        if is_borrowed:
            OpenBLASController.clear_controlling_thread(force=True)
        for pool, limit in self.limits:
            if pool.user_api == "blas":
                pool.set_num_threads(1 if is_held else limit)
        if is_borrowed:
            OpenBLASController.clear_controlling_thread()


_crew = _Crew()


@contextmanager
def own_threads() -> Iterator[None]:
    """Hold BLAS to one thread, and keep our workers from one pass to the next."""
    user = object()
    try:
        locked(_crew.lock, _crew.join, user)
        yield
        locked(_crew.lock, _crew.leave, user)
    except BaseException:  # not `finally`, since it may be `leave` that was interrupted
        locked(_crew.lock, _crew.leave, user)
        raise


@contextmanager
def blas_threads() -> Iterator[None]:
    """Give BLAS its threads back for one long call."""
    try:
        locked(_crew.lock, _crew.hold_blas, False)
        yield
    finally:
        locked(_crew.lock, _crew.hold_blas, True)


def thread_count() -> int:
    """Return the tightest limit on the BLAS and OpenMP pools, as threadpoolctl set them."""
    limits = [limit for _, limit in _crew.limits] or [pool.num_threads for pool in _pools()]
    return int(min(limits, default=1))


def in_parallel(part: Callable[[int, int], None], size: int, *, cost: float) -> None:
    """Call `part(start, stop)` on ranges that cover `size` rows, of `cost` multiply-adds each.

    `part` must release the GIL, and give each row a result that does not depend on the ranges.
    """
    work = size * cost
    threads = min(thread_count(), int(work / _LEAST_WORK)) if work >= 2 * _LEAST_WORK else 1
    count = threads * (1 + int(work / threads / _MOST_WORK))
    step = _ALIGNMENT * (1 + size // (count * _ALIGNMENT))
    in_order(lambda rows: part(rows.start, rows.stop), _ranges(size, step))


def parts(size: int, *, cost: float, at_least: int = 1) -> list[slice]:
    """Split `size` rows, of `cost` multiply-adds each, for a sum that `in_order` will take.

    The split ignores the number of threads, so that the sum's rounding does too.
    """
    count = min(int(size * cost / _LEAST_WORK / 4), size // max(at_least, 1))
    return _ranges(size, -(-size // (count + count % 2))) if count else [slice(0, size)]


def _ranges(size: int, step: int) -> list[slice]:
    return [slice(start, min(start + step, size)) for start in range(0, size, step)]


def in_order[Result](part: Callable[[slice], Result], pieces: list[slice]) -> list[Result]:
    """Return `part(rows)` for each piece. `part` must release the GIL."""
    if len(pieces) < 2 or thread_count() == 1:
        return [part(rows) for rows in pieces]
    waiting, results = iter(range(len(pieces))), {}

    def work() -> None:
        try:
            for k in waiting:
                results[k] = part(pieces[k])
        finally:
            list(waiting)  # after an error or Ctrl-C, the others start nothing more

    with own_threads():
        count = min(thread_count(), len(pieces)) - 1
        helpers = [_crew.workers.submit(copy_context().run, work) for _ in range(count)]
        work()
        for helper in helpers:
            if not helper.cancel():
                helper.result()
    return [results[k] for k in range(len(pieces))]


def times(X: Any, w: Any) -> Any:
    """Return X @ w, on all cores if X is a large array."""
    if type(X) is not np.ndarray or X.size * READING < 4 * _LEAST_WORK:
        return X @ w
    out = np.empty((len(X), *w.shape[1:]))
    pieces = parts(len(X), cost=X.shape[1] * READING)
    in_order(lambda rows: np.matmul(X[rows], w, out=out[rows]), pieces)
    return out


def pull(u: Any, X: Any) -> Any:
    """Return u @ X, on all cores if X is a large array."""
    if type(X) is not np.ndarray or X.size * READING < 4 * _LEAST_WORK:
        return u @ X
    product = np.dot if X.flags.c_contiguous else np.matmul  # a short matmul keeps the GIL
    pieces = parts(len(X), cost=X.shape[1] * READING, at_least=_ALIGNMENT)
    return sum(in_order(lambda rows: product(u[rows], X[rows]), pieces))


def interruptibly[Result](factorize: Callable[..., Result], matrix: Any, **keywords: Any) -> Result:
    """Return `factorize(matrix, **keywords)`, and see Ctrl-C meanwhile.

    A large call runs in a thread, which is left to finish unheard if the wait is interrupted.
    `factorize` must release the GIL, as NumPy's routines do and most of SciPy's do not.
    """
    if matrix.shape[0] * matrix.shape[1] <= _QUICK_ENTRIES:
        return factorize(matrix, **keywords)
    worker = ThreadPoolExecutor(1)
    try:
        with blas_threads():
            return worker.submit(copy_context().run, lambda: factorize(matrix, **keywords)).result()
    finally:
        worker.shutdown(wait=False)

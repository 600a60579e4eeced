import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import cvxpy
import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import convexml as cm
from convexml import threads
from convexml.threads import (
    in_order,
    in_parallel,
    interruptibly,
    own_threads,
    parts,
    pull,
    thread_count,
    times,
)
from tests.support.models import noisy


@pytest.mark.parametrize("limit", [1, 2])
@pytest.mark.parametrize("size", [0, 1, 64, 1000])
def test_each_row_is_visited_once_on_no_more_threads_than_the_limit(size, limit):
    cvxpy.installed_solvers()  # loads more libraries, one of them without threads
    visits, workers = np.zeros(size), set()

    def part(start, stop):
        visits[start:stop] += 1
        workers.add(threading.get_ident())

    with threadpool_limits(limit):
        assert thread_count() == limit
        in_parallel(part, size, cost=1e8)
    assert (visits == 1).all()
    assert len(workers) <= limit


@pytest.mark.skipif(not hasattr(signal, "pthread_kill"), reason="no signals to threads here")
def test_ctrl_c_does_not_wait_for_a_long_factorization():
    is_released, is_done = threading.Event(), threading.Event()

    def factorize(matrix):
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        is_released.wait(60)
        is_done.set()

    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            interruptibly(factorize, np.empty((2000, 2000)))
        assert not is_done.is_set()
    finally:
        is_released.set()
        signal.signal(signal.SIGINT, previous)


def blas_limits():
    return [pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"]


def test_blas_gets_its_threads_back_after_fits_that_overlap_or_fail():
    X, _, y = noisy(300)
    with threadpool_limits(3):
        before = blas_limits()
        with own_threads():
            assert (max(blas_limits()), thread_count()) == (1, 3)
        with ThreadPoolExecutor(3) as pool:
            list(pool.map(lambda lam: cm.Ridge(lam).fit(X, y), range(12)))
        with pytest.raises(cm.NotSeparableError):
            cm.HardMarginSVM().fit(X, y)
        assert blas_limits() == before


def test_an_error_in_any_part_reaches_the_caller():
    for bad in range(4):
        with threadpool_limits(2), pytest.raises(ZeroDivisionError):
            in_order(lambda rows, bad=bad: 1 / (rows.start - bad), parts(4, cost=1e12))


@pytest.mark.parametrize("order", "CF")
def test_large_products_are_right_and_the_same_on_any_number_of_threads(order):
    X = np.asarray(np.random.default_rng(0).normal(size=(50_001, 100)), order=order)
    found = []
    for limit in (1, 3):
        with threadpool_limits(limit), own_threads():
            found.append(np.concatenate([times(X, X[0]), pull(X[:, 0], X)]))
    np.testing.assert_array_equal(*found)
    np.testing.assert_allclose(found[0], np.concatenate([X @ X[0], X[:, 0] @ X]), atol=1e-9)


@pytest.mark.parametrize("moment", [True, False], ids=["taking", "giving back"])
def test_ctrl_c_while_blas_changes_hands_leaves_it_its_threads(moment, monkeypatch):
    before, hold, pending = threadpool_info(), threads._crew.hold_blas, [moment]

    def interrupted(is_held):
        if is_held in pending:
            pending.clear()
            raise KeyboardInterrupt
        hold(is_held)

    monkeypatch.setattr(threads._crew, "hold_blas", interrupted)
    with pytest.raises(KeyboardInterrupt), threads.own_threads():
        pass
    assert threadpool_info() == before
    with threads.own_threads():
        assert {
            each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"
        } == {1}

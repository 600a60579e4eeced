import signal
import threading

import cvxpy
import numpy as np
import pytest
from threadpoolctl import threadpool_limits

from convexml.threads import in_parallel, interruptibly, thread_count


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
            interruptibly(factorize, np.empty((1000, 1000)))
        assert not is_done.is_set()
    finally:
        is_released.set()
        signal.signal(signal.SIGINT, previous)

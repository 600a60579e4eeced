import threading

import cvxpy
import numpy as np
import pytest
from threadpoolctl import threadpool_limits

from convexml.threads import in_parallel, thread_count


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

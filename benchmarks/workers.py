"""Times jobs in child processes, one for each library, which are killed when they overrun."""

import multiprocessing
import os
import time
import tracemalloc
import warnings
from collections.abc import Iterator
from multiprocessing.connection import Connection
from typing import Any, NamedTuple

from numba.core import event

from benchmarks.entrants import OURS, Job, Score
from benchmarks.suites import cases
from benchmarks.tasks import problem

_UNTIMED_LIMIT = 180  # seconds, to load, compile or judge
_REPEAT_FOR = 0.25  # seconds; the best time of the repeats counts
_REPEAT_BELOW = 0.5  # seconds; a longer run is timed once
_TRACING_SLOWS = 3.0  # seconds; tracing memory adds little to a longer run
_WARM_ROWS = {True: 1500, False: 200}  # ours must be past the classroom size to load its routes


class Request(NamedTuple):
    """One run. Of a case's entrants, 0 is ours and the peers follow; None is the default fit."""

    case: str
    rows: int
    entrant: int | None
    setting: float


class Timing(NamedTuple):
    """The best wall time, the judge's score and, for us, the peak of bytes allocated."""

    seconds: float
    score: Score
    memory: int


class Workers:
    """The children, which keep their compiled code and their data from one run to the next."""

    def __init__(self) -> None:
        self._context = multiprocessing.get_context("forkserver")
        self._context.set_forkserver_preload([__name__])
        self._children: dict[str, tuple[Any, Connection]] = {}

    def time(self, library: str, request: Request, limit: float) -> Timing:
        """Return the timing. Raise `TimeoutError` past the limit, `RuntimeError` on a failure."""
        if library not in self._children:
            near, far = self._context.Pipe()
            child = self._context.Process(target=_serve, args=(far,), daemon=True)
            child.start()
            far.close()
            self._children[library] = child, near
        pipe = self._children[library][1]
        pipe.send(request)
        for patience in (_UNTIMED_LIMIT, limit, _UNTIMED_LIMIT):
            try:
                message = pipe.recv() if pipe.poll(patience) else TimeoutError()
            except EOFError:
                message = RuntimeError("the process died")
            if isinstance(message, Exception):
                self._stop(library)
                raise message
        assert isinstance(message, Timing)
        return message

    def close(self) -> None:
        for library in list(self._children):
            self._stop(library)

    def _stop(self, library: str) -> None:
        child, _ = self._children.pop(library)
        child.kill()
        child.join()


def _serve(pipe: Connection) -> None:
    warnings.simplefilter("ignore")  # the judge says who converged
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    warmed: set[tuple[Any, ...]] = set()
    while True:
        request = pipe.recv()
        try:
            for message in _stages(request, is_warm=request[:-1] in warmed):
                pipe.send(message)
            warmed.add(request[:-1])
        except Exception as error:
            pipe.send(RuntimeError(f"{type(error).__name__}: {error}"))


def _stages(request: Request, is_warm: bool) -> Iterator[Timing | None]:
    """Yield when the job is ready, when it has run once, and with its timing."""
    case, is_ours = cases()[request.case], request.entrant == 0
    entrant = OURS if request.entrant is None else (case.ours, *case.peers)[request.entrant]
    task = case.task.at_most(request.rows)
    if not is_warm and request.entrant is not None:
        entrant.prepare(problem(task.at_most(_WARM_ROWS[is_ours])), request.setting).run()
    job = entrant.prepare(problem(task), request.setting)
    yield None
    with event.install_recorder("numba:compiler_lock") as compiling:
        seconds, result, memory = _once(job, traced=is_ours)
    yield None
    if compiling.buffer:  # the warm-up took another route, so this run compiled or loaded code
        seconds, result, memory = _once(job, traced=is_ours)
    score = job.judge(result)
    if is_ours and seconds < _TRACING_SLOWS:
        seconds = _once(job)[0]
    end = time.perf_counter() + _REPEAT_FOR
    while request.entrant is not None and seconds < _REPEAT_BELOW and time.perf_counter() < end:
        seconds = min(seconds, _once(job)[0])
    yield Timing(seconds, score, memory)


def _once(job: Job, traced: bool = False) -> tuple[float, Any, int]:
    """Return the seconds that a run takes, its result and, if traced, its peak of bytes."""
    if traced:
        tracemalloc.start()
    start = time.perf_counter()
    result = job.run()
    seconds, memory = time.perf_counter() - start, tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return seconds, result, memory

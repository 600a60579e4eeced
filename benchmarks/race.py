"""Runs one case: ours first, which certifies the optimum, then each peer at its best setting.

A peer takes the loosest setting that reaches the case's accuracy. One that cannot, because of a
floor of its own, takes the loosest that reaches the floor. The fastest of those is the one to beat,
and if there is none, the most accurate run of any peer.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from math import inf, isnan, nan

from benchmarks.entrants import OURS, Case, Entrant, Score
from benchmarks.features import OUR_SGD
from benchmarks.workers import Request, Workers

_SHARP = 1e-9  # the tolerance of the fit that pins the optimum
_SHARPEN_BELOW = 1.0  # seconds; a slower fit is not repeated for that
_OUR_LIMIT = 30.0  # seconds, or twice a peer's if that is more
_NEAR = 1e-3  # a floor above this is a wrong answer
_STALLED = 0.8  # a tenfold tighter tolerance that leaves this much of the gap has met the floor


@dataclass(frozen=True)
class Run:
    """One entrant at one setting. If it was stopped, `seconds` is the limit that it passed."""

    name: str
    setting: float
    seconds: float
    gap: float = nan
    memory: int = 0
    stopped: bool = False
    error: str = ""
    at_floor: bool = False


@dataclass(frozen=True)
class Result:
    """Our run, the peer's run that it is compared with, and every run of every peer."""

    rows: int
    ours: Run
    peer: Run | None
    runs: list[Run]


def gap(value: float, optimum: float) -> float:
    """Return how far a value is from the optimum, relative to it unless it is 0."""
    return abs(value - optimum) / (abs(optimum) or 1)


def race(case: Case, workers: Workers, rows: int, libraries: list[str] | None = None) -> Result:
    """Run a case on at most that many rows, against the peers of these libraries or of all."""
    referee = _Referee(case, workers, rows)
    ours = _chosen(
        referee.search(0, case.ours, max(_OUR_LIMIT, 2 * case.limit), inf), case.accuracy
    )
    assert ours is not None
    runs: list[Run] = []
    for index, peer in enumerate(case.peers, start=1):
        if peer.is_installed and (libraries is None or peer.library in libraries):
            best = min((run.seconds for run in runs if _counts(run, case.accuracy)), default=inf)
            runs += referee.search(index, peer, case.limit, best)
    return Result(min(rows, case.task.rows), ours, _chosen(runs, case.accuracy), runs)


def _counts(run: Run, accuracy: float) -> bool:
    return run.gap <= accuracy or run.at_floor


def _chosen(runs: list[Run], accuracy: float) -> Run | None:
    def rank(run: Run) -> tuple[int, float]:
        if _counts(run, accuracy):
            return 0, run.seconds
        if not isnan(run.gap):
            return 1, run.gap
        return (3, 0) if run.error else (2, run.seconds)

    return min(runs, key=rank, default=None)


class _Referee:
    """Holds what is known of a case's optimum: a certified bound below, and our value above."""

    def __init__(self, case: Case, workers: Workers, rows: int) -> None:
        self.case, self.workers, self.rows, self.optimum = case, workers, rows, Score(nan)

    def search(self, index: int, entrant: Entrant, limit: float, best: float) -> list[Run]:
        """Loosen the setting while it is accurate, or else tighten it while that can still win."""
        patience = min(limit, 1.5 * best + 0.2)  # a first run is slower than its repeats

        def attempt(setting: float) -> Run:
            return self._run(index, entrant, setting, patience)

        runs = [attempt(entrant.settings[entrant.first])]
        if runs[0].error:
            return runs
        if runs[0].stopped and best < inf and entrant.first > 0:
            runs.append(attempt(entrant.settings[entrant.first - 1]))
        if runs[-1].gap <= self.case.accuracy:
            looser = entrant.settings[: entrant.settings.index(runs[-1].setting)]
            return _walk(runs, looser[::-1], attempt, lambda: runs[-1].gap <= self.case.accuracy)

        def has_stalled() -> bool:
            last = [run.gap for run in runs[-2:]]
            return entrant.has_floor and len(last) == 2 and _STALLED * last[0] < last[1] < _NEAR

        def can_win() -> bool:
            has_time = runs[-1].seconds < best and sum(run.seconds for run in runs) < limit
            return runs[-1].gap > self.case.accuracy and has_time and not has_stalled()

        if len(runs) == 1:
            _walk(runs, entrant.settings[entrant.first + 1 :], attempt, can_win)
        if has_stalled():
            runs[-2] = replace(runs[-2], at_floor=True)
        return runs

    def _run(self, index: int, entrant: Entrant, setting: float, limit: float) -> Run:
        name = f"{entrant.library} {entrant.name}"
        request = Request(self.case.name, self.rows, index, setting)
        try:
            seconds, score, memory = self.workers.time(entrant.library, request, limit)
        except TimeoutError:
            return Run(name, setting, limit, stopped=True)
        except RuntimeError as error:
            return Run(name, setting, nan, error=str(error))
        if index > 0:
            return Run(name, setting, seconds, self._peers_gap(score.value))
        self.optimum = score
        is_cheap = entrant is OUR_SGD or (entrant is OURS and seconds < _SHARPEN_BELOW)
        if is_cheap and gap(*score) > 10 * _SHARP:
            self._sharpen()
        return Run(name, setting, seconds, gap(score.value, self.optimum.bound), memory)

    def _sharpen(self) -> None:
        """Pin the optimum by an untimed default fit at a tighter tolerance."""
        try:
            request = Request(self.case.name, self.rows, None, _SHARP)
            value, bound = self.workers.time("convexml", request, _OUR_LIMIT).score
        except TimeoutError, RuntimeError:
            return
        self.optimum = Score(min(value, self.optimum.value), max(bound, self.optimum.bound))

    def _peers_gap(self, value: float) -> float:
        """A peer has the benefit of whatever doubt a certified fit leaves about the optimum."""
        upper, lower = self.optimum
        is_pinned = lower != 0 and gap(upper, lower) <= self.case.accuracy
        return gap(value, min(max(value, lower), upper) if is_pinned else lower)


def _walk(
    runs: list[Run],
    settings: tuple[float, ...],
    attempt: Callable[[float], Run],
    goes_on: Callable[[], bool],
) -> list[Run]:
    for setting in settings:
        if not goes_on():
            break
        runs.append(attempt(setting))
    return runs

"""Follows a method's iterates until the certificate accepts one, and records the way there."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from convexml.arrays import EPS, Array
from convexml.progress import progress
from convexml.risk import Risk, Solution, grade
from convexml.risk.bounds import dual_value, repaired
from convexml.risk.residuals import ratio
from convexml.solvers.newton import is_escaping
from convexml.solvers.options import Options

Iterates = Iterator[Callable[[], Solution]]
"""The start, then each iterate. A call puts one in the risk's terms, only if it is checked."""

_SPACING = 64  # iteration k is followed by k/64 unchecked ones: 64 records for each factor of e
_MAX_RECORDED = 2**22  # coefficients in a history: 32 MB
_CHEAP = 2e7  # operations: a factorization that every record can afford
_MATRIX_SPEEDUP = 64  # operations of a matrix product in the time an iteration spends on one entry
_SETTLING = 4  # tolerances: while P falls by more than this a record, it has further to fall
_ROUNDING_GAP = 4 * EPS
_REFINING = 250  # iterations that refining may take, beyond as many again as the certificate took


@dataclass(frozen=True)
class Check:
    """An iterate, with the bounds on the optimum that it gives."""

    iteration: int
    point: Solution
    primal: float
    dual: float
    gap: float


def checks(risk: Risk, iterates: Iterates, tol: float, limit: int) -> Iterator[Check]:
    """Check every iterate at first, then ever fewer, and lastly the one numbered `limit`."""
    due, previous = 0, np.inf
    sharp_due = cost = _factoring_cost(risk)
    for k, iterate in enumerate(iterates):
        if k < due:
            continue
        point = iterate()
        f = risk.scores(point.w, point.b)
        primal = risk.objective(point.w, f)
        scale = max(primal, risk.floor)
        is_last = k == limit or not np.isfinite(primal) or is_escaping(risk, f)
        is_settling = abs(previous - primal) <= _SETTLING * tol * scale
        if is_last or cost == 0 or (is_settling and k >= sharp_due):
            dual, sharp_due = grade(risk, point, tol).dual, k + cost
        else:
            u = risk.multipliers(f) if point.u is None else point.u
            dual = max(0.0, dual_value(risk, repaired(risk, u, None), point.b))
        yield Check(k, point, primal, dual, ratio(abs(primal - dual), scale))
        if is_last:
            return
        due, previous = min(k + 1 + k // _SPACING, limit), primal


def run(checked: Iterator[Check], options: Options, *, refine: bool = False) -> Solution:
    """Return the first iterate that is certified, or else the last, with the history up to it.

    A gap of tol leaves the coefficients uncertain by about √tol. With `refine`, descent goes on
    for a while toward a gap of tol³, and the best iterate is returned.
    """
    aim = min(options.tol, max(options.tol**3, _ROUNDING_GAP)) if refine else options.tol
    records: list[tuple[int, float, float, Array]] = []
    best, end = None, np.inf
    with progress(options.solver, options.verbose, options.max_iter) as report:
        for check in checked:
            report(check.iteration, check.gap)
            if len(records) > max(_MAX_RECORDED // check.point.w.size, 2):
                del records[1::2]
            records.append(_record(check))
            if check.gap <= (best.gap if best else options.tol):
                best, end = check, min(end, 2 * check.iteration + _REFINING)
            if check.gap <= aim or check.iteration >= end:
                break
    best = best or check
    records = [*(record for record in records if record[0] < best.iteration), _record(best)]
    columns = map(np.array, zip(*records, strict=True))
    history = dict(zip(("iteration", "primal", "dual", "theta"), columns, strict=True))
    return replace(best.point, iterations=best.iteration, history=history)


def _record(check: Check) -> tuple[int, float, float, Array]:
    return check.iteration, check.primal, check.dual, np.append(check.point.b, check.point.w)


def _factoring_cost(risk: Risk) -> int:
    """Return how many iterations take as long as the factorization that sharpens a bound."""
    m, n = risk.y.size, risk.design.width
    operations = m * n * min(m, n)
    if risk.has_kernel or operations <= _CHEAP:
        return 0
    return int(1 + operations // (_MATRIX_SPEEDUP * (risk.features.X.size + m)))

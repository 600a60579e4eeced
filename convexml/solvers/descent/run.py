"""Follows a method's iterates until the certificate accepts one, and records the way there."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from convexml.arrays import Array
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
_SETTLING = 4  # tolerances: while P falls by more than this a record, it has further to fall


def run(
    risk: Risk,
    iterates: Iterates,
    options: Options,
    limit: int,
    watch: Callable[[int, float], None] | None = None,
) -> Solution:
    """Return the first checked iterate that is certified, or else the one numbered `limit`.

    `watch` is shown the number and the objective of each checked iterate.
    """
    m, n = risk.y.size, risk.design.width
    is_cheap = m * n * min(m, n) <= _CHEAP
    records: list[tuple[int, float, float, Array]] = []
    due, previous = 0, np.inf
    with progress(options.solver, options.verbose, options.max_iter) as report:
        for k, iterate in enumerate(iterates):
            if k < due:
                continue
            point = iterate()
            f = risk.scores(point.w, point.b)
            primal = risk.objective(point.w, f)
            if watch:
                watch(k, primal)
            scale = max(primal, risk.floor)
            is_last = k == limit or not np.isfinite(primal) or is_escaping(risk, f)
            if is_cheap or is_last or abs(previous - primal) <= _SETTLING * options.tol * scale:
                dual = grade(risk, point, options.tol).dual
            else:
                u = risk.multipliers(f) if point.u is None else point.u
                dual = max(0.0, dual_value(risk, repaired(risk, u, None), point.b))
            if len(records) > max(_MAX_RECORDED // n, 2):
                del records[1::2]
            records.append((k, primal, dual, np.append(point.b, point.w)))
            gap = ratio(abs(primal - dual), scale)
            report(k, gap)
            if is_last or gap <= options.tol:
                break
            due, previous = min(k + 1 + k // _SPACING, limit), primal
    columns = map(np.array, zip(*records, strict=True))
    history = dict(zip(("iteration", "primal", "dual", "theta"), columns, strict=True))
    return replace(point, iterations=k, history=history)

"""Descent that needs no learning rate: the choice of method and of coordinates.

Columns are first only centred and scaled. If that leaves the descent slow, they are whitened.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import islice

import numpy as np
from sklearn.utils import check_random_state

from convexml.arrays import Array
from convexml.risk import Risk, Solution
from convexml.risk.bounds import repaired
from convexml.risk.curvature import is_factorable
from convexml.solvers.bases import determined
from convexml.solvers.descent import batch
from convexml.solvers.descent.coordinates import Coordinates
from convexml.solvers.descent.kernelized import as_expansion, in_features
from convexml.solvers.descent.run import Iterates, checks, run
from convexml.solvers.existence import require_overlap
from convexml.solvers.margins import settled
from convexml.solvers.options import Options

Method = Callable[[Coordinates, Array, Array], Iterator[tuple[Array, Array]]]

_PATIENCE = 100  # iterations before whitening, and one more a column: about what whitening costs
_MAX_WHITENED = 2**25, 1000  # entries and rank: 270 MB, and a few seconds
_SMALL = 10_000  # entries of X up to which refining takes a fraction of a second
_WORK = 2e10  # entries of X that are visited when `max_iter` is None: about a minute
_LIMITS = 1000, 50_000  # the fewest and the most iterations that this work may come to


def solve(risk: Risk, options: Options, start: Solution | None) -> Solution:
    """Descend from `start`, or from 0, until the gap closes or the iterations run out."""
    explicit = in_features(risk)
    if start is None or risk.has_kernel:
        start = explicit.origin()
    iterates = _iterates(risk, explicit, _method(risk, options), start)
    affordable = int(np.clip(_WORK / (explicit.features.X.size + risk.y.size), *_LIMITS))
    checked = checks(risk, iterates, options.tol, options.max_iter or affordable)
    return run(checked, options, refine=explicit.features.X.size <= _SMALL)


def _method(risk: Risk, options: Options) -> Method:
    is_hinge = risk.loss.curvature is None
    if options.solver == "gd":
        return batch.primal_dual if is_hinge else batch.accelerated
    from convexml.solvers.descent import stochastic  # loads Numba

    method = stochastic.primal_dual if is_hinge else stochastic.accelerated
    return partial(method, random=check_random_state(options.random_state))


def _iterates(risk: Risk, explicit: Risk, method: Method, start: Solution) -> Iterates:
    space = Coordinates.scaled(explicit)
    v, a = space.enter(start), np.zeros(risk.y.size)
    yield partial(_solution, risk, space, v, a)
    m, n = explicit.features.X.shape
    can_whiten = m * n <= _MAX_WHITENED[0] and min(m, n) <= _MAX_WHITENED[1]
    patience = _PATIENCE + min(m, n) if can_whiten and risk.is_rotation_invariant else None
    for v, a in islice(method(space, v, a), patience):  # noqa: B020
        yield partial(_solution, risk, space, v, a)
    point = space.leave(v)
    require_overlap(explicit, point)  # descent is slow, too, where there is no optimum to reach
    space = Coordinates.whitened(explicit)
    for each in method(space, space.enter(point), a):
        yield partial(_solution, risk, space, *each)


def _solution(risk: Risk, space: Coordinates, v: Array, a: Array) -> Solution:
    """Return an iterate as a point of the risk, in the form that the other routes give."""
    point = space.leave(v)
    if risk.loss.curvature is None:
        u = repaired(risk, risk.c * a, None).u
        return settled(risk, replace(point, w=u if risk.has_kernel else point.w, u=u))
    if risk.has_kernel:
        return as_expansion(risk, point)
    m, n = risk.features.X.shape
    # The method's own multipliers close the gap sooner than −cℓ′(f). They are used only where a
    # Newton step can find as good a bound from the coefficients alone, as `certify` must.
    own = risk.c * a if n <= m and is_factorable((m, n)) else None
    return replace(determined(risk, point), u=own)

"""The self-tuning batch methods. An iteration multiplies once by Z and once by its transpose.

Each takes a start (v, a) and yields the iterates, where cᵢaᵢ is the multiplier of row i.
"""

from collections.abc import Iterator
from itertools import count

import numpy as np

from convexml.arrays import Array
from convexml.solvers.descent.coordinates import Coordinates
from convexml.solvers.descent.tuning import Momentum, rebalanced

_GROWTH = 1.1  # of the step, at each iteration: about one in seven is then retried
_MAX_STEP = 1e100  # where nothing curves, the step would grow to overflow
_SUFFICIENT, _NECESSARY, _OVERDUE = 0.2, 0.8, 0.36  # the usual thresholds for restarting


def accelerated(space: Coordinates, v: Array, a: Array) -> Iterator[tuple[Array, Array]]:
    """Proximal gradient steps with Nesterov's momentum, for a smooth loss.

    The step grows until it exceeds 1/curvature, measured between its two ends, and is then halved.
    """
    c, y, slope = space.risk.c, space.risk.y, space.risk.loss.slope
    f, step, momentum = space.Z @ v, 1.0, Momentum()
    ahead, f_ahead = v, f
    while True:
        slopes = slope(f_ahead, y)
        force = -space.pull(c * slopes)
        while True:
            new = space.prox(ahead + step * force, step)
            move = new - ahead
            df = space.Z @ move
            a = -slope(f_ahead + df, y)
            if step * (c * (-a - slopes) @ df) <= move @ move or step == 0:
                break
            step /= 2
        yield new, a
        share = momentum.share(move, new - v)
        ahead = new + share * (new - v)
        v, f_ahead = new, space.Z @ ahead
        step = min(step * _GROWTH, _MAX_STEP)


def primal_dual(space: Coordinates, v: Array, a: Array) -> Iterator[tuple[Array, Array]]:
    """For the hinge: a proximal step down in v, then a projected step up in α (Chambolle and Pock).

    Each step is reflected and drawn toward an anchor (Halpern), which damps the circling about the
    saddle point. The anchor moves up whenever the steps have shrunk enough, or stop shrinking.
    """
    c, y, Z = space.risk.c, space.risk.y, space.Z
    alpha, balance = y * a, 1.0
    anchor, since, first, last = (v, alpha), 0, 0.0, 0.0
    for k in count():
        down, up = 1 / (balance * space.norm), balance / space.norm
        new_v = space.prox(v + down * space.pull(c * y * alpha), down)
        new_alpha = np.clip(alpha + up * (1 - y * (Z @ (2 * new_v - v))), 0, 1)
        yield new_v, y * new_alpha
        size = np.sqrt(((new_v - v) ** 2).sum() / down + c @ (new_alpha - alpha) ** 2 / up)
        first = first if since else size
        has_shrunk = size <= _SUFFICIENT * first or last < size <= _NECESSARY * first
        if since and (has_shrunk or since >= _OVERDUE * k):
            balance = rebalanced(balance, new_v - anchor[0], np.sqrt(c) * (new_alpha - anchor[1]))
            anchor = v, alpha = new_v, new_alpha
            since = 0
        else:
            since, last = since + 1, size
            v = (since * (2 * new_v - v) + anchor[0]) / (since + 1)
            alpha = (since * (2 * new_alpha - alpha) + anchor[1]) / (since + 1)

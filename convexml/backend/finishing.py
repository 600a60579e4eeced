"""The exact optimum of a small QP, from a point that a faster method has brought near it."""

from dataclasses import replace

from convexml.arrays import Array
from convexml.backend.engines import run_osqp
from convexml.backend.qp import QP
from convexml.backend.refine import Point, refine

_ITERATIONS = 50  # of OSQP, and of refinement: a warm start that needs more was not near


def finish(original: QP, x: Array, y: Array) -> tuple[Point, int]:
    """Run OSQP from (x, y) and refine its answer. Return that, and the iterations taken."""
    qp, x_unit, y_unit = original.equilibrated()
    answer = run_osqp(qp, _ITERATIONS, start=(x / x_unit, y / y_unit))
    point, steps = refine(qp, answer.x, answer.y, _ITERATIONS)
    return replace(point, x=point.x * x_unit, y=point.y * y_unit), answer.iterations + steps

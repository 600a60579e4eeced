"""The values, multipliers and status on a cvxpy problem, saved so that they can be put back."""

from collections.abc import Iterator
from contextlib import contextmanager

import cvxpy as cp


class State:
    """What solving would overwrite on a problem, as it is now. cvxpy has no public copy of it."""

    def __init__(self, problem: cp.Problem) -> None:
        multipliers = [y for constraint in problem.constraints for y in constraint.dual_variables]
        places = [(leaf, "_value") for leaf in [*problem.variables(), *multipliers]]
        places += [(problem, name) for name in ("_value", "_status", "_solution")]
        self._saved = [(owner, name, getattr(owner, name)) for owner, name in places]

    def restore(self) -> None:
        for owner, name, value in self._saved:
            setattr(owner, name, value)


@contextmanager
def borrowed(problem: cp.Problem) -> Iterator[None]:
    """Put the problem's state back on leaving, however that happens."""
    state = State(problem)
    try:
        yield
    finally:
        state.restore()

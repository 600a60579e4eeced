"""The Lagrange dual of any cvxpy problem, derived as on a blackboard.

`lagrangian` collects what multiplies each primal variable, with `adjoints` for the linear atoms
and `conjugates` for the others. `elimination` solves for the dual variables that a textbook would
not keep, `recovery` goes back to the primal, and `steps` prints the argument. They all compute
with `forms`.
"""

from convexml.duality.derive.dual import Dual, dualize

__all__ = ["Dual", "dualize"]

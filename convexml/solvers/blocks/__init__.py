"""The kernel SVM beyond classroom size: block ascent on its dual, with K never stored whole.

`route` states the plan and `ascent` carries it out. `dual` measures the rows and picks each block,
`smo` and `active_set` solve one, and `columns` supplies the kernel.
"""

from convexml.solvers.blocks.route import solve, solve_all

__all__ = ["solve", "solve_all"]

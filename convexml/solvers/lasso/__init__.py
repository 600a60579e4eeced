"""The lasso beyond classroom size: coordinate descent on a working set of columns."""

from convexml.solvers.lasso.working import solve

__all__ = ["solve"]

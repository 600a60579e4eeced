"""The KKT conditions of any convex cvxpy problem, at the values that are on it.

`lifting` and `atoms` rewrite the problem as affine rows linked by simple functions, `expansion`
expands those about the point, `stationarity` measures the Lagrangian's slope, and `check` judges.
"""

from convexml.duality.kkt.check import check_kkt

__all__ = ["check_kkt"]

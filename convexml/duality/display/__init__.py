"""Any cvxpy problem, constraint or expression, printed as a textbook would."""

from convexml.duality.display.formula import Formula, show

__all__ = ["Formula", "show"]

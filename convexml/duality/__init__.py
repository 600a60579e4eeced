"""Duality for any cvxpy problem: solve it, check its KKT conditions, derive and print its dual."""

from convexml.duality.derive import Dual, dualize
from convexml.duality.display import Formula, show
from convexml.duality.kkt import check_kkt
from convexml.duality.solving import solve

__all__ = ["Dual", "Formula", "check_kkt", "dualize", "show", "solve"]

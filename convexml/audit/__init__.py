"""Asks of a model whether it is optimal, whether solvers agree, and what its constraints cost."""

from convexml.audit.certifying import certify
from convexml.audit.costs import constraint_costs
from convexml.audit.cross_checking import cross_check

__all__ = ["certify", "constraint_costs", "cross_check"]

"""Asks of a model whether it is optimal, whether solvers agree, and what its constraints cost."""

from convexml.audit.certifying import certify
from convexml.audit.costs import constraint_costs

__all__ = ["certify", "constraint_costs"]

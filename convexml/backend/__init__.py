"""The one door to cvxpy's solvers. What comes back is a claim, for a certificate to judge."""

from convexml.backend.door import Form, Outcome, is_qp, run
from convexml.backend.recession import steepest_ray

__all__ = ["Form", "Outcome", "is_qp", "run", "steepest_ray"]

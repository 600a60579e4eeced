"""The one door to cvxpy's solvers. What comes back is a claim, for a certificate to judge."""

from convexml.backend.door import Form, Outcome, run
from convexml.backend.finishing import finish
from convexml.backend.recession import descent_rays
from convexml.backend.standard import is_qp

__all__ = ["Form", "Outcome", "descent_rays", "finish", "is_qp", "run"]

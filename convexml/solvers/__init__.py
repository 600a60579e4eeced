"""The routes to an optimum. Each is `solve(risk, options, start)`, and returns a `Solution`.

No route grades itself: `optimize` hands every answer to the one certificate.
"""

from convexml.solvers.driver import Optimum, optimize
from convexml.solvers.options import Options
from convexml.solvers.routes import DESCENT, named_routes

__all__ = ["DESCENT", "Optimum", "Options", "named_routes", "optimize"]

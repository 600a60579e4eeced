"""The certificate of the 0/1 loss: its objective on the data, beside the bound of a search."""

import numpy as np

from convexml.certificate import Certificate
from convexml.risk.model import Risk, Solution
from convexml.risk.residuals import ratio

_NO_KKT = "The 0/1 loss is not convex, so the KKT conditions do not apply."


def grade_search(risk: Risk, solution: Solution, tol: float) -> Certificate:
    """Judge a point by its own objective. A bound above that is wrong, and passes no more."""
    primal = risk.objective(solution.w, risk.scores(solution.w, solution.b))
    bound = max(solution.bound, 0.0)
    gap = ratio(abs(primal - bound), primal)
    reasons = () if gap <= tol else (f"The gap, {gap:.1e}, is above the tolerance.",)
    return Certificate(
        primal=primal,
        dual=bound,
        gap=gap,
        stationarity=np.nan,
        primal_feasibility=0.0,
        dual_feasibility=np.nan,
        complementarity=np.nan,
        method="search",
        optimal=not reasons,
        tol=tol,
        notes=(*reasons, _NO_KKT, *risk.design.assumptions),
    )

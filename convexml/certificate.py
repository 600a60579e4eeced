"""The record of how close a point is to optimal, and what that claim rests on."""

import math
from dataclasses import dataclass, field
from typing import Literal

from convexml.pickling import PickledByPublicName
from convexml.tables import PrintsAsTables, Table

Method = Literal["bound", "kkt", "search"]

_GROUNDS = {
    "bound": "by a dual bound",
    "kkt": "by the KKT conditions",
    "search": "by the bound of a branch-and-bound search",
}


@dataclass(frozen=True)
class Residuals(PickledByPublicName):
    """One constraint's relative KKT residuals.

    Attributes
    ----------
    primal_feasibility : float
        How far the constraint is violated.
    dual_feasibility : float
        How far its multiplier is from the sign, or cone, that it must have.
    complementarity : float
        The size of multiplier times slack.
    worst : tuple of int
        The index of the entry that is furthest off; empty for a scalar constraint.

    Examples
    --------
    >>> import convexml as cm
    >>> svm = cm.HardMarginSVM().fit([[0], [2], [5]], [0, 1, 1])
    >>> svm.certificate_.by_constraint["alpha"].primal_feasibility < 1e-12
    True
    """

    primal_feasibility: float
    dual_feasibility: float
    complementarity: float
    worst: tuple[int, ...] = ()


@dataclass(frozen=True, repr=False)
class Certificate(PrintsAsTables, PickledByPublicName):
    """The evidence that a point is optimal, or the measure of how far it is not.

    For a minimization, weak duality gives dual ≤ optimum ≤ primal, so a small gap between the two
    values proves that both are near the optimum.

    Attributes
    ----------
    primal, dual : float
        The two objective values, in the problem's own sense and units.
    gap : float
        Their relative difference.
    stationarity, primal_feasibility, dual_feasibility, complementarity : float
        The four KKT residuals, each relative to the largest term that it sums.
    method : {"bound", "kkt", "search"}
        What `optimal` rests on. With "bound" the dual point is feasible, so `dual` is a true bound.
        With "kkt" it is the Lagrangian's value, and the residuals decide. With "search" it is the
        bound that branch and bound reached.
    optimal : bool
        The verdict at `tol`. NaN never passes.
    tol : float
        The tolerance that was asked for.
    by_constraint : dict of str to Residuals
        The residuals of each constraint, by label.
    notes : tuple of str
        Why the verdict is negative, and anything that it assumes.

    Examples
    --------
    >>> import convexml as cm
    >>> certificate = cm.Ridge(lam=2).fit([[0], [1], [2]], [0, 1, 2]).certificate_
    >>> round(certificate.primal, 9), round(certificate.dual, 9), certificate.optimal
    (0.5, 0.5, True)
    """

    primal: float
    dual: float
    gap: float
    stationarity: float
    primal_feasibility: float
    dual_feasibility: float
    complementarity: float
    method: Method
    optimal: bool
    tol: float
    by_constraint: dict[str, Residuals] = field(default_factory=dict)
    notes: tuple[str, ...] = ()

    @property
    def shortfall(self) -> tuple[bool, float]:
        """A key that sorts certificates from best to worst: by verdict, then by error."""
        total = abs(self.gap) + self.primal_feasibility
        return not self.optimal, math.inf if math.isnan(total) else total

    def _tables(self) -> list[Table]:
        verdict = "Optimal" if self.optimal else "NOT certified optimal"
        rows = [
            ("primal value", f"{self.primal:.12g}"),
            ("dual value", f"{self.dual:.12g}"),
            ("relative gap", f"{self.gap:.1e}"),
        ]
        if self.method != "search":
            rows += [
                ("stationarity", f"{self.stationarity:.1e}"),
                ("primal feasibility", f"{self.primal_feasibility:.1e}"),
                ("dual feasibility", f"{self.dual_feasibility:.1e}"),
                ("complementarity", f"{self.complementarity:.1e}"),
            ]
        title = f"{verdict} {_GROUNDS[self.method]}, at tol = {self.tol:g}"
        summary = Table(rows, title=title, notes=self.notes)
        return [summary, self._constraint_table()] if self.by_constraint else [summary]

    def _constraint_table(self) -> Table:
        header = ("label", "primal feas.", "dual feas.", "complementarity", "worst entry")
        rows = [
            (
                label,
                f"{residuals.primal_feasibility:.1e}",
                f"{residuals.dual_feasibility:.1e}",
                f"{residuals.complementarity:.1e}",
                ", ".join(map(str, residuals.worst)),
            )
            for label, residuals in self.by_constraint.items()
        ]
        return Table(rows, header, title="By constraint")

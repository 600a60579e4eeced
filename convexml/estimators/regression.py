"""Least squares, ridge and the lasso. `docs/models.md` lists the keywords that all models share."""

from dataclasses import dataclass
from functools import partial
from typing import ClassVar

import cvxpy as cp

from convexml import programs
from convexml.estimators import settings
from convexml.estimators.builtin import Descends
from convexml.estimators.tasks import Regressor
from convexml.risk import L1, L2, SQUARED, Design, Loss, Penalty
from convexml.solvers.options import Program


class _SquaredLoss(Regressor, Descends):
    _rules: ClassVar = {"lam": settings.NON_NEGATIVE}

    def _loss(self) -> Loss:
        return SQUARED


@dataclass(eq=False, repr=False)
class LeastSquares(_SquaredLoss):
    """minimize ½ Σ sᵢ(xᵢ·w + b − yᵢ)²

    Where columns depend on each other, the fit is the minimizer of least ‖w‖.

    Attributes
    ----------
    coef_ : array of shape (n,)
    intercept_ : float
    certificate_ : Certificate

    Examples
    --------
    >>> model = LeastSquares().fit([[0], [1], [2]], [1, 3, 5])
    >>> model.coef_, model.intercept_, model.certificate_.optimal
    (array([2.]), 1.0, True)
    """

    def _program(self) -> Program:
        return programs.least_squares


@dataclass(eq=False, repr=False)
class Ridge(_SquaredLoss):
    """minimize ½ Σ sᵢ(xᵢ·w + b − yᵢ)² + (λ/2)‖w‖²

    Parameters
    ----------
    lam : float, default 1.0
        λ ≥ 0, which is scikit-learn's `alpha`. The intercept b is not penalized.

    Examples
    --------
    >>> model = Ridge(lam=2).fit([[0], [1], [2]], [1, 3, 5])
    >>> model.coef_, model.intercept_
    (array([1.]), 2.0)
    """

    lam: float = 1.0

    def _program(self) -> Program:
        return partial(programs.ridge, lam=cp.Constant(float(self.lam), name="lambda"))


@dataclass(eq=False, repr=False)
class Lasso(_SquaredLoss):
    """minimize ½ Σ sᵢ(xᵢ·w + b − yᵢ)² + λ‖w‖₁

    A coefficient that is 0 at the optimum is exactly 0 in `coef_`.

    Parameters
    ----------
    lam : float, default 1.0
        λ ≥ 0, which is m times scikit-learn's `alpha`.

    Examples
    --------
    >>> Lasso(lam=1).fit([[0, 1], [1, 0], [2, 1]], [1, 3, 5]).coef_
    array([1.5, 0. ])
    """

    lam: float = 1.0

    def _program(self) -> Program:
        return partial(programs.lasso, lam=cp.Constant(float(self.lam), name="lambda"))

    def _penalty(self, design: Design) -> Penalty:
        return L1(float(self.lam)) if self.lam else L2(0.0)

"""L-BFGS and descent, on the network's objective."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import OptimizeResult, minimize

from convexml.arrays import Array
from convexml.network.objective import Objective

RATE_GROWTH = 1.1
"""Slow enough that, against the halving of the rate, about one pass in eight is undone."""

MANY_ROWS = 2000
"""From here up, a pass of stochastic descent has steps enough to outrun L-BFGS from the start."""


class Plan(NamedTuple):
    """Descent's first rate and batch size, its source of shuffles, and when to stop."""

    rate: float
    batch_size: int
    random: np.random.RandomState
    tol: float
    max_iter: int


class Run(NamedTuple):
    """Where a solver ended, the gradient there, and J after each iteration."""

    v: Array
    gradient: Array
    history: list[float]


def lbfgs(J: Objective, v: Array, plan: Plan) -> Run:
    """Minimize J from v, until no partial derivative exceeds `tol`.

    On many rows, the first iteration is a pass of stochastic descent.
    """
    history: list[float] = []
    if J.rows >= MANY_ROWS:
        v, gradient, history = descend(J, v, plan._replace(max_iter=1))
        if plan.max_iter == 1:
            return Run(v, gradient, history)

    def report(intermediate_result: OptimizeResult) -> None:
        history.append(intermediate_result.fun)

    options = {
        "gtol": plan.tol,
        "ftol": 0,
        "maxiter": plan.max_iter - len(history),
        "maxfun": np.inf,
    }
    result = minimize(J, v, jac=True, method="L-BFGS-B", callback=report, options=options)
    return Run(result.x, result.jac, history)


def descend(J: Objective, v: Array, plan: Plan) -> Run:
    """Repeat v ← v − η∇J over shuffled batches of rows, until no partial derivative exceeds `tol`.

    A pass that does not lower J is undone; then η is halved, and the batches are doubled, so that
    their noise dies away as the minimum nears. After a step on all the rows, η is the reciprocal of
    the curvature that the step met (Barzilai and Borwein's rate). After any other, it grows.
    """
    rate, batch_size, history = plan.rate, plan.batch_size, []
    cost, gradient = J(v)
    for _ in range(plan.max_iter):
        if np.abs(gradient).max() <= plan.tol:
            break
        with np.errstate(over="ignore", invalid="ignore"):  # a pass that overflows is undone
            if batch_size >= J.rows:
                trial = v - rate * gradient
            else:
                trial, order = v.copy(), plan.random.permutation(J.rows)
                for batch in np.array_split(order, J.rows // batch_size):
                    trial -= rate * J(trial, batch)[1]
            trial_cost, trial_gradient = J(trial)
        if trial_cost < cost:
            step, change = trial - v, trial_gradient - gradient
            curved = batch_size >= J.rows and step @ change > 0
            rate = step @ change / (change @ change) if curved else rate * RATE_GROWTH
            v, cost, gradient = trial, trial_cost, trial_gradient
        else:
            rate, batch_size = rate / 2, min(2 * batch_size, J.rows)
        history.append(cost)
    return Run(v, gradient, history)

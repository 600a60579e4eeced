"""What a route is told, beside the problem."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import cvxpy as cp

Program = Callable[..., cp.Problem]


@dataclass(frozen=True)
class Options:
    """An estimator's settings, and its declared programs with the hyperparameters filled in."""

    program: Program
    dual: Program | None = None
    solver: str = "auto"
    form: str = "auto"
    tol: float = 1e-6
    max_iter: int | None = None
    learning_rate: float | None = None
    random_state: Any = None
    n_jobs: int | None = None
    verbose: bool = False

"""What a route is told, beside the problem."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import cvxpy as cp
import numpy as np

from convexml.arrays import Array

Program = Callable[..., cp.Problem]


@dataclass(frozen=True)
class Options:
    """An estimator's settings, and its declared programs with the hyperparameters filled in.

    `shift` and `level` are the offsets that were taken from the user's columns and target.
    """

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
    shift: Array = field(default_factory=lambda: np.zeros(0))
    level: float = 0.0

"""`@classifier` and `@regressor`: from a function that writes a program, to an estimator class."""

import operator
import sys
from collections.abc import Callable
from dataclasses import field, fields, make_dataclass
from functools import partial
from typing import Any, ClassVar, SupportsIndex

import cvxpy as cp
import numpy as np

from convexml.estimators import settings
from convexml.estimators.base import Model, stacked
from convexml.estimators.declaration import SUPPLIED, asks_for, declare, parameters_of
from convexml.estimators.fits import Fit
from convexml.estimators.sample import Sample
from convexml.estimators.symmetry import require_kernelizable
from convexml.estimators.tasks import Classifier, Regressor
from convexml.pickling import PublicName
from convexml.risk import Solution
from convexml.solvers.declared import require_few_entries
from convexml.solvers.options import Program

_PROBED_COLUMNS = 1000


class Custom(Model):
    """A model whose program is the user's function."""

    function: ClassVar[Program]
    _rules: ClassVar = {"solver": settings.one_of(["auto", "osqp", "clarabel"])}
    _omits_constant = False

    def _program(self) -> Program:
        function = type(self).function
        return partial(function, **{name: getattr(self, name) for name in _defaults(function)})

    def _sample(self, X: Any, y: Any, sample_weight: Any) -> Sample:
        if sample_weight is not None and not asks_for(type(self).function, "s"):
            raise ValueError(
                f"{type(self).__name__} would ignore sample_weight, because its function has no "
                "argument s. Add one, and weight each row's loss by it, as in s @ losses."
            )
        sample = super()._sample(X, y, sample_weight)
        if sample.kernel is not None:
            m, n = sample.X.shape
            require_few_entries(m * m, "Use fewer rows, or SVM, which never forms the Gram matrix.")
            probe = np.random.default_rng(0).normal(size=(m, np.clip(n, 2, _PROBED_COLUMNS)))
            # The function may rely on X's own width, and a term may show only at the factor's.
            for features in (probe, None):
                require_kernelizable(declare(self._program(), None, sample, features=features))
        return sample

    def _solve(self, sample: Sample, starts: list[Solution | None]) -> list[Fit]:
        require_few_entries(sample.X.size, "Use fewer rows or columns.")
        return [
            self._instance(sample, problem).solve(self.tol, self.solver, self.max_iter)
            for problem in range(len(starts))
        ]

    def _keep(self, sample: Sample, fits: list[Fit]) -> None:
        super()._keep(sample, fits)
        self.variables_ = stacked([fit.variables for fit in fits])

    def __reduce_ex__(self, protocol: SupportsIndex) -> str | tuple[Any, ...]:
        """After `Model = classifier(function)` only the function has a name to be saved by."""
        function = type(self).function
        if getattr(sys.modules.get(function.__module__), function.__name__, None) is not function:
            return super().__reduce_ex__(protocol)
        decorator = "classifier" if isinstance(self, Classifier) else "regressor"
        return operator.call, (_Decorated(decorator, function),), dict(vars(self))


class _Decorated:
    """Stands in a pickle for the class that a decorator makes of a function."""

    def __init__(self, decorator: str, function: Program) -> None:
        self.decorator, self.function = decorator, function

    def __reduce__(self) -> tuple[Any, ...]:
        return PublicName(f"convexml:{self.decorator}"), (self.function,)


def classifier(function: Callable[..., cp.Problem]) -> Any:
    """Turn a function that writes a cvxpy program into a scikit-learn classifier class.

    The function names whichever it needs of `X`, `y` (±1), `s` (the rows' weights), `w`, `b` and
    `column` (feature name → index). `X`, `y` and `s` are cvxpy constants; their arrays are
    `X.value` and so on. Arguments with defaults become hyperparameters. The class predicts by the
    sign of `X @ w + b`, one-vs-all if there are more classes, and takes `kernel=` if X appears only
    in `X @ w`, and w otherwise only in its Euclidean norm.

    After a fit it has the attributes of a built-in model, and `variables_`: the values of the
    function's own variables, by name.

    Examples
    --------
    >>> import cvxpy as cp
    >>> @classifier
    ... def SquaredHinge(X, y, w, b, C=1.0):
    ...     slack = cp.pos(1 - cp.multiply(y, X @ w + b))
    ...     return cp.Problem(cp.Minimize(cp.sum_squares(w) / 2 + C * cp.sum_squares(slack)))
    >>> model = SquaredHinge(C=10).fit([[0], [1], [3], [4]], ["a", "a", "b", "b"])
    >>> model.predict([[1.9], [2.1]]).tolist(), model.certificate_.optimal
    (['a', 'b'], True)
    """
    return _estimator_class(function, Classifier)


def regressor(function: Callable[..., cp.Problem]) -> Any:
    """Turn a function that writes a cvxpy program into a scikit-learn regressor class.

    It works as `classifier` does, with `y` the target, and predicts `X @ w + b`.

    Examples
    --------
    >>> import cvxpy as cp
    >>> @regressor
    ... def Median(X, y, w, b):
    ...     return cp.Problem(cp.Minimize(cp.norm1(X @ w + b - y)))
    >>> Median().fit([[0], [1], [2], [3], [4]], [1, 3, 50, 7, 9]).predict([[2]]).round(9)
    array([5.])
    """
    return _estimator_class(function, Regressor)


def _defaults(function: Program) -> dict[str, Any]:
    parameters = parameters_of(function).values()
    return {
        p.name: p.default for p in parameters if p.default is not p.empty and p.name not in SUPPLIED
    }


def _estimator_class(function: Program, task: type[Model]) -> Any:
    defaults = _defaults(function)
    taken = {*dir(Custom), *dir(task), *(each.name for each in fields(task)), "kernel"}
    for name in parameters_of(function):
        if name not in defaults and name not in SUPPLIED:
            raise ValueError(
                f"{function.__name__} asks for {name!r}, not one of {', '.join(SUPPLIED)}. "
                "Give it a default to make it a hyperparameter."
            )
        if name in taken or name.endswith("_"):
            raise ValueError(
                f"{function.__name__} cannot have a hyperparameter {name!r}: an estimator uses "
                "that name itself. Rename it."
            )
    made = make_dataclass(
        function.__name__,
        [(name, Any, _field(value)) for name, value in (defaults | {"kernel": None}).items()],
        bases=(Custom, task),
        namespace={"function": staticmethod(function), "__doc__": function.__doc__},
        eq=False,
        repr=False,
    )
    made.__module__, made.__qualname__ = function.__module__, function.__qualname__
    return made


def _field(default: Any) -> Any:
    """A dataclass takes a list or an array as a default only from a factory."""
    return field(default=default) if default.__hash__ else field(default_factory=lambda: default)

"""What each parameter of an estimator may be. Parameters are checked when a model is used."""

from collections.abc import Callable, Iterable
from numbers import Integral
from typing import Any

import numpy as np

from convexml.kernels.base import is_number

Rule = tuple[Callable[[Any], bool], str]

POSITIVE: Rule = (lambda value: is_number(value) and value > 0, "a finite number above 0")
NON_NEGATIVE: Rule = (lambda value: is_number(value) and value >= 0, "a finite number, 0 or above")
_FLAG: Rule = (lambda value: isinstance(value, bool | np.bool_), "True or False")


def one_of(names: Iterable[str]) -> Rule:
    options = list(names)
    wanted = "one of " + ", ".join(map(repr, options))
    return lambda value: isinstance(value, str) and value in options, wanted


def _optional(rule: Rule) -> Rule:
    return lambda value: value is None or rule[0](value), f"{rule[1]}, or None"


def _whole(holds: Callable[[Any], bool], wanted: str) -> Rule:
    return lambda value: is_number(value) and isinstance(value, Integral) and holds(value), wanted


SHARED: dict[str, Rule] = {
    "fit_intercept": _FLAG,
    "constraints": _optional((callable, "a function that returns {label: constraint}")),
    "tol": (lambda value: is_number(value) and 0 < value < 1, "a number between 0 and 1"),
    "max_iter": _optional(_whole(lambda value: value > 0, "a whole number above 0")),
    "n_jobs": _optional(_whole(lambda value: value != 0, "a whole number other than 0")),
    "learning_rate": _optional(POSITIVE),
}


def require(model: Any, name: str, rule: Rule) -> None:
    """Raise `ValueError` unless the model's parameter keeps the rule."""
    value = getattr(model, name)
    if not rule[0](value):
        raise ValueError(f"{type(model).__name__} needs {name} to be {rule[1]}; got {value!r}.")

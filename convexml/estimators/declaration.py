"""Calls a model's function, and the user's `constraints`, on named data and variables."""

import inspect
from annotationlib import Format
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import cvxpy as cp
import numpy as np

from convexml.arrays import Matrix
from convexml.estimators.sample import Sample

SUPPLIED = ("X", "y", "s", "w", "b", "column")
"""The arguments that a model's function, or a `constraints` function, may ask for."""


class Columns(dict[Any, int]):
    """Feature name → index, with an error that says where names come from."""

    def __missing__(self, name: Any) -> int:
        known = "Its columns are " + ", ".join(map(repr, self)) if self else "It has no names"
        raise ValueError(
            f"X has no column {name!r}. {known}. Names come from a DataFrame; in a Pipeline, each "
            'earlier step keeps them only after `.set_output(transform="pandas")`.'
        )


@dataclass(frozen=True)
class Declaration:
    """A program, with the leaves that it was written on."""

    problem: cp.Problem
    X: cp.Constant
    y: cp.Constant
    w: cp.Variable
    b: cp.Expression


def parameters_of(function: Callable[..., Any]) -> Mapping[str, inspect.Parameter]:
    """Return a function's parameters. Its annotations may name what only a type checker imports."""
    return inspect.signature(function, annotation_format=Format.FORWARDREF).parameters


def asks_for(function: Callable[..., Any], name: str) -> bool:
    return name in parameters_of(function)


def call(function: Callable[..., Any], /, **available: Any) -> Any:
    """Call a function with whichever of these arguments it names."""
    parameters = parameters_of(function)
    if available.get("s", 1) is None and "s" in parameters and parameters["s"].default is not None:
        available["s"] = cp.Constant(np.ones(available["y"].size), name="s")
    for name, parameter in parameters.items():
        is_required = parameter.default is parameter.empty and "VAR" not in parameter.kind.name
        if is_required and name not in available:
            raise ValueError(
                f"The function asks for {name!r}, but is given only {', '.join(SUPPLIED)}. Rename "
                "that argument, or give it a default."
            )
    try:
        return function(**{name: available[name] for name in parameters if name in available})
    except (TypeError, IndexError, AttributeError) as error:
        raise ValueError(
            f"The function failed with {type(error).__name__}: {error}. Its X, y and s are cvxpy "
            "constants, not arrays. Write y.size for len(y), and use X.value, y.value and s.value "
            "for anything that needs NumPy, such as X[y.value == 1]."
        ) from error


def arguments_for(sample: Sample, problem: int, X: Matrix, every_row: bool) -> dict[str, Any]:
    """Return what a function may ask for. Rows of zero weight are left out unless `every_row`."""
    y, s = sample.target(problem), sample.s
    if not every_row:
        y, s = sample.take(y), None if s is None else sample.take(s)
    names = () if sample.names is None else sample.names.tolist()
    return {
        "X": None if X is None else cp.Constant(X.copy(), name="L" if sample.kernel else "X"),
        "y": cp.Constant(y.copy(), name="y"),
        "s": None if s is None else cp.Constant(s.copy(), name="s"),
        "w": cp.Variable((sample.X if X is None else X).shape[1], name="w"),
        "b": cp.Variable(name="b") if sample.intercept else cp.Constant(0.0),
        "column": Columns(zip(names, range(len(names)), strict=True)),
    }


def declare(
    program: Callable[..., Any],
    constraints: Callable[..., Any] | None,
    sample: Sample,
    problem: int = 0,
    features: Matrix = None,
) -> Declaration:
    """Write the program of one of the sample's problems, in the user's own units.

    A program that takes no weights is written on the rows whose weight is positive.
    """
    every_row = asks_for(program, "s")
    X = sample.X if every_row else sample.kept_X
    if features is None:
        features = X if sample.kernel is None else sample.factor(every_row)
    arguments = arguments_for(sample, problem, features, every_row)
    written = call(program, **arguments)
    if not isinstance(written, cp.Problem):
        raise ValueError(
            f"A model's function must return a cvxpy Problem; it returned {type(written).__name__}."
        )
    if constraints is not None:
        sides = labelled(call(constraints, **arguments), {c.label for c in written.constraints})
        written = cp.Problem(written.objective, written.constraints + sides)
    return Declaration(written, *(arguments[name] for name in ("X", "y", "w", "b")))


def labelled(constraints: Any, taken: set[str]) -> list[cp.Constraint]:
    """Return what a `constraints` function gave, each constraint carrying its label."""
    if not isinstance(constraints, Mapping):
        raise ValueError(
            'A `constraints` function must return a dictionary, such as {"signs": w >= 0}; it '
            f"returned {type(constraints).__name__}."
        )
    for label, constraint in constraints.items():
        if not isinstance(constraint, cp.Constraint):
            raise ValueError(
                f"The constraint {label!r} is a {type(constraint).__name__}, not a cvxpy "
                "constraint. Give each label one comparison, such as w[0] >= w[1]."
            )
        if label in taken:
            raise ValueError(f"The model has its own constraint {label!r}. Use another label.")
    return [constraint.set_label(str(label)) for label, constraint in constraints.items()]

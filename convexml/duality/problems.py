"""What the duality tools ask of a cvxpy problem, and the names and constraints that it implies."""

from collections.abc import Iterable, Iterator

import cvxpy as cp
import numpy as np
import scipy.sparse as sp
from cvxpy.atoms.elementwise.elementwise import Elementwise


def require_convex(problem: cp.Problem) -> None:
    """Raise `ValueError`, naming the smallest offending term, unless duality applies.

    It applies to a real, continuous problem whose data are all present and whose convexity
    follows from the rules of disciplined convex programming (DCP).

    Examples
    --------
    >>> require_convex(cp.Problem(cp.Minimize(cp.Variable(name="k", integer=True))))
    Traceback (most recent call last):
    ValueError: The variable k is integer, so the problem is not convex. ...
    """
    if not isinstance(problem, cp.Problem):
        raise ValueError(
            f"Expected a cvxpy Problem, but got {type(problem).__name__}. "
            "Build one with cp.Problem(cp.Minimize(cost), constraints)."
        )
    for variable in problem.variables():
        for kind in ("boolean", "integer"):
            if variable.attributes[kind]:
                raise ValueError(
                    f"The variable {variable.name()} is {kind}, so the problem is not convex. "
                    f"Drop `{kind}=` to work with its continuous relaxation."
                )
    for parameter in problem.parameters():
        if parameter.value is None:
            raise ValueError(f"The parameter {parameter.name()} has no value. Set its `.value`.")
    places = ["the objective", *(f"constraint '{name}'" for name in constraint_names(problem))]
    for place, part in zip(places, [problem.objective, *problem.constraints], strict=True):
        _require_real_numbers(part, place)
        _require_dcp(part, place)


def constraint_names(problem: cp.Problem) -> list[str]:
    """Return a distinct name for each constraint: its label, or else its position in the list.

    Examples
    --------
    >>> x = cp.Variable()
    >>> constraints = [(x >= 0).set_label("mu"), x <= 2, (x <= 3).set_label("mu")]
    >>> constraint_names(cp.Problem(cp.Minimize(x), constraints))
    ['mu', 'c1', 'mu_2']
    """
    labels = {constraint.label for constraint in problem.constraints}
    return distinct(
        constraint.label or (f"c{i}_" if f"c{i}" in labels else f"c{i}")
        for i, constraint in enumerate(problem.constraints)
    )


def variable_names(problem: cp.Problem) -> dict[int, str]:
    """Return a distinct name for each variable, by its id."""
    variables = problem.variables()
    names = distinct(variable.name() for variable in variables)
    return {variable.id: name for variable, name in zip(variables, names, strict=True)}


def distinct(names: Iterable[str]) -> list[str]:
    """Return the names with each repeat numbered, and every first use unchanged."""
    wanted = list(names)
    taken, uses, result = set(wanted), dict.fromkeys(wanted, 0), []
    for name in wanted:
        uses[name] += 1
        while uses[name] > 1 and f"{name}_{uses[name]}" in taken:
            uses[name] += 1
        result.append(name if uses[name] == 1 else f"{name}_{uses[name]}")
    return result


def attribute_constraints(variable: cp.Variable) -> list[cp.Constraint]:
    """Return the constraints that a variable's attributes impose, for which cvxpy keeps no duals.

    They are unlabelled, and written on `variable` itself. Infinite bounds are left out.

    Examples
    --------
    >>> x = cp.Variable(2, name="x", bounds=[0, np.inf])
    >>> [str(constraint) for constraint in attribute_constraints(x)]
    ['0.0 <= x']
    """
    constraints = list(variable.domain)  # signs, bounds and semidefiniteness
    has = variable.attributes
    if (has["symmetric"] or has["PSD"] or has["NSD"]) and variable.shape[-1] > 1:
        constraints.append(variable == cp.swapaxes(variable, -2, -1))
    if has["diag"] or variable.sparse_idx is not None:
        zero = np.ones(variable.shape, dtype=bool)
        zero[np.diag_indices(variable.shape[-1]) if has["diag"] else variable.sparse_idx] = False
        if zero.any():
            constraints.append(variable[zero] == 0)
    return constraints


def subexpressions(roots: Iterable[cp.Expression]) -> Iterator[cp.Expression]:
    """Yield each node of the given trees once, after all of its arguments."""
    seen = set()
    stack = [(root, False) for root in reversed(list(roots))]
    while stack:
        node, is_ready = stack.pop()
        if is_ready:
            yield node
        elif id(node) not in seen:
            seen.add(id(node))
            # The problem inside `partial_optimize` holds its constraints in a list.
            args = [a for arg in node.args for a in (arg if isinstance(arg, list) else [arg])]
            stack += [(node, True), *((arg, False) for arg in reversed(args))]


def _require_real_numbers(part: cp.Objective | cp.Constraint, place: str) -> None:
    # An infinite side of an inequality is the usual way to write "no bound".
    is_inequality = isinstance(part, cp.constraints.Inequality)
    sides = list(zip(part.args, [np.inf, -np.inf], strict=True)) if is_inequality else []
    for leaf in filter(_is_source, subexpressions(part.args)):
        if leaf.is_complex():
            raise ValueError(
                f"The term {_text(leaf)} in {place} is complex. "
                "Write the problem in its real and imaginary parts."
            )
        if not leaf.is_constant():
            continue
        with np.errstate(all="ignore"):
            value = leaf.value
        entries = sp.coo_array(value).data if sp.issparse(value) else value
        if np.isfinite(entries).all():
            continue
        is_bound = any(
            side.is_constant() and _holds(side, leaf) and not np.any(side.value == impossible)
            for side, impossible in sides
        )
        if np.isnan(entries).any() or not is_bound:
            fault = "NaN" if np.isnan(entries).any() else "an infinite value"
            raise ValueError(
                f"The data {_text(leaf)} in {place} contains {fault}. Drop or fill those entries."
            )


def _is_source(node: cp.Expression) -> bool:
    """Tell whether a bad number can start here: in a leaf, or in a term such as log(0)."""
    return not node.args or (isinstance(node, Elementwise) and node.is_constant())


def _holds(expression: cp.Expression, leaf: cp.Expression) -> bool:
    return any(node is leaf for node in subexpressions([expression]))


def _require_dcp(part: cp.Objective | cp.Constraint, place: str) -> None:
    if isinstance(part, cp.constraints.FiniteSet):
        raise ValueError(f"The problem is not convex: {place} allows only a finite set of values.")
    if part.is_dcp():
        return
    rules = "Rewrite it by the rules of disciplined convex programming (DCP)."
    for node in subexpressions(part.args):
        if not node.is_dcp():
            raise ValueError(
                f"The term {_text(node)} in {place} is not known to be convex or concave. {rules}"
            )
    if isinstance(part, cp.constraints.Inequality):
        needs = ["convex", "concave"]
    elif isinstance(part, cp.Maximize | cp.constraints.NonNeg):
        needs = ["concave"]
    elif isinstance(part, cp.Minimize | cp.constraints.NonPos):
        needs = ["convex"]
    else:
        needs = ["affine"] * len(part.args)
    term, need = next(
        (arg, need)
        for arg, need in zip(part.args, needs, strict=True)
        if not getattr(arg, f"is_{need}")()
    )
    while isinstance(term, cp.AddExpression):
        term = next(arg for arg in term.args if not getattr(arg, f"is_{need}")())
    raise ValueError(
        f"The problem is not convex: the term {_text(term)} is {term.curvature.lower()}, "
        f"where {place} needs it to be {need}. {rules}"
    )


def _text(term: cp.Expression) -> str:
    from convexml.duality.display import show  # which itself needs the names above

    return str(show(term))

"""Two symmetries that a user's program may have, found by trying them at a random point.

If rotating X and w together changes nothing, the program sees only inner products and can take a
kernel. If moving X and b together changes nothing, large offsets can be taken out of the data.
An affine expression that keeps its value at a random point keeps it everywhere.
"""

from collections.abc import Iterator
from typing import Any

import cvxpy as cp
import numpy as np
from cvxpy.atoms.affine.sum import Sum

from convexml.arrays import Array, dense
from convexml.duality import show
from convexml.duality.problems import subexpressions
from convexml.estimators.declaration import Declaration

_SAME = 1e-9  # rounding is far below this, and a true dependence far above

Values = dict[int, cp.Expression]
"""The id of a leaf → what takes its place."""


def require_kernelizable(declared: Declaration) -> None:
    """Raise `ValueError` unless X appears only in `X @ w`, and w otherwise only in its 2-norm."""
    rng = np.random.default_rng(0)
    X, w = dense(declared.X.value), rng.normal(size=declared.w.size)
    mirror = rng.normal(size=w.size)
    mirror *= np.sqrt(2) / np.linalg.norm(mirror)
    before = _random_point(declared.problem, rng) | {id(declared.w): cp.Constant(w)}
    after = before | {
        id(declared.X): cp.Constant(X - np.outer(X @ mirror, mirror)),
        id(declared.w): cp.Constant(w - (w @ mirror) * mirror),
    }
    culprits: dict[int, Any] = {id(declared.X): None, id(declared.w): None}
    has_norm = False
    for node in subexpressions([declared.problem.objective, *declared.problem.constraints]):
        below = [culprits[id(arg)] for arg in node.args if id(arg) in culprits]
        if not below:
            continue
        is_norm = _is_like_a_norm(node)
        is_affine = isinstance(node, cp.Expression) and node.is_affine()
        if (is_norm or is_affine) and _keeps_its_value(node, before, after):
            has_norm |= is_norm
        else:
            culprits[id(node)] = next((term for term in below if term is not None), node)
    for part in (declared.problem.objective, *declared.problem.constraints):
        if id(part) in culprits:
            raise ValueError(
                f"This model cannot take a kernel, because of the term {show(culprits[id(part)])}. "
                "X may appear only in X @ w, and w otherwise only in its Euclidean norm. To use "
                "the similarities as plain features, put Landmarks(kernel) before the model."
            )
    if not has_norm:
        raise ValueError(
            "This model cannot take a kernel, because nothing limits ‖w‖: it would interpolate the "
            "rows. Add a term such as cp.sum_squares(w)."
        )


def is_translation_invariant(declared: Declaration, moved: Values, further: Values) -> bool:
    """Tell whether two translations of X, y and b give every expression the same value."""
    point = _random_point(declared.problem, np.random.default_rng(0))
    before, after = (
        point | {key: term.tree_copy(point) for key, term in each.items()}
        for each in (moved, further)
    )
    parts = (declared.problem.objective, *declared.problem.constraints)
    return all(_keeps_its_value(term, before, after) for term in _affine_terms(parts))


def _random_point(problem: cp.Problem, rng: np.random.Generator) -> Values:
    return {id(each): cp.Constant(rng.normal(size=each.shape)) for each in problem.variables()}


def _affine_terms(nodes: Any) -> Iterator[cp.Expression]:
    """Yield the largest affine expressions under these nodes."""
    for node in nodes:
        if isinstance(node, cp.constraints.Inequality | cp.constraints.Equality):
            yield from _affine_terms([node.expr])  # b and Xw may stand on opposite sides
        elif isinstance(node, cp.Expression) and node.is_affine():
            yield node
        else:
            yield from _affine_terms(node.args)


def _is_like_a_norm(node: Any) -> bool:
    """Tell whether a node, if a reflection keeps its value at one point, is a Euclidean norm."""
    if isinstance(node, Sum) and isinstance(node.args[0], cp.Power):
        node = node.args[0]
    elif not isinstance(node, cp.Pnorm | cp.quad_over_lin | cp.QuadForm | cp.SOC):
        return False
    return all(arg.is_affine() for arg in node.args)


@np.errstate(all="ignore")
def _keeps_its_value(node: Any, before: Values, after: Values) -> bool:
    if isinstance(node, cp.SOC):
        terms = node.args[0], cp.norm(node.args[1], 2, axis=node.axis)
        return all(_keeps_its_value(term, before, after) for term in terms)
    old: Array = dense(node.tree_copy(before).value)
    new: Array = dense(node.tree_copy(after).value)
    size = abs(old[np.isfinite(old)]).max(initial=0)
    return bool(np.allclose(new, old, rtol=0, atol=_SAME * size))

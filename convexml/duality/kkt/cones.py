"""Every constraint as "these rows lie in a cone K", with the Lagrangian term −yᵀrows, y in K*."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import cvxpy as cp
import numpy as np
from cvxpy import constraints as kinds

from convexml.arrays import Array

EQUALITIES = (kinds.Equality, kinds.Zero)
ENTRYWISE = (*EQUALITIES, kinds.Inequality, kinds.NonNeg, kinds.NonPos)

_EXPONENTS = (-17.0, 3.0)  # a relative distance from a cone is sought between these powers of 10
_HALVINGS = 11  # which finds it to about 2%


@dataclass(frozen=True)
class Cones:
    """The cones of one constraint.

    Attributes
    ----------
    rows : array of shape (cones, dimension)
        Which rows make up each cone.
    shape : tuple of int
        How the user indexes the cones.
    axis : array of shape (dimension,)
        A direction inside both K and K*.
    holds, dual_holds : callable
        Flag the points, one a row, that are in K, and in K*.
    """

    rows: Array
    shape: tuple[int, ...]
    axis: Array
    holds: Callable[[Array], Array]
    dual_holds: Callable[[Array], Array]

    def distance(self, points: Array, size: Array, *, dual: bool = False) -> Array:
        """Return the least t ≥ 0 for which each point + t·size·axis is in K, or in K*."""
        holds = self.dual_holds if dual else self.holds
        if holds is _is_zero:
            return np.asarray(abs(points[:, 0]) / size)
        if holds is _is_nonnegative:
            return np.asarray(np.maximum(-points[:, 0], 0) / size)
        inside = holds(points)
        low, high = (np.full(len(points), exponent) for exponent in _EXPONENTS)
        for _ in range(0 if inside.all() else _HALVINGS):
            middle = (low + high) / 2
            enough = holds(points + np.outer(10**middle * size, self.axis))
            low, high = np.where(enough, low, middle), np.where(enough, middle, high)
        return np.where(inside, 0, 10**high)


def numbered(start: int, shapes: Iterable[tuple[int, ...]]) -> list[Array]:
    """Return arrays of the given shapes that count on from `start`, in cvxpy's column order."""
    arrays = []
    for shape in shapes:
        arrays.append(start + np.arange(math.prod(shape)).reshape(shape, order="F"))
        start += arrays[-1].size
    return arrays


def members(constraint: cp.Constraint) -> list[cp.Expression]:
    """Return the expressions that lie in the cone, one for each of cvxpy's multipliers."""
    if isinstance(constraint, (*EQUALITIES, kinds.Inequality, kinds.NonPos)):
        return [-constraint.expr]
    return list(constraint.args)


def restated(constraint: cp.Constraint, parts: list[cp.Expression]) -> cp.Constraint:
    """Return a new constraint of the same kind, whose `members` are `parts`."""
    if isinstance(constraint, ENTRYWISE):
        return -parts[0] == 0 if isinstance(constraint, EQUALITIES) else parts[0] >= 0
    *settings, _ = constraint.get_data()  # the last is its id, which the new one must not share
    return type(constraint)(*parts, *settings)


def cones_of(constraint: cp.Constraint, rows: list[Array]) -> Cones:
    """Return a constraint's cones, given the row numbers of each of its `members`."""
    first, last = rows[0], rows[-1]
    if isinstance(constraint, EQUALITIES):
        return Cones(first.reshape(-1, 1), first.shape, np.zeros(1), _is_zero, _is_anything)
    if isinstance(constraint, ENTRYWISE):
        return _self_dual(first.reshape(-1, 1), first.shape, [1], _is_nonnegative)
    if isinstance(constraint, kinds.PSD):
        identity = np.eye(first.shape[-1]).ravel()
        return _self_dual(first.reshape(-1, identity.size), first.shape[:-2], identity, _is_psd)
    if isinstance(constraint, kinds.SOC | kinds.RSOC):
        heads = [head.ravel() for head in rows[:-1]]
        table = np.column_stack([*heads, _by_cone(last, constraint.axis)])
        holds = _in_second_order if len(heads) == 1 else _in_rotated
        return _self_dual(table, _count(table), np.arange(table.shape[1]) < len(heads), holds)
    if isinstance(constraint, kinds.ExpCone):
        table = np.column_stack([part.ravel() for part in rows])
        return Cones(table, first.shape, np.array([-1.0, 1, 1]), _in_exp, _in_dual_exp)
    if isinstance(constraint, kinds.PowCone3D):
        table, alpha = np.column_stack([part.ravel() for part in rows]), constraint.alpha.value
        return _power(table, first.shape, np.column_stack([np.ravel(alpha), 1 - np.ravel(alpha)]))
    if isinstance(constraint, kinds.PowConeND):
        table = np.column_stack([_by_cone(first, constraint.axis), last.ravel()])
        return _power(table, _count(table), _by_cone(constraint.alpha.value, constraint.axis))
    raise ValueError(
        f"cvxpy reports no multipliers for {type(constraint).__name__}, so its KKT conditions "
        "cannot be checked. Write it with exponential, power, second-order or semidefinite cones."
    )


def _self_dual(
    rows: Array, shape: tuple[int, ...], axis: Array | list[int], holds: Callable[[Array], Array]
) -> Cones:
    return Cones(rows, shape, np.asarray(axis, dtype=float), holds, holds)


def _by_cone(block: Array, axis: int) -> Array:
    return np.atleast_2d(block.T if axis == 0 else block)


def _count(table: Array) -> tuple[int, ...]:
    return (len(table),) if len(table) > 1 else ()


def _power(rows: Array, shape: tuple[int, ...], alpha: Array) -> Cones:
    def holds(points: Array) -> Array:
        bases, z = points[:, :-1], points[:, -1]
        return np.asarray((bases >= 0).all(axis=1) & ((abs(bases) ** alpha).prod(axis=1) >= abs(z)))

    stretch = np.column_stack([1 / alpha, np.ones(len(alpha))])
    axis = np.append(np.ones(alpha.shape[1]), 0)
    return Cones(rows, shape, axis, holds, lambda points: holds(points * stretch))


def _is_zero(points: Array) -> Array:
    return np.asarray(points[:, 0] == 0)


def _is_anything(points: Array) -> Array:
    return np.ones(len(points), dtype=bool)


def _is_nonnegative(points: Array) -> Array:
    return points[:, 0] >= 0


def _in_second_order(points: Array) -> Array:
    return np.asarray(np.linalg.norm(points[:, 1:], axis=1) <= points[:, 0])


def _in_rotated(points: Array) -> Array:
    t, u = points[:, :2].T
    return np.asarray((t >= 0) & (u >= 0) & ((points[:, 2:] ** 2).sum(axis=1) <= 2 * t * u))


def _is_psd(points: Array) -> Array:
    n = round(points.shape[1] ** 0.5)
    matrices = np.nan_to_num(points, nan=0, posinf=0, neginf=0).reshape(-1, n, n)
    least = np.linalg.eigvalsh(matrices + matrices.swapaxes(1, 2))[:, 0]
    return np.asarray((least >= 0) & np.isfinite(points).all(axis=1))


def _in_exp(points: Array) -> Array:
    x, y, z = points.T
    return np.asarray(np.where(y > 0, y * np.exp(x / y) <= z, (y == 0) & (x <= 0) & (z >= 0)))


def _in_dual_exp(points: Array) -> Array:
    u, v, w = points.T
    return _in_exp(np.column_stack([-v, -u, np.e * w]))

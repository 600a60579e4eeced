"""The records of a lifted problem: affine rows in a vector v, and what ties them together."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import cvxpy as cp

from convexml.arrays import Array
from convexml.duality.kkt.cones import Cones


@dataclass(frozen=True)
class Smooth:
    """v[out] = f(rows), entry by entry, for a function that is twice differentiable here.

    Each list has one array for each argument of f. Every f in use has a Hessian of rank one,
    ±rootsᵀroots, except the quadratic form, whose Hessian is `hessian`.
    """

    out: Array
    rows: list[Array]
    slopes: list[Array]
    roots: list[Array]
    function: Callable[..., Array]
    hessian: Any = None


@dataclass(frozen=True)
class Pieces:
    """v[out] is the greatest (side = 1) or the least (side = −1) of its pieces, sign·row.

    The arrays have one entry a piece. `slack` is how far a piece is from being the extreme one.
    """

    out: Array
    rows: Array
    sign: Array
    side: Array
    slack: Array


@dataclass(frozen=True)
class Block:
    """A constraint. `rows` numbers the entries of each of its members.

    The user's constraints come with multipliers. Those that a variable's attributes or an atom's
    domain imply do not, and neither do the unlabelled ones that make up an atom's conic form.
    `sides` is the size of what each entry compares.
    """

    constraint: cp.Constraint
    label: str | None
    has_multiplier: bool
    rows: list[Array]
    cones: Cones
    sides: Array | float


@dataclass(frozen=True)
class Lifted:
    """A problem at a point: minimize row 0 of Av + c, subject to `blocks` and the links.

    v holds the variables and the value of each nonlinear atom. `is_variable` flags the first kind,
    and `is_auxiliary` the variables of conic forms, which have no value. `row_group` and
    `column_group` tell which expression each row and column belongs to. `depth` is how deeply
    the atoms nest.
    """

    A: Any
    c: Array
    v: Array
    is_variable: Array
    is_auxiliary: Array
    row_group: Array
    column_group: Array
    smooth: list[Smooth]
    pieces: Pieces
    blocks: list[Block]
    depth: int

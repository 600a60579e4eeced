"""What each residual is relative to: the terms that it sums, with a floor for when they vanish."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp

from convexml.arrays import EPS, Array
from convexml.duality.kkt.links import Lifted

_ROUNDING = 8 * EPS  # of a row's terms: what storing the point and summing the row can cost
# Of the objective's response to one unit. An interior-point method ends about 1e-9 from an optimum
# of 0, which this floor accepts at the default tolerance.
_OBJECTIVE_FLOOR = 1e-2
# Terms that cancel within a row count for this much. Counted in full, the large Xw and b that go
# with uncentred data would hide any violation of a margin.
_CANCELLED = 1e-4
_STAKE = 10  # times the objective's terms: the most that one unit of a variable may cost
_RESIDUE = 1e-12  # of the largest row: a constant this small is what rounding left of a zero


@dataclass(frozen=True)
class Scales:
    """The sizes of a lifted problem at its point.

    Attributes
    ----------
    objective : float
    rows, noise : array
        For each row, its size, and how much of its value may be rounding.
    reach, peers : array
        For each column, how far away a better point is looked for, and the largest entry of the
        variable or atom that it belongs to.
    magnitude : sparse array
        |A|.
    """

    objective: float
    rows: Array
    noise: Array
    reach: Array
    peers: Array
    magnitude: Any


def scales_of(lifted: Lifted) -> Scales:
    """Measure a lifted problem. Every size scales with the objective and with each constraint."""
    magnitude, squares = abs(lifted.A), lifted.A.power(2)
    c, v = abs(lifted.c), abs(lifted.v)
    terms = magnitude @ v
    at_largest = magnitude @ np.full(v.size, v.max(initial=0))  # a row may have units of its own
    c[c < _RESIDUE * np.minimum(terms[1:].max(initial=0), at_largest)] = 0
    natural = _natural_units(lifted, c, magnitude, squares)
    limit = _affordable_units(lifted, magnitude, squares, terms[0])
    most = np.minimum(limit, 1)
    unit = np.fmin(_carried_through_atoms(lifted, squares, np.fmin(natural, most)), limit)

    largest = np.zeros(v.size)
    np.maximum.at(largest, lifted.column_group, v)
    peers = largest[lifted.column_group]
    loose = np.where(lifted.is_variable, np.fmin(natural, np.maximum(peers, most)), 0)
    # A row that bounds an atom by a constant has that constant to go by.
    floor = np.sqrt(squares @ loose**2 + (c == 0) * (squares @ (unit * ~lifted.is_variable) ** 2))
    return Scales(
        objective=float(terms[0] + _objective_floor(lifted, magnitude, unit)) or 1.0,
        rows=c + floor + _CANCELLED * terms + np.finfo(float).tiny,
        noise=_ROUNDING * (terms + c),
        reach=_reach(lifted, magnitude, natural),
        peers=peers,
        magnitude=magnitude,
    )


def _reach(lifted: Lifted, magnitude: Any, natural: Array) -> Array:
    """Return each column's own size, raised to 1 unless all the variables and their units are less.

    A conic form's variables have no values. They take the size of the rest of their cone.
    """
    v, natural = abs(lifted.v), np.where(lifted.is_variable, natural, np.nan)
    largest = v[lifted.is_variable].max(initial=0)
    least = min(1, max(largest, np.nanmax(natural))) if np.isfinite(natural).any() else 1
    reach = np.fmax(np.maximum(v, least), natural)
    if lifted.is_auxiliary.any():
        sizes = magnitude @ np.where(lifted.is_variable, max(largest, least), v) + abs(lifted.c)
        for block in (block for block in lifted.blocks if not block.label):
            rows = block.cones.rows.ravel()
            own = magnitude[rows].indices
            own = own[lifted.is_auxiliary[own]]
            reach[own] = np.maximum(reach[own], sizes[rows].max())
    return np.asarray(reach)


def _natural_units(lifted: Lifted, c: Array, magnitude: Any, squares: Any) -> Array:
    """Return the size at which each column matches the constants beside it; NaN if there are none.

    That is a least-squares fit within each expression, and the smallest over the expressions.
    """
    group, height = lifted.row_group, lifted.c.size
    by_group = sp.csr_array((np.sign(group) * 1.0, (group, np.arange(height))))  # not the objective
    matched = ((by_group * c) @ magnitude).multiply((by_group @ squares).power(-1))
    matched = matched.tocoo()
    units = np.full(lifted.v.size, np.nan)
    np.fmin.at(units, matched.col, np.where(matched.data > 0, matched.data, np.nan))
    return units


def _affordable_units(lifted: Lifted, magnitude: Any, squares: Any, objective: float) -> Array:
    """Return the size at which each column's linear price outweighs all that is at stake.

    A price p against a curvature h is worth p²/h, however small that is beside the coefficients.
    So the ν-SVM, which has no constants, has an optimum that goes as the square of its data.
    """
    pieces, height = lifted.pieces, lifted.c.size
    by_column, on_rows = magnitude.T, np.zeros(height)
    on_rows[0] = 1
    price = by_column @ on_rows
    # A constraint passes on the lowest price among its columns, each shared among its rows.
    is_limit = np.zeros(height)
    for block in lifted.blocks:
        is_limit[block.cones.rows] = 1
    filled = np.flatnonzero(np.diff(magnitude.indptr))
    for _ in range(lifted.depth + 1 if lifted.smooth and filled.size else 0):
        shared = np.where(price > 0, price / (by_column @ is_limit), np.nan)
        lowest = np.fmin.reduceat(shared[magnitude.indices], magnitude.indptr[filled])
        is_new = (is_limit[filled] > 0) & (on_rows[filled] == 0) & np.isfinite(lowest)
        on_rows[filled[is_new]] = lowest[is_new]
        on_rows[pieces.rows] = price[pieces.out]
        price = by_column @ on_rows
    stiffness = np.zeros(height)
    for link in lifted.smooth:
        bend = link.roots[0] ** 2 if link.hessian is None else abs(link.hessian.diagonal())
        stiffness[link.rows[0]] = price[link.out] * bend
    worth = price**2 / (stiffness @ squares)
    stake = _STAKE * objective + worth[worth > 0].min(initial=np.inf)
    return np.where(price > 0, stake / price, np.inf)


def _carried_through_atoms(lifted: Lifted, squares: Any, unit: Array) -> Array:
    """Give each atom, as its unit, how far it moves when the variables move by theirs."""
    values, pieces = lifted.A @ lifted.v + lifted.c, lifted.pieces
    for _ in range(lifted.depth):
        step = np.sqrt(squares @ unit**2)
        unit[pieces.out] = 0
        np.maximum.at(unit, pieces.out, step[pieces.rows])
        for link in lifted.smooth:
            first, *others = (values[rows] for rows in link.rows)
            move = step[link.rows[0]]
            change = abs(link.function(first + move, *others) - lifted.v[link.out])
            unit[link.out] = np.fmin(change, move.max() if link.hessian is not None else move)
    return unit


def _objective_floor(lifted: Lifted, magnitude: Any, unit: Array) -> float:
    """Return a share of the objective's response to one unit, in its least responsive term."""
    end = magnitude.indptr[1]
    columns = magnitude.indices[:end]
    group = lifted.column_group[columns]
    response = np.bincount(group, magnitude.data[:end] * unit[columns]) / np.bincount(group)
    return _OBJECTIVE_FLOOR * float(min(response[response > 0], default=0))

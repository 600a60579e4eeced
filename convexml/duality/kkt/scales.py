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
    c[c < _RESIDUE * terms[1:].max(initial=0)] = 0
    natural = _natural_units(lifted, c, magnitude, squares)
    unit = _carried_through_atoms(lifted, squares, np.fmin(natural, 1))

    largest = np.zeros(v.size)
    np.maximum.at(largest, lifted.column_group, v)
    peers = largest[lifted.column_group]
    loose = np.where(lifted.is_variable, np.fmin(natural, np.maximum(peers, 1)), 0)
    # A row that bounds an atom by a constant has that constant to go by.
    floor = np.sqrt(squares @ loose**2 + (c == 0) * (squares @ (unit * ~lifted.is_variable) ** 2))
    return Scales(
        objective=float(terms[0] + _objective_floor(lifted, magnitude, unit)) or 1.0,
        rows=c + floor + _CANCELLED * terms + np.finfo(float).tiny,
        noise=_ROUNDING * (terms + c),
        reach=np.fmax(np.maximum(v, 1), natural * lifted.is_variable),
        peers=peers,
        magnitude=magnitude,
    )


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

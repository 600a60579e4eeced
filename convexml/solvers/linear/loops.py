"""Compiled passes over rows. Sparse row i is entries `starts[i]` to `stops[i]` of the arrays."""

import numpy as np

from convexml.arrays import Array
from convexml.compiled import compiled, filling


@compiled()
def scaled_rows(X: Array, rows: Array, h: Array, centre: Array, ones: bool, out: Array) -> None:
    """Fill `out` with these dense rows of √H [X − centre, ones]."""
    for k in range(rows.size):
        i, root = np.uintp(rows[k]), np.sqrt(h[k])
        for j in range(centre.size):
            out[k, j] = (X[i, j] - centre[j]) * root
        out[k, centre.size] = root * ones


@filling
@compiled(fastmath={"reassoc", "contract"})
def distances(X: Array, centre: Array, weights: Array, out: Array) -> None:
    for i in range(out.size):
        total = 0.0
        for j in range(centre.size):
            total += weights[j] * (X[i, j] - centre[j]) ** 2
        out[i] = total


@filling
@compiled()
def times(values: Array, columns: Array, starts: Array, stops: Array, d: Array, out: Array) -> None:
    for i in range(out.size):
        score = d[-1]
        for k in range(starts[i], stops[i]):
            score += values[k] * d[columns[k]]
        out[i] = score


@filling
@compiled()
def pull(values: Array, columns: Array, starts: Array, stops: Array, u: Array, out: Array) -> None:
    total = 0.0
    for i in range(u.size):
        force = u[i]
        if force != 0:
            total += force
            for k in range(starts[i], stops[i]):
                out[columns[k]] += force * values[k]
    out[-1] = total


@filling
@compiled()
def hessian_times(
    values: Array, columns: Array, starts: Array, stops: Array, h: Array, d: Array, out: Array
) -> None:
    total = 0.0
    for i in range(h.size):
        force = d[-1]
        for k in range(starts[i], stops[i]):
            force += values[k] * d[columns[k]]
        force *= h[i]
        total += force
        for k in range(starts[i], stops[i]):
            out[columns[k]] += force * values[k]
    out[-1] = total


@filling
@compiled()
def column_squares(
    values: Array, columns: Array, starts: Array, stops: Array, h: Array, out: Array
) -> None:
    for i in range(h.size):
        weight = h[i]
        for k in range(starts[i], stops[i]):
            out[columns[k]] += weight * values[k] ** 2


@filling
@compiled()
def row_squares(
    values: Array, columns: Array, starts: Array, stops: Array, weights: Array, out: Array
) -> None:
    for i in range(out.size):
        total = 0.0
        for k in range(starts[i], stops[i]):
            total += weights[columns[k]] * values[k] ** 2
        out[i] = total


@filling
@compiled()
def gram(values: Array, columns: Array, starts: Array, stops: Array, h: Array, out: Array) -> None:
    last = len(out) - 1
    for i in range(h.size):
        out[last, last] += h[i]
        for k in range(starts[i], stops[i]):
            line, x = out[columns[k]], h[i] * values[k]
            line[last] += x
            for later in range(k, stops[i]):
                line[columns[later]] += x * values[later]

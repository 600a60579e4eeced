"""Sums and products in twice the working precision, as pairs (high, low) of float64.

These are the error-free transformations of Knuth and Dekker, and Rump's extraction for sums.
"""

from typing import Any

import numpy as np

from convexml.arrays import Array

Pair = tuple[Any, Any]

_SPLITTER = 2.0**27 + 1


def add(a: Any, b: Any) -> Pair:
    """Return a + b, rounded, and what the rounding lost."""
    high = a + b
    part = high - a
    return high, (a - (high - part)) + (b - part)


def multiply(a: Any, b: Any) -> Pair:
    """Return a·b, rounded, and what the rounding lost."""
    (a1, a2), (b1, b2) = halves(a), halves(b)
    high = a * b
    return high, ((a1 * b1 - high) + a1 * b2 + a2 * b1) + a2 * b2


def accumulate(total: Pair, a: Any, b: Pair) -> Pair:
    """Return total + a·b. The low part gathers every error, and is not rounded into the high."""
    product, error = multiply(a, b[0])
    high, lost = add(total[0], product)
    return high, total[1] + (lost + (error + a * b[1]))


def total(terms: Array) -> Pair:
    """Return the sum along the last axis."""
    # Rounded to a grid this coarse, the terms add up with no error at all.
    largest = abs(terms).max(axis=-1, keepdims=True, initial=0)
    grid = np.ldexp(4.0, np.frexp(largest * terms.shape[-1])[1])
    coarse = (terms + grid) - grid
    return coarse.sum(axis=-1), (terms - coarse).sum(axis=-1)


def dot(A: Array, x: Array, x_low: Array) -> Pair:
    """Return A(x + x_low), for a dense matrix or vector A."""
    products, errors = multiply(A, x)
    high, low = total(products)
    return add(high, low + errors.sum(axis=-1) + A @ x_low)


def halves(a: Any) -> Pair:
    """Split a into two parts of 26 bits, whose products are exact."""
    spread = _SPLITTER * a
    high = spread - (spread - a)
    return high, a - high

"""One symbol for each variable and array, and the legend that explains the invented ones."""

from collections.abc import Iterable, Iterator
from itertools import count

import cvxpy as cp
import numpy as np
from scipy import sparse

from convexml.duality.display.patterns import Identity, dense, is_literal, literal_number
from convexml.duality.display.typeset import Math, call, fill, join, listed, number, symbol, words

INLINE_ENTRIES = 6
"""An unnamed array of more entries gets a symbol: written out, it would bury the formula."""


def spellings(letters: Iterable[str]) -> Iterator[str]:
    """Yield the letters, then the letters numbered 2, 3 and so on."""
    return (f"{letter}{k if k > 1 else ''}" for k in count(1) for letter in letters)


class Symbols:
    """Names leaves, so that two different ones never print alike."""

    def __init__(self, reserved: Iterable[str]) -> None:
        self.legend: dict[Math, Math] = {}
        self._reserved = set(reserved)
        self._names: dict[Identity, str] = {}
        self._given: set[str] = set()
        self._spare: dict[str, Iterator[str]] = {}

    def name(self, leaf: cp.Expression, letters: str = "") -> str:
        """Return a leaf's own name, numbered if another leaf has it, or one of the letters."""
        key = Identity(leaf)
        if key not in self._names:
            if is_literal(leaf):
                letters = letters or ("cdghpqr" if leaf.ndim == 1 else "ABDFGMPQ")
                name = self._unused(letters, spellings(letters))
            elif (name := leaf.name()) in self._given:
                stem = name
                name = self._unused(f"{stem}_", (f"{stem}_{k}" for k in count(2)))
            self._given.add(name)
            self._names[key] = name
        return self._names[key]

    def leaf(self, leaf: cp.Expression) -> Math:
        """Print a variable, a parameter or a constant."""
        if not is_literal(leaf):
            return symbol(self.name(leaf))
        if leaf.shape == ():
            return number(dense(leaf.value).item())
        if 0 < leaf.size <= INLINE_ENTRIES and leaf.ndim <= 2:
            return _written_out(leaf)
        if (filler := literal_number(leaf)) in (0, 1):
            return call("ones" if filler else "zeros", *map(number, leaf.shape))
        size = "×".join(map(str, leaf.shape))
        kind = {1: f"vector of {size} entries", 2: f"{size} matrix"}.get(leaf.ndim, f"{size} array")
        kind = f"sparse {kind}" if sparse.issparse(leaf.value) else kind
        return self._explained(self.name(leaf), f"a constant {kind}")

    def indices(self, key: object) -> Math:
        """Print an array of indices, or a mask."""
        array = np.asarray(key)
        if array.dtype == bool and array.ndim == 1:
            array = np.flatnonzero(array)
        if array.size <= INLINE_ENTRIES and array.ndim == 1:
            return fill("[#1]", "[#1]", listed(map(number, array.tolist())))
        chosen = array.sum() if array.dtype == bool else array.size
        return self._explained(self.name(cp.Constant(array), "JKLN"), f"{chosen} indices")

    def _explained(self, name: str, meaning: str) -> Math:
        self.legend[symbol(name)] = words(meaning)
        return symbol(name)

    def _unused(self, series: str, names: Iterator[str]) -> str:
        spare = self._spare.setdefault(series, names)
        return next(n for n in spare if n not in self._reserved and n not in self._given)


def _written_out(leaf: cp.Constant) -> Math:
    rows = [list(map(number, row)) for row in np.atleast_2d(dense(leaf.value)).tolist()]
    between = r" \\ " if leaf.ndim == 1 else " & "
    body = join("; ", r" \\ ", [join(", ", between, row) for row in rows])
    return fill("[#1]", r"\begin{bmatrix} #1 \end{bmatrix}", body)

"""Sums of terms in a normal form, so that equal terms merge and an equation can be solved.

A term is a number, times powers of named scalars, times a chain of linear maps applied to a base:
−C·Xᵀ(y ∘ α) has the number −1, the factor C, the maps (y ∘ ·) and (Xᵀ ·), and the base α.
"""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass, field
from math import prod
from typing import Any, NamedTuple

import cvxpy as cp

from convexml.duality.display.patterns import Identity

Shape = tuple[int, ...]
Factors = frozenset[tuple[Identity, int]]


@dataclass(frozen=True)
class Map:
    """A linear map between shapes. `kind` and `data` identify it; `apply` writes it in cvxpy."""

    kind: str
    source: Shape
    shape: Shape
    apply: Callable[[cp.Expression], cp.Expression] = field(compare=False)
    data: Any = None


class Term(NamedTuple):
    """A term less its number. Without a base, the maps act on the number 1."""

    factors: Factors = frozenset()
    maps: tuple[Map, ...] = ()
    base: Identity | None = None


@dataclass(frozen=True, eq=False)
class Form:
    """A sum of terms of one shape, each with its number."""

    shape: Shape
    terms: dict[Term, float] = field(default_factory=dict)

    @staticmethod
    def of(base: cp.Expression) -> Form:
        """Return a variable, or any expression taken whole, as a form."""
        return Form(base.shape, {Term(base=Identity(base)): 1.0})

    @staticmethod
    def sum(shape: Shape, forms: Iterable[Form]) -> Form:
        """Add forms, merging equal terms and dropping those that cancel."""
        terms: dict[Term, float] = {}
        for form in forms:
            for term, number in form.terms.items():
                terms[term] = terms.get(term, 0.0) + number
        return Form(shape, {term: number for term, number in terms.items() if number})

    def __add__(self, other: Form) -> Form:
        return Form.sum(self.shape, [self, other])

    def __sub__(self, other: Form) -> Form:
        return self + -other

    def __neg__(self) -> Form:
        return self * -1

    def __mul__(self, scale: float) -> Form:
        return Form(self.shape, {term: n * scale for term, n in self.terms.items() if scale})

    def __iter__(self) -> Iterator[Form]:
        """Yield each term as a form of its own."""
        return (Form(self.shape, {term: number}) for term, number in self.terms.items())

    @property
    def size(self) -> int:
        return prod(self.shape)

    @property
    def bases(self) -> set[Identity]:
        return {term.base for term in self.terms if term.base is not None}

    @property
    def is_constant(self) -> bool:
        return not self.bases

    @property
    def is_negative(self) -> bool:
        """Whether every term is written with a minus sign."""
        return bool(self.terms) and all(number < 0 for number in self.terms.values())

    @property
    def lead(self) -> Term:
        """The first term."""
        return next(iter(self.terms))

    @property
    def kind(self) -> str:
        """The kind of the first term's outermost map, or "" if it has none."""
        return self.outer.kind if self.lead.maps else ""

    @property
    def outer(self) -> Map:
        """The outermost map, of terms that share it."""
        return self.lead.maps[-1]

    @property
    def inner(self) -> Form:
        """What the outermost map acts on, in terms that share it."""
        terms = {term._replace(maps=term.maps[:-1]): n for term, n in self.terms.items()}
        return Form(self.outer.source, terms)

    def where(self, keep: Callable[[Term], bool]) -> Form:
        """Return the terms that pass a test."""
        return Form(self.shape, {term: n for term, n in self.terms.items() if keep(term)})

    def mapped(
        self,
        kind: str,
        shape: Shape,
        apply: Callable[[cp.Expression], cp.Expression],
        data: Hashable = None,
    ) -> Form:
        """Apply a linear map to every term."""
        last = Map(kind, self.shape, shape, apply, data)
        return Form(shape, {t._replace(maps=(*t.maps, last)): n for t, n in self.terms.items()})

    def with_factors(self, factors: Iterable[tuple[Identity, int]], power: int = 1) -> Form:
        """Multiply by powers of scalar constants, or divide by them if `power` is −1."""
        extra = {factor: exponent * power for factor, exponent in factors}

        def merged(term: Term) -> Term:
            exponents = Counter(dict(term.factors))
            exponents.update(extra)
            return term._replace(factors=frozenset((f, k) for f, k in exponents.items() if k))

        return Form(self.shape, {merged(term): n for term, n in self.terms.items()})


ZERO = Form(())
ONE = Form((), {Term(): 1.0})

"""Pieces of mathematics, each spelled in plain text and in LaTeX. Nothing here knows cvxpy."""

import re
import unicodedata
from collections.abc import Iterable
from enum import IntEnum
from fractions import Fraction
from itertools import groupby
from typing import NamedTuple


class Binding(IntEnum):
    """How tightly a piece holds together, which decides where it needs parentheses."""

    SUM = 0
    PRODUCT = 1
    MATRIX_PRODUCT = 2
    POWER = 3
    ATOM = 4


class Math(NamedTuple):
    """One piece of a formula."""

    text: str
    latex: str
    binding: Binding = Binding.ATOM

    def within(self, binding: Binding) -> Math:
        """Return the piece, in parentheses unless it binds at least this tightly."""
        return self if self.binding >= binding else fill("(#1)", r"\left(#1\right)", self)


EMPTY = Math("", "")


def fill(text: str, latex: str, *parts: Math, binding: Binding = Binding.ATOM) -> Math:
    """Fill two templates: `#1` is the first part, and `@1` is the same, enclosed unless an atom."""

    def part(slot: re.Match[str]) -> Math:
        found = parts[int(slot[2]) - 1]
        return found.within(Binding.ATOM) if slot[1] == "@" else found

    return Math(
        re.sub(r"([#@])(\d)", lambda slot: part(slot).text, text),
        re.sub(r"([#@])(\d)", lambda slot: part(slot).latex, latex),
        binding,
    )


def join(text: str, latex: str, parts: Iterable[Math], binding: Binding = Binding.SUM) -> Math:
    """Put a separator between parts. A lone part stays as it is."""
    parts = list(parts)
    if len(parts) == 1:
        return parts[0]
    parts = [part.within(binding) for part in parts]
    return Math(text.join(p.text for p in parts), latex.join(p.latex for p in parts), binding)


def listed(parts: Iterable[Math]) -> Math:
    """Separate parts by commas."""
    return join(", ", ", ", parts)


def call(function: str, *arguments: Math) -> Math:
    """Apply a named function."""
    return fill("#1(#2)", r"#1\!\left(#2\right)", words(function), listed(arguments))


def number(value: complex | Fraction) -> Math:
    """Print a whole number in full, a repeating 1/n as such, and any other to six digits."""
    if isinstance(value, complex):
        return Math(f"{value:.6g}", f"{value:.6g}", Binding.SUM)
    value = float(value)
    if value < 0:
        return fill("-#1", "-#1", number(-value), binding=Binding.SUM)
    if value.is_integer() and value < 1e9:
        return Math(f"{value:.0f}", f"{abs(value):.0f}") if value else Math("0", "0")
    text = f"{value:.6g}"
    if 1e-6 < value < 1 and float(text) != value and 1 / round(1 / value) == value:
        return fraction(number(1), number(round(1 / value)))
    digits, _, exponent = text.partition("e")
    if exponent:
        scale = "" if digits == "1" else rf"{digits} \cdot "
        return Math(text, f"{scale}10^{{{int(exponent)}}}", Binding.POWER)
    return {"inf": Math("∞", r"\infty"), "nan": words("nan")}.get(text, Math(text, text))


def fraction(top: Math, bottom: Math) -> Math:
    """Divide one piece by another."""
    text = f"{top.within(Binding.PRODUCT).text}/{bottom.within(Binding.POWER).text}"
    return Math(text, rf"\frac{{{top.latex}}}{{{bottom.latex}}}", Binding.PRODUCT)


def subscript(digits: object) -> str:
    """Return a whole number in subscript characters."""
    return str(digits).translate(str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉"))


_LOWER = "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau"
_UPPER = "Gamma Delta Theta Lambda Xi Pi Sigma Upsilon Phi Psi Omega"
_GREEK = {
    unicodedata.lookup(
        f"GREEK {'SMALL' if letter.islower() else 'CAPITAL'} LETTER {letter}".upper().replace(
            "LAMBDA", "LAMDA"
        )
    ): letter
    for letter in f"{_LOWER} upsilon phi chi psi omega {_UPPER}".split()
}

# Math-mode spellings: LaTeX, MathJax and KaTeX disagree about escapes inside \text.
_ESCAPES = {
    **{character: "\\" + character for character in "_%#&${} "},
    **{character: f"{{{character}}}" for character in "<>=+*:|"},
    **{character: f"{{\\{letter}}}" for character, letter in _GREEK.items()},
    **{character: rf"\text{{{character}}}" for character in "-'`\""},
    "\\": r"{\backslash}",
    "^": r"{\wedge}",
    "~": r"{\sim}",
    "×": r"{\times}",
    "≥": r"{\ge}",
    "≤": r"{\le}",
}


def words(text: str) -> Math:
    """Return text that stays text, whatever characters it holds."""
    text = "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)
    runs = groupby(text, key=lambda c: c.isascii() or c in _ESCAPES)
    latex = "".join(
        "".join(_ESCAPES.get(c, c) for c in run) if known else rf"\text{{{''.join(run)}}}"
        for known, run in runs
    )
    return Math(text, rf"\mathrm{{{latex}}}")


def symbol(name: str) -> Math:
    """Return a name: a Latin or Greek letter, perhaps numbered, is typeset as one."""
    if found := re.fullmatch(r"([^\W\d_]+)([0-9]*)", name):
        letter, digits = _GREEK.get(found[1], found[1]), found[2]
        if letter in _GREEK.values() or (len(letter) == 1 and letter.isascii()):
            latex = letter if len(letter) == 1 else "\\" + letter
            return Math(name, f"{latex}_{{{digits}}}" if digits else latex)
    return words(name if re.fullmatch(r"[\w.]+", name) else f'"{name}"')

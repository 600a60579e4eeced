"""`show`, and the `Formula` that it returns."""

from collections.abc import Iterable, Sequence
from typing import Any

import cvxpy as cp
import numpy as np
from cvxpy.expressions.leaf import Leaf

from convexml.duality.display import atoms, constraints
from convexml.duality.display.notation import Key, Notation, notation_of, original_of
from convexml.duality.display.patterns import is_literal
from convexml.duality.display.symbols import Symbols
from convexml.duality.display.typeset import EMPTY, Math, fill, listed, words

Row = tuple[Math, Math, Math]
"""A line of a formula: its heading, its mathematics, and a remark such as a label."""

WIDEST_ALIGNED = 72
"""Remarks line up after the lines that are no longer than this, in characters."""


class Formula:
    r"""Mathematics that prints as plain text, and is typeset in a notebook.

    Attributes
    ----------
    latex : str
        The formula for LaTeX's math mode (with amsmath), MathJax or KaTeX.

    Examples
    --------
    >>> import cvxpy as cp
    >>> import convexml as cm
    >>> formula = cm.show(cp.Variable(3, name="alpha") >= 0)
    >>> print(formula)
    alpha ≥ 0
    >>> print(formula.latex)
    \alpha \ge 0
    """

    def __init__(self, rows: Sequence[Row]) -> None:
        self._rows = tuple(rows)

    def __repr__(self) -> str:
        indent = max(
            (len(heading.text) + 2 for heading, _, _ in self._rows if heading.text), default=0
        )
        widths = [len(body.text) for _, body, remark in self._rows if remark.text]
        width = max((w for w in widths if w <= WIDEST_ALIGNED), default=0)
        return "\n".join(
            f"{heading.text:{indent}}{body.text:{width}}    {remark.text}".rstrip()
            for heading, body, remark in self._rows
        )

    @property
    def latex(self) -> str:
        """The formula in LaTeX, without the delimiters of math mode."""
        if len(self._rows) == 1 and self._rows[0][::2] == (EMPTY, EMPTY):
            return self._rows[0][1].latex
        lines = ["& " + " && ".join(cell.latex for cell in row) for row in self._rows]
        return "\\begin{aligned}\n" + " \\\\\n".join(map(str.rstrip, lines)) + "\n\\end{aligned}"

    def _repr_latex_(self) -> str:
        return f"$${self.latex}$$"


class Page:
    """Prints formulas that share their symbols."""

    def __init__(self, *sources: Any) -> None:
        leaves = (
            leaf for s in sources for leaf in [*s.variables(), *s.parameters(), *s.constants()]
        )
        self.symbols = Symbols(leaf.name() for leaf in leaves if not is_literal(leaf))
        if sources and (original := original_of(sources[0])) is not None:
            self.symbols = Page(original, *sources).symbols
            self.formula(self.program(original))

    def write(self, part: Any) -> Math:
        """Print an expression, a constraint, or any other part of a `Notation`."""
        if (notation := notation_of(part)) is not None:
            return self.write(notation)
        if isinstance(part, Notation):
            if part.legend:
                self.symbols.legend[self.write(part.legend[0])] = self.write(part.legend[1])
            return fill(part.text, part.latex, *map(self.write, part.parts), binding=part.binding)
        if isinstance(part, Key):
            return listed(map(self._key, part.key if isinstance(part.key, tuple) else [part.key]))
        if isinstance(part, Math):
            return part
        if isinstance(part, list):
            return listed(map(self.write, part))
        if isinstance(part, str):
            return words(part)
        if isinstance(part, cp.Constraint):
            return constraints.constraint(self.write, part)
        return self.symbols.leaf(part) if isinstance(part, Leaf) else atoms.atom(self.write, part)

    def program(self, problem: cp.Problem) -> list[Row]:
        """Print an objective and what constrains it."""
        declared = [a for v in _shown_variables(problem) for a in constraints.attributes(v)]
        objective = self.objective(problem.objective)
        return objective + self.block("subject to", [*problem.constraints, *declared])

    def objective(self, objective: cp.Minimize | cp.Maximize) -> list[Row]:
        """Print an objective."""
        return [(words(objective.NAME), self.write(objective.expr), EMPTY)]

    def block(self, heading: str, parts: Iterable[Any]) -> list[Row]:
        """Print constraints or expressions, one a line, under a heading."""
        return headed(heading, constraints.lines(self.write, parts))

    def formula(self, rows: list[Row]) -> Formula:
        """Close rows with the legend of the symbols used since the last formula."""
        entries = [fill("#1: #2", r"#1\colon\ #2", *entry) for entry in self.symbols.legend.items()]
        self.symbols.legend.clear()
        return Formula(rows + headed("where", [(entry, EMPTY) for entry in entries]))

    def _key(self, key: Any) -> Math:
        if isinstance(key, slice):
            ends = [key.start, key.stop, *([] if key.step is None else [key.step])]
            return words(":".join("" if end is None else str(end) for end in ends))
        if key is Ellipsis:
            return words("...")
        return words(str(key)) if np.ndim(key) == 0 else self.symbols.indices(key)


def headed(heading: str, lines: list[tuple[Math, Math]]) -> list[Row]:
    """Put a heading beside the first of some lines."""
    return [(words(heading) if heading and not k else EMPTY, *line) for k, line in enumerate(lines)]


def _shown_variables(problem: cp.Problem) -> list[cp.Variable]:
    return [variable for variable in problem.variables() if notation_of(variable) is None]


def show(problem: Any) -> Formula:
    """Print a cvxpy problem as a textbook would.

    Named variables, parameters and constants keep their names, and a constraint's label stands
    beside it. A large array without a name gets a letter, explained under "where".

    Parameters
    ----------
    problem : cvxpy.Problem, objective, constraint or expression
        It need not be convex, and is not changed.

    Returns
    -------
    Formula
        `str()` of it is plain text and `.latex` is LaTeX. Notebooks typeset it.

    Examples
    --------
    >>> import cvxpy as cp
    >>> import numpy as np
    >>> import convexml as cm
    >>> X, w = cp.Constant(np.eye(3), name="X"), cp.Variable(3, name="w")
    >>> budget = (cp.norm1(w) <= 2).set_label("nu")
    >>> cm.show(cp.Problem(cp.Minimize(cp.sum_squares(X @ w - 1) / 2), [budget, w >= 0, w <= 1]))
    minimize    1/2 ‖X w - 1‖²
    subject to  ‖w‖₁ ≤ 2    (nu)
                0 ≤ w ≤ 1
    """
    if isinstance(problem, Formula):
        return problem
    if not isinstance(
        problem, cp.Problem | cp.Minimize | cp.Maximize | cp.Constraint | cp.Expression
    ):
        raise ValueError(
            "show takes a cvxpy problem, objective, constraint or expression, not "
            f"{type(problem).__name__}. For a model, pass model.primal(X, y) or model.dual(X, y)."
        )
    page = Page(problem)
    if isinstance(problem, cp.Problem):
        return page.formula(page.program(problem))
    if isinstance(problem, cp.Minimize | cp.Maximize):
        return page.formula(page.objective(problem))
    return page.formula([(EMPTY, page.write(problem), constraints.labels([problem]))])

"""Tables that print as aligned text in a terminal and as HTML in a notebook."""

from collections.abc import Sequence
from dataclasses import dataclass
from html import escape


@dataclass(frozen=True)
class Table:
    """Rows of text under an optional header, between a title and closing notes."""

    rows: Sequence[Sequence[str]]
    header: Sequence[str] = ()
    title: str = ""
    notes: Sequence[str] = ()

    def text(self) -> str:
        """Return the table with its columns aligned."""
        rows = [self.header, *self.rows] if self.header else self.rows
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = ["  ".join(map(str.ljust, row, widths, strict=True)).rstrip() for row in rows]
        if self.title:
            lines = [self.title, *(f"  {line}" for line in lines)]
        return "\n".join([*lines, *self.notes])

    def html(self) -> str:
        """Return the table as HTML, in which every cell stays text."""

        def line(tag: str, cells: Sequence[str]) -> str:
            opening = f'<{tag} style="text-align:left">'
            return "<tr>" + "".join(f"{opening}{escape(cell)}</{tag}>" for cell in cells) + "</tr>"

        title = f"<p><b>{escape(self.title)}</b></p>" if self.title else ""
        header = line("th", self.header) if self.header else ""
        body = "".join(line("td", row) for row in self.rows)
        notes = "".join(f"<p>{escape(note)}</p>" for note in self.notes)
        return f"{title}<table>{header}{body}</table>{notes}"


class PrintsAsTables:
    """Gives a result its `repr` and its notebook form from the tables that it lists."""

    def _tables(self) -> Sequence[Table]:
        raise NotImplementedError

    def __repr__(self) -> str:
        return "\n".join(table.text() for table in self._tables())

    def _repr_html_(self) -> str:
        return "".join(table.html() for table in self._tables())


class Records[Record](PrintsAsTables, dict[str, Record]):
    """A dictionary of named records that prints as one table, a row to a record."""

    header: Sequence[str] = ()

    def _cells(self, record: Record) -> Sequence[str]:
        raise NotImplementedError

    def _tables(self) -> Sequence[Table]:
        return [Table([(name, *self._cells(record)) for name, record in self.items()], self.header)]

"""Allowed entries from a text file, a JSON list, or a column of a table."""

from dataclasses import dataclass
from typing import Any

from playground.errors import did_you_mean
from playground.files.reading import File
from playground.files.tables import DELIMITED, JSON_LINES, NUMBERS_AS_TYPED, Table, objects_as_table, read_table
from playground.limits import Limits

_HEADINGS = (
    "entry", "entries", "allowed", "label", "labels", "text", "name", "names", "value", "values", "word", "words",
    "phrase", "phrases", "option", "options", "choice", "choices", "answer", "answers", "term", "terms",
)  # fmt: skip


@dataclass(frozen=True)
class EntryFile:
    """Either `listed`, or a `table` to choose a column from."""

    file: File
    listed: list[Any] | None = None
    table: Table | None = None

    @classmethod
    def read(cls, file: File, limits: Limits, heading: str | None = None) -> "EntryFile":
        if file.suffix == ".json":
            items = file.json(**NUMBERS_AS_TYPED)
            if not isinstance(items, list):
                raise file.error('this should be a list, such as ["yes", "no"].')
            limits.require(file.name, len(items), limits.entries, "entries", "List fewer")
            if any(isinstance(item, dict) for item in items):
                return cls(file, table=objects_as_table(file, list(enumerate(items, 1))))
            return cls(file, [_with_ids(item) for item in items])
        lines = max(file.data.count(b"\n"), file.data.count(b"\r"))
        limits.require(file.name, lines, limits.entries + 10, "lines", "List fewer entries")
        if file.suffix in (*DELIMITED, *JSON_LINES):
            return cls(
                file, table=read_table(file, [heading]) if heading else read_table(file, _HEADINGS[:3], _HEADINGS)
            )
        return cls(file, [line.rstrip() for line in file.text().split("\n") if line.strip()])

    @property
    def evident_column(self) -> int | None:
        """The one column whose heading says that it holds entries."""
        if not self.table or not self.table.has_heading:
            return None
        width = len(self.table.first.cells)
        columns = {self.table.column([name]) for name in _HEADINGS} - {None} if width > 1 else {0}
        return columns.pop() if len(columns) == 1 else None

    def entries(self, column: int = 0, has_heading: bool = True) -> list[Any]:
        """Spaces at the end of a line or a cell, which nobody sees, are dropped."""
        found = self.listed
        if self.table:
            records = self.table.rest if has_heading else [self.table.first, *self.table.rest]
            if faulty := next((record for record in records if record.fault), None):
                raise self.file.error(f"line {faulty.line}: {faulty.fault}")
            found = [cell for record in records if (cell := record.cell(column).rstrip())]
        if not found:
            raise self.file.error("it holds no entries there.")
        return found


def read_entries(file: File, limits: Limits, column: str | None = None) -> list[Any]:
    """`column` is a heading, or a number from 1 for a table that has none."""
    numbered = bool(column and column.isdecimal())
    read = EntryFile.read(file, limits, None if numbered else column)
    if not read.table:
        return read.entries()
    cells = read.table.first.cells
    if column and numbered:
        return read.entries(max(int(column), 1) - 1, read.table.has_heading and len(cells) > 1)
    place = read.table.column([column]) if column else read.evident_column
    if place is None:
        asked = (
            f"no column is headed {column!r}.{did_you_mean(column, cells)}"
            if column
            else "say which column holds the entries."
        )
        raise file.error(
            f"{asked} Its first row is {[cell[:40] for cell in cells[:12]]}. If that is a heading, pass --column with "
            "one of its names; if it is data, pass --column with a number from 1."
        )
    return read.entries(place)


def _with_ids(item: Any) -> Any:
    """A number alone is text, and a list of numbers is token ids."""
    if isinstance(item, list):
        return [int(each) if isinstance(each, str) and each.isdecimal() and len(each) < 11 else each for each in item]
    return item

"""CSV, TSV, JSON and JSON Lines as rows of cells. A cell is the text that was typed: 007, NA and 1e3 stay so."""

import csv
import io
import json
import re
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple

from playground.errors import SpecError
from playground.files.reading import File
from playground.spec import parse_json

DELIMITED = (".csv", ".tsv", ".tab")
JSON_LINES = (".jsonl", ".ndjson")
NUMBERS_AS_TYPED: dict[str, Any] = {"parse_int": str, "parse_float": str, "parse_constant": str}
_DELIMITERS = ",;\t|"
_NO_DELIMITER = "\0"
_SAMPLE_ROWS = 200
_CODE_FENCE = re.compile(r"```\w*")  # around a table that was copied from a chat
_MOST_TITLE_ROWS = 8

csv.field_size_limit(2**31 - 1)  # a prompt can be long


class Record(NamedTuple):
    line: int
    cells: list[str]  # without the empty ones at the end
    fault: str | None = None

    def cell(self, column: int | None) -> str:
        return self.cells[column] if column is not None and column < len(self.cells) else ""


@dataclass(frozen=True)
class Table:
    """`first` may be a heading or data. Any title above it is gone, and so are empty rows."""

    first: Record
    rest: list[Record]
    has_heading: bool  # for certain

    def column(self, names: Collection[str]) -> int | None:
        """The column with the earliest of these headings."""
        headings = [_folded(cell) for cell in self.first.cells]
        return next((headings.index(_folded(name)) for name in names if _folded(name) in headings), None)


def read_table(file: File, sure: Collection[str], likely: Collection[str] = ()) -> Table:
    """A row that holds one of these names is the heading, which also tells the delimiter and where a title ends."""
    if file.suffix in JSON_LINES:
        lines = enumerate(file.text().split("\n"), 1)
        return objects_as_table(file, [(number, _json_line(line)) for number, line in lines if line.strip()])
    if file.suffix == ".json":
        items = file.json(**NUMBERS_AS_TYPED)
        return objects_as_table(file, list(enumerate(items if isinstance(items, list) else [items], 1)))
    text, names = file.text(), (set(map(_folded, sure)), set(map(_folded, likely)))
    delimiters = "\t" if file.suffix != ".csv" and "\t" in text else _DELIMITERS
    layouts = [layout for delimiter in delimiters + _NO_DELIMITER if (layout := _layout(text, delimiter, *names))]
    if not layouts:
        raise file.error("it holds no rows.")
    best = max(layouts, key=lambda layout: layout.merit)
    try:
        first, *rest = islice(_records(text, best.delimiter, strict=True, spaced=best.spaced), best.title_rows, None)
    except SpecError as error:
        raise file.error(str(error)) from None
    width = len(first.cells)
    return Table(first, [_within(record, width) for record in rest], best.has_heading)


def objects_as_table(file: File, items: list[tuple[int, Any]]) -> Table:
    keys = list(dict.fromkeys(key for _, item in items[:_SAMPLE_ROWS] if isinstance(item, dict) for key in item))
    if not keys:
        raise file.error('it holds no objects with named fields, such as {"prompt": "Hello"}.')
    records = [
        Record(number, [_cell(item.get(key)) for key in keys])
        if isinstance(item, dict)
        else Record(
            number, [], str(item) if isinstance(item, SpecError) else "this is not an object with named fields."
        )
        for number, item in items
    ]
    return Table(Record(0, keys), records, has_heading=True)


class _Layout(NamedTuple):
    delimiter: str
    title_rows: int
    has_heading: bool
    spaced: bool  # a space follows each delimiter, and is no part of the cell
    merit: tuple[object, ...]


def _layout(text: str, delimiter: str, sure: set[str], likely: set[str]) -> _Layout | None:
    sample = [record.cells for record in islice(_records(text, delimiter, strict=False), _SAMPLE_ROWS)]
    if not sample:
        return None
    named = [
        place for place in range(min(len(sample), _MOST_TITLE_ROWS + 1)) if _is_heading(sample, place, sure, likely)
    ]
    place = max(named, key=lambda place: len(sample[place]), default=None)
    if place is None:
        widths = Counter(map(len, sample))
        usual = max(widths, key=lambda width: (widths[width], width))
        place = next(place for place, cells in enumerate(sample) if len(cells) > 1 or usual == 1)
    width, below = len(sample[place]), sample[place + 1 :]
    too_wide = sum(len(cells) > width for cells in below)
    has_columns = width > 1 and too_wide * 2 <= len(below)
    merit = (bool(named), _is_well_quoted(text, delimiter, _SAMPLE_ROWS), has_columns, -too_wide, width)
    seconds = [cells[1] for cells in sample[place:] if cells[1:]]
    spaced = width > 1 and all(cell.startswith(" ") for cell in seconds) and not seconds[0].endswith(" ")
    return _Layout(delimiter, place, bool(named), spaced, merit)


def _is_heading(sample: list[list[str]], place: int, sure: set[str], likely: set[str]) -> bool:
    """A word such as "name" could be data, so it counts only where nothing above it could be."""
    cells = set(map(_folded, sample[place]))
    only_titles_above = all(len(above) < len(sample[place]) for above in sample[:place])
    return bool(cells & sure or (cells & likely and only_titles_above))


def _records(text: str, delimiter: str, strict: bool, spaced: bool = False) -> Iterator[Record]:
    """A TSV file may quote as a spreadsheet does, or not at all, in which case its quotes are text."""
    plain = delimiter == "\t" and not _is_well_quoted(text, delimiter)
    reader = csv.reader(
        io.StringIO(text),
        delimiter=delimiter,
        strict=strict,
        skipinitialspace=spaced,
        quoting=csv.QUOTE_NONE if plain else csv.QUOTE_MINIMAL,
    )
    line = 1
    try:
        for cells in reader:
            while cells and not cells[-1].strip():
                cells.pop()
            if cells and not (len(cells) == 1 and _CODE_FENCE.fullmatch(cells[0])):
                yield Record(line, cells)
            line = reader.line_num + 1
    except csv.Error as error:
        raise SpecError(
            f"line {line} has a stray quote ({error}). Quote the whole cell, and double the quotes in it."
        ) from None


def _is_well_quoted(text: str, delimiter: str, rows: int | None = None) -> bool:
    try:
        return '"' not in text or all(
            True for _ in islice(csv.reader(io.StringIO(text), delimiter=delimiter, strict=True), rows)
        )
    except csv.Error:
        return False


def _within(record: Record, width: int) -> Record:
    if len(record.cells) <= width:
        return record
    return record._replace(
        fault=(
            f"it has {len(record.cells)} cells, and the first row has {width}. Put quotes around a cell that "
            "holds the delimiter."
        )
    )


def _json_line(line: str) -> Any:
    try:
        return parse_json(line, "this line", **NUMBERS_AS_TYPED)
    except SpecError as error:
        return error


def _cell(value: Any) -> str:
    return value if isinstance(value, str) else "" if value is None else json.dumps(value, ensure_ascii=False)


def _folded(heading: str) -> str:
    return " ".join(heading.replace("_", " ").split()).casefold()

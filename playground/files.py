"""Reading the files that users bring: specs, and lists of allowed entries."""

import io
from pathlib import Path
from typing import Any

import chardet

from playground.errors import SpecError
from playground.spec import parse_json

_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]


def read_json(file: Path, field: str) -> Any:
    return parse_json(_read_text(file, field), f"{field} {file}")


def read_entries(file: Path) -> Any:
    """A JSON list, or text with an entry on each line. Spaces at the end of a line, which nobody sees, are dropped."""
    if file.suffix.lower() == ".json":
        return read_json(file, "--allowed")
    if file.suffix.lower() in (".csv", ".tsv", ".xlsx"):
        raise SpecError.about("--allowed", str(file), "tables are not read. Save the column as .txt, one entry a line.")
    lines = io.StringIO(_read_text(file, "--allowed"), newline=None).read().split("\n")
    return [line.rstrip() for line in lines if line.strip()]


def _read_text(file: Path, field: str) -> str:
    try:
        data = file.read_bytes()
        return data.decode(
            chardet.detect(data, include_encodings=_ENCODINGS, max_bytes=len(data) + 1)["encoding"] or ""
        )
    except OSError as error:
        raise SpecError.about(field, str(file), f"cannot be read ({error.strerror}). Check the path.") from None
    except (LookupError, UnicodeError):
        raise SpecError.about(field, str(file), "this is not text in a known encoding. Save it as UTF-8.") from None

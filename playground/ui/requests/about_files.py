"""Reading a visitor's files for the controls."""

from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import Field

from playground.errors import SpecError
from playground.files.entries import EntryFile
from playground.files.prompts import read_prompts
from playground.ui.service import Service
from playground.ui.uploads import Upload


@dataclass(frozen=True)
class AboutFiles:
    service: Service

    def read_prompt(self, file: Upload) -> str:
        limits = self.service.hosting.limits
        text = file.file(limits).prompt()
        limits.require(file.name, len(text), limits.characters, "characters", "Shorten it")
        return text

    def read_prompts(self, file: Upload) -> dict[str, Any]:
        limits = self.service.hosting.limits
        lines = read_prompts(file.file(limits), limits)
        return {
            "count": len(lines),
            "expected": sum(line.expected is not None for line in lines),
            "first": lines[0].prompt[:200],
        }

    def read_entries(
        self, file: Upload, column: Annotated[int, Field(ge=0)] | None = None, heading: bool | None = None
    ) -> dict[str, Any]:
        """For a table, the first answer is a guess, which the visitor sees and then confirms or changes."""
        limits = self.service.hosting.limits
        read = EntryFile.read(file.file(limits), limits)
        if not read.table:
            return {"entries": read.entries()}
        first = read.table.first.cells
        column = (read.evident_column or 0) if column is None else column
        heading = (read.table.has_heading or len(first) > 1) if heading is None else heading
        shown = {"first": [cell[:60] for cell in first], "column": column, "heading": heading}
        try:
            return shown | {"entries": read.entries(column, heading)}
        except SpecError as error:
            return shown | {"entries": [], "fault": str(error)}

"""A file of prompts, each with an expected answer if it has one."""

from dataclasses import dataclass
from typing import Any

from playground.files.reading import File
from playground.files.tables import DELIMITED, JSON_LINES, read_table
from playground.limits import Limits

_PROMPT = ("prompt", "prompts", "input", "question", "source", "text")
_EXPECTED = ("expected", "expected answer", "expected output", "answer", "target", "reference", "output", "label")


@dataclass(frozen=True)
class Line:
    """Once it has run, it also has the outcome of its first row's best result."""

    number: int  # in the file
    prompt: str
    expected: str | None = None
    skipped: str | None = None
    run_id: str | None = None
    output: str | None = None
    cut: int | None = None
    reason: str | None = None
    stop: str | None = None
    violations: int | None = None
    miss: bool | None = None


def read_prompts(file: File, limits: Limits) -> list[Line]:
    if file.suffix in (*DELIMITED, *JSON_LINES, ".json"):
        table = read_table(file, _PROMPT[:2], _PROMPT)
        prompt, expected = table.column(_PROMPT), table.column(_EXPECTED)
        if prompt is None:
            first = [cell[:40] for cell in table.first.cells[:12]]
            raise file.error(
                f"no column is headed prompt; its first row is {first}. Head the columns prompt and expected."
            )
        limits.require(file.name, len(table.rest), limits.prompts, "prompts", "Split the file")
        lines = [
            Line(record.line, record.cell(prompt), record.cell(expected) or None, record.fault) for record in table.rest
        ]
    else:
        texts = [(number, text) for number, text in enumerate(file.text().split("\n"), 1) if text.strip()]
        limits.require(file.name, len(texts), limits.prompts, "prompts", "Split the file")
        lines = [Line(number, text) for number, text in texts]
    if not lines:
        raise file.error("it holds no prompts.")
    return lines


def with_prompt(spec: dict[str, Any], prompt: str) -> dict[str, Any]:
    """In a chat, the prompt takes the place of the last user turn."""
    turns = spec.get("messages")
    if not turns or not isinstance(turns, list):
        return spec | {"prompt": prompt}
    earlier = turns[:-1] if isinstance(turns[-1], dict) and turns[-1].get("role") == "user" else turns
    return spec | {"messages": [*earlier, {"role": "user", "content": prompt}]}

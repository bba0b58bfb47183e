r"""Lists typed one item a line. \n, \r, \t and \\ are escapes, and [1, 2] is a list of token ids."""

import json
import re
from collections.abc import Iterable

from playground.errors import SpecError

_MEANING = {"n": "\n", "r": "\r", "t": "\t"}
_SPELLING = str.maketrans({"\n": "\\n", "\r": "\\r", "\t": "\\t", "\\": "\\\\"})
_ESCAPE = re.compile(r"\\([nrt\\])")
_ID_LIST = re.compile(r"\[ *((0|[1-9][0-9]{0,9})( *, *(0|[1-9][0-9]{0,9}))*)? *\]")
_ID = re.compile(r"[0-9]{1,10}")


def split(text: str | None) -> list[str]:
    return [line for line in (text or "").split("\n") if line]


def unescape(line: str) -> str:
    return _ESCAPE.sub(lambda found: _MEANING.get(found.group(1), "\\"), line)


def escape(text: str) -> str:
    return text.translate(_SPELLING)


def read_text_or_ids(line: str) -> str | list[int]:
    return list(json.loads(line)) if _ID_LIST.fullmatch(line) else _text(line, _ID_LIST)


def read_prompt(text: str) -> str | list[int]:
    """A prompt has no escapes, but for one backslash more before what looks like ids."""
    if _ID_LIST.fullmatch(text):
        return list(json.loads(text))
    return text[1:] if _ID_LIST.fullmatch(text.lstrip("\\")) else text


def write_prompt(prompt: str | list[int]) -> str:
    if isinstance(prompt, list):
        return json.dumps(prompt)
    return "\\" + prompt if _ID_LIST.fullmatch(prompt.lstrip("\\")) else prompt


def read_token(line: str) -> str | int:
    return int(line) if _ID.fullmatch(line) else _text(line, _ID)


def write_text_or_ids(item: str | list[int]) -> str:
    return _protected(item, _ID_LIST) if isinstance(item, str) and item else json.dumps(item or [])


def write_token(token: str | int) -> str:
    return _protected(token, _ID) if isinstance(token, str) else str(token)


def read_ids(text: str | None, field: str) -> list[int]:
    words = re.findall(r"[^\s,\[\]]+", text or "")
    if not all(map(_ID.fullmatch, words)):
        raise SpecError.about(field, text, "these should be token ids. Type whole numbers, with commas between.")
    return [int(word) for word in words]


def write_ids(ids: Iterable[int]) -> str:
    return ", ".join(map(str, ids))


def _protected(text: str, looks_like_ids: re.Pattern[str]) -> str:
    """A backslash in front keeps text that looks like ids as text."""
    return "\\" + text if looks_like_ids.fullmatch(text) else escape(text)


def _text(line: str, looks_like_ids: re.Pattern[str]) -> str:
    return line[1:] if line.startswith("\\") and looks_like_ids.fullmatch(line[1:]) else unescape(line)

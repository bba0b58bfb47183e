"""Stop strings, matched a character at a time, so that cost depends on neither the output nor their number."""

from bisect import bisect_left
from collections.abc import Iterable
from typing import NamedTuple

from playground.trace import NearMiss


class Match(NamedTuple):
    string: str
    start: int
    end: int


class Watch(NamedTuple):
    """How far one hypothesis has got."""

    length: int = 0
    partial: str = ""  # the longest end of the text that begins some stop
    match: Match | None = None


class Stops:
    def __init__(self, strings: Iterable[str]) -> None:
        self.strings = sorted(set(strings))
        self._whole = set(self.strings)
        self._openers = {string[0] for string in self.strings}

    def feed(self, watch: Watch, text: str, token: int) -> Watch:
        """Read the `text` that `token` added. The match that ends first wins, then the longest."""
        partial, length = watch.partial, watch.length + len(text)
        if not partial and self._openers.isdisjoint(text):
            return Watch(length)
        for end, character in enumerate(text, watch.length + 1):
            partial = self._advance(partial, character)
            if self._may_end(end, length) and (string := self._longest_whole(partial)):
                return Watch(length, "", Match(string, end - len(string), end))
        return Watch(length, partial)

    def near_misses(self, text: str) -> list[NearMiss]:
        """Stretches of `text` that began a stop and then went another way. Bare spaces are not news."""
        misses = []
        partial = ""
        for end in range(len(text) + 1):
            following = self._advance(partial, text[end]) if end < len(text) else ""
            if len(following) <= len(partial) and partial.strip(" ") and not self._longest_whole(partial):
                misses.append(NearMiss(string=self._begun_by(partial), start=end - len(partial), end=end))
            partial = following
        return misses

    def _may_end(self, end: int, token_end: int) -> bool:
        return True

    def _advance(self, partial: str, character: str) -> str:
        partial += character
        while partial and not self._begun_by(partial):
            partial = partial[1:]
        return partial

    def _begun_by(self, partial: str) -> str:
        index = bisect_left(self.strings, partial)
        return self.strings[index] if index < len(self.strings) and self.strings[index].startswith(partial) else ""

    def _longest_whole(self, partial: str) -> str:
        return next((partial[start:] for start in range(len(partial)) if partial[start:] in self._whole), "")

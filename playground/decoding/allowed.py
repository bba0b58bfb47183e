"""Which tokens may come next: a trie of entries, a map from a token to its successors, or a caller's function."""

from abc import ABC, abstractmethod
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from itertools import pairwise
from operator import itemgetter

import torch


class Position(ABC):
    """A place in an allowed structure."""

    @property
    @abstractmethod
    def options(self) -> Mapping[int, object]:
        """Keyed by the tokens that may come next."""

    @abstractmethod
    def after(self, token: int) -> "Position": ...

    @cached_property
    def ids(self) -> torch.Tensor:
        return torch.tensor(list(self.options), dtype=torch.long)


class TrieNode(Position):
    """The entries that share a start are a slice of one sorted list, so nodes exist only once visited."""

    def __init__(self, entries: Sequence[tuple[int, ...]], low: int, high: int, depth: int) -> None:
        self._entries, self._low, self._high, self._depth = entries, low, high, depth
        self._children: dict[int, TrieNode] = {}

    @classmethod
    def root(cls, ordered_entries: Sequence[tuple[int, ...]]) -> "TrieNode":
        return cls(ordered_entries, 0, len(ordered_entries), 0)

    @property
    def is_entry(self) -> bool:
        return self._low < self._high and len(self._entries[self._low]) == self._depth

    @cached_property
    def options(self) -> Mapping[int, object]:
        return dict.fromkeys(map(itemgetter(self._depth), self._entries[self._low + self.is_entry : self._high]))

    def after(self, token: int) -> "TrieNode":
        if token not in self._children:
            key = itemgetter(self._depth)
            low = bisect_left(self._entries, token, self._low + self.is_entry, self._high, key=key)
            high = bisect_right(self._entries, token, low, self._high, key=key)
            self._children[token] = TrieNode(self._entries, low, high, self._depth + 1)
        return self._children[token]


class MapState(Position):
    """A transition map remembers one token, which is why it allows sentences that nobody listed."""

    def __init__(self, transitions: Mapping[int, Sequence[int]], token: int, known: dict[int, "MapState"]) -> None:
        self._transitions, self._token, self._known = transitions, token, known

    @cached_property
    def options(self) -> Mapping[int, object]:
        return dict.fromkeys(self._transitions.get(self._token, ()))

    def after(self, token: int) -> "MapState":
        if token not in self._known:
            self._known[token] = MapState(self._transitions, token, self._known)
        return self._known[token]


class AskedPosition(Position):
    """Asks a function which tokens may follow those generated so far."""

    def __init__(self, allowed_after: Callable[[Sequence[int]], Sequence[int]], generated: tuple[int, ...]) -> None:
        self._allowed_after, self._generated = allowed_after, generated

    @cached_property
    def options(self) -> Mapping[int, object]:
        return dict.fromkeys(self._allowed_after(self._generated))

    def after(self, token: int) -> "AskedPosition":
        return AskedPosition(self._allowed_after, (*self._generated, token))


def only_way_on(position: Position, limit: int, ends: Callable[[int], bool]) -> list[int]:
    """The tokens that must follow, up to the next fork or end token."""
    tokens: list[int] = []
    while len(tokens) < limit and len(position.options) == 1 and not ends(token := next(iter(position.options))):
        tokens.append(token)
        position = position.after(token)
    return tokens


def transitions_from(sequences: Iterable[Sequence[int]]) -> dict[int, list[int]]:
    successors: dict[int, dict[int, None]] = {}
    for sequence in sequences:
        for token, following in pairwise(sequence):
            successors.setdefault(token, {})[following] = None
    return {token: list(following) for token, following in successors.items()}


# The two checks below share no code with the structures above, so that a fault in masking shows.
def entry_violations(ids: Sequence[int], ordered_entries: Sequence[tuple[int, ...]]) -> list[int]:
    """Every id from the first that no entry has in its place. The closest entries sort beside `ids`."""
    place = bisect_left(ordered_entries, tuple(ids))
    agreed = 0
    for entry in ordered_entries[max(place - 1, 0) : place + 1]:
        differences = (index for index, pair in enumerate(zip(ids, entry, strict=False)) if pair[0] != pair[1])
        agreed = max(agreed, next(differences, min(len(ids), len(entry))))
    return list(range(agreed, len(ids)))


def transition_violations(ids: Sequence[int], transitions: Mapping[int, Sequence[int]], start: int) -> list[int]:
    pairs = pairwise((start, *ids))
    return [index for index, (previous, token) in enumerate(pairs) if token not in transitions.get(previous, ())]

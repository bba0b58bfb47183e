"""One preallocated attention cache that holds a whole token tree."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from transformers import Cache

from playground.decoding.scoring import Path
from playground.models.reading import reading_of


class Slots(Cache):
    """Each path has a slot, after its parent's. `sees` holds, as the bits of an int, the slots it may attend to."""

    def __init__(self, layer_count: int) -> None:
        super().__init__(layers=[])
        self._layer_count = layer_count
        self.paths: list[Path] = []
        self.sees: dict[Path, int] = {}
        self.hidden: dict[Path, tuple[Tensor, int]] = {}  # where each path's last hidden state is
        self.entries: Tensor | None = None  # layer, key or value, batch of one, head, slot, feature
        self._keys: Sequence[Tensor] = ()
        self._values: Sequence[Tensor] = ()
        self._first_seen = self._first_new = 0

    def add(self, paths: Sequence[Path]) -> None:
        self._first_new = len(self.paths)
        self._assign(paths)
        if self.entries is not None:
            self._reserve(self.entries)

    def restore(self, paths: Sequence[Path], entries: Tensor) -> None:
        self.add(paths)
        self._reserve(entries)[..., self._first_new : len(self.paths), :] = entries

    def newest(self) -> Tensor:
        assert self.entries is not None
        return self.entries[..., self._first_new : len(self.paths), :].clone()

    def mask_for_newest(self) -> Tensor:
        """True where a new path may look. Slots before the first that any of them sees are left out altogether."""
        rows = [self.sees[path] for path in self.paths[self._first_new :]]
        self._first_seen = min((row & -row).bit_length() - 1 for row in rows)
        return torch.from_numpy(_bits([row >> self._first_seen for row in rows], len(self.paths) - self._first_seen))

    def sees_all_it_should(self, path: Path) -> bool:
        """False for a path that a sweep kept only to be seen, at the far edge of a window."""
        return self.sees[path].bit_count() == min(path.length, reading_of(path).window or path.length)

    def clear(self) -> None:
        self.paths, self.sees, self.hidden = [], {}, {}

    def sweep(self, needed: Sequence[Path]) -> None:
        """Drop what none of `needed` sees, once that is enough to slow attention down."""
        seen = 0
        for path in needed:
            seen |= self.sees[path]
        alive = seen.bit_count()
        if self.entries is None or len(self.paths) - alive <= 32 + alive // 4:
            return
        first_gap = (~seen & (seen + 1)).bit_length() - 1
        moved = np.flatnonzero(_bits([seen], len(self.paths))[0])[first_gap:]
        self.entries[..., first_gap:alive, :] = self.entries[..., torch.from_numpy(moved), :]
        survivors = [self.paths[slot] for slot in moved]
        for path in set(self.paths[first_gap:]).difference(survivors):
            del self.hidden[path]
        for path in self.paths[first_gap:]:
            del self.sees[path]
        del self.paths[first_gap:]
        self._assign(survivors)

    def update(
        self, key_states: Tensor, value_states: Tensor, layer_idx: int, *args: Any, **kwargs: Any
    ) -> tuple[Tensor, Tensor]:
        if self.entries is None:
            self._reserve(key_states.expand(self._layer_count, 2, *key_states.shape))
        new, seen = self._first_new, self._first_seen
        all_keys, all_values, end = self._keys[layer_idx], self._values[layer_idx], len(self.paths)
        all_keys.narrow(2, new, end - new).copy_(key_states)
        all_values.narrow(2, new, end - new).copy_(value_states)
        return all_keys.narrow(2, seen, end - seen), all_values.narrow(2, seen, end - seen)

    def get_seq_length(self, layer_idx: int = 0) -> int:
        return self._first_new - self._first_seen

    def _assign(self, paths: Sequence[Path]) -> None:
        for path in paths:
            sees = (self.sees.get(path.parent, 0) if path.parent else 0) | 1 << len(self.paths)
            window = reading_of(path).window
            self.sees[path] = sees & (sees - 1) if window and sees.bit_count() > window else sees
            self.paths.append(path)

    def _reserve(self, like: Tensor) -> Tensor:
        if self.entries is None or self.entries.shape[-2] < len(self.paths):
            grown = like.new_empty(*like.shape[:-2], len(self.paths) * 3 // 2 + 256, like.shape[-1])
            if self.entries is not None:
                grown[..., : self._first_new, :] = self.entries[..., : self._first_new, :]
            self.entries, self._keys, self._values = grown, grown[:, 0].unbind(), grown[:, 1].unbind()
        return self.entries


def _bits(rows: Sequence[int], width: int) -> np.ndarray:
    packed = np.frombuffer(b"".join(row.to_bytes((width + 7) // 8, "little") for row in rows), np.uint8)
    return np.unpackbits(packed.reshape(len(rows), -1), axis=1, count=width, bitorder="little").view(bool)

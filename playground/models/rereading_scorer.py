"""Scoring with no cache: every step reads its text again from position 0."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from playground.decoding.scoring import Path
from playground.events import Monitor
from playground.models.reading import ModelScorer, Reading, reading_of, takes
from playground.trace import Cost

_TOKENS_AT_ONCE = 4096


class RereadingScorer(ModelScorer):
    """Serves the `slide` policy, and models without a cache. While a path fits the window, `cached` scores it."""

    name = "rereading"

    def __init__(
        self, model: Any, window: int | None, cached: ModelScorer | None, cost: Cost, monitor: Monitor
    ) -> None:
        super().__init__(model, cost, monitor)
        self._window = window
        self._cached = cached
        self._roots: set[Path] = set()

    def root(self, reading: Reading, ids: Sequence[int]) -> Path:
        root = self._cached.root(reading, ids) if self._cached else super().root(reading, ids)
        self._roots.add(root)
        return root

    def logits(self, paths: Sequence[Path], ahead: Sequence[Path] = ()) -> Tensor:
        rows: dict[Path, Tensor] = {}
        if self._cached and (fitting := [path for path in paths if self._seen(path) == path.length]):
            rows.update(zip(fitting, self._cached.logits(fitting), strict=True))
        for length in {self._seen(path) for path in paths if path not in rows}:
            group = [path for path in paths if path not in rows and self._seen(path) == length]
            size = max(_TOKENS_AT_ONCE // length, 1)
            for first in range(0, len(group), size):
                batch = group[first : first + size]
                rows.update(zip(batch, self._read(batch, length), strict=True))
        return torch.stack([rows[path] for path in paths])

    def _seen(self, path: Path) -> int:
        return min(path.length, self._window or path.length)

    def _read(self, paths: list[Path], length: int) -> Tensor:
        ids, inputs = torch.tensor([path.last(length) for path in paths], device=self.device), {}
        if reading_of(paths[0]).hidden_token is not None:
            mask = torch.tensor([self._visible(path)[-length:] for path in paths], device=self.device).long()
            inputs["attention_mask"] = mask
            if takes(self.model, "position_ids"):
                inputs["position_ids"] = (mask.cumsum(1) - 1) * mask
        output = self.predict(ids, length, use_cache=False, **inputs)
        logits: Tensor = output.logits[:, -1].float()
        return logits

    def _visible(self, path: Path) -> list[bool]:
        root = path
        while root not in self._roots and root.parent:
            root = root.parent
        hidden = reading_of(path).hidden_token
        return [token != hidden for token in root.last(root.length)] + [True] * (path.length - root.length)

"""Scoring all beams as one sequence, in which a mask shows each token its ancestors only."""

import math
from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import Any

import torch
from torch import Tensor

from playground.decoding.scoring import Path
from playground.events import Monitor, Progress
from playground.models.dimensions import steady_length
from playground.models.guessing import likely_paths
from playground.models.memory import Block, Memories
from playground.models.reading import ModelScorer, cache_argument, reading_of
from playground.models.slots import Slots
from playground.trace import Cost

# Each has a test with a tree longer than its position limit. Their logits are a plain product of the last hidden
# state. GPT-Neo and windowed Mistral would pass a short check and then be silently wrong, so nothing is guessed.
MODEL_TYPES = ("gpt2", "gptj", "gpt_neox", "llama", "mistral", "qwen2", "qwen3", "phi", "gemma", "olmo2")
_CHUNK = 320
_LOGITS_AHEAD = 3


def serves(model: Any) -> bool:
    config = model.config
    layer_types = getattr(config, "layer_types", None)
    full_attention = set(layer_types) == {"full_attention"} if layer_types else not getattr(config, "sliding_window", 0)
    one_device = len(set(getattr(model, "hf_device_map", {}).values())) <= 1
    return config.model_type in MODEL_TYPES and full_attention and steady_length(config) == math.inf and one_device


class TreeScorer(ModelScorer):
    name = "tree"

    def __init__(self, model: Any, memories: Memories, longest: int, cost: Cost, monitor: Monitor) -> None:
        super().__init__(model, cost, monitor)
        self._memory, self._recent_logits, self._longest = memories.states, memories.logits, longest
        self._slots = Slots(model.config.num_hidden_layers)
        self._body, self._head, self._dtype = model.base_model, model.get_output_embeddings(), model.dtype
        self._inputs: dict[str, Any] = {str(cache_argument(self._body)): self._slots, "use_cache": True}

    def logits(self, paths: Sequence[Path], ahead: Sequence[Path] = ()) -> Tensor:
        rows = {path: self._recent_logits.output(path) for path in paths}
        if missing := [path for path, row in rows.items() if row is None]:
            # A guess is worth reading only alongside a token that must be read anyway.
            if len(paths) == 1 and not ahead and paths[0].parent in self._slots.sees and self._hidden(paths[0]) is None:
                ahead = likely_paths(paths[0], self._longest)
            scored = list(dict.fromkeys([*missing, *ahead[:_LOGITS_AHEAD]])) if len(paths) == 1 else missing
            logits: Tensor = self._head(self._states(scored, ahead, paths)).float()
            self._recent_logits.keep(Block(scored, logits))
            if len(missing) == len(paths):
                return logits[: len(paths)]
            rows.update(zip(missing, logits, strict=False))
        return torch.stack([row for row in rows.values() if row is not None])

    def _states(self, wanted: Sequence[Path], ahead: Sequence[Path], live: Sequence[Path]) -> Tensor:
        states = {path: self._hidden(path) for path in wanted}
        if missing := [path for path, state in states.items() if state is None]:
            for block in self._compute([*missing, *(path for path in ahead if self._hidden(path) is None)], live):
                states.update((path, block.outputs[index]) for index, path in enumerate(block.paths) if path in states)
        return torch.stack([state for state in states.values() if state is not None])

    def _hidden(self, path: Path) -> Tensor | None:
        if slotted := self._slots.hidden.get(path):
            return slotted[0][slotted[1]]
        return self._memory.output(path)

    def _compute(self, wanted: Sequence[Path], live: Sequence[Path]) -> Iterable[Block]:
        slots = self._slots
        order = self._unslotted_ancestry(wanted)
        if not all(map(slots.sees_all_it_should, self._slotted_parents(order))):
            slots.clear()
            order = self._unslotted_ancestry(wanted)
        slots.sweep([*self._slotted_parents(order), *(path for path in live if path in slots.sees)])
        fresh = self._restore(order)
        for first in range(0, len(fresh), _CHUNK):
            if first:
                self.monitor.emit(Progress("Reading the prompt", first, len(fresh)))
                if reading_of(fresh[0]).window:
                    slots.sweep(self._slotted_parents(fresh[first:]))
            yield self._read(fresh[first : first + _CHUNK])

    def _slotted_parents(self, paths: Sequence[Path]) -> list[Path]:
        return [path.parent for path in paths if path.parent and path.parent in self._slots.sees]

    def _unslotted_ancestry(self, wanted: Sequence[Path]) -> list[Path]:
        """`wanted` and those of their ancestors that have no slot, parents first."""
        order: dict[Path, None] = {}
        for path in wanted:
            chain = []
            while path.parent and path not in order and path not in self._slots.sees:
                chain.append(path)
                path = path.parent
            order.update(dict.fromkeys(reversed(chain)))
        return list(order)

    def _restore(self, order: list[Path]) -> list[Path]:
        """Give slots to the paths that are remembered, as far as their parents have them. Returns the rest."""
        fresh: dict[Path, None] = {}
        remembered = []
        for path in order:
            if path.parent not in fresh and (place := self._memory.find(path)):
                remembered.append((path, *place))
            else:
                fresh[path] = None
        for block, run in groupby(remembered, key=lambda item: item[1]):
            paths, _, indexes = zip(*run, strict=True)
            self._slots.restore(paths, block.entries_at(indexes))
            self._slots.hidden.update(
                (path, (block.outputs, index)) for path, index in zip(paths, indexes, strict=True)
            )
        return list(fresh)

    def _read(self, paths: list[Path]) -> Block:
        self._slots.add(paths)
        visible = self._slots.mask_for_newest()
        mask = torch.zeros(visible.shape, dtype=self._dtype).masked_fill_(~visible, torch.finfo(self._dtype).min)
        positions = [min(path.length - 1, reading_of(path).last_position or path.length) for path in paths]
        output = self.forward(
            self._body,
            len(paths),
            input_ids=torch.tensor([[path.token for path in paths]], device=self.device),
            position_ids=torch.tensor([positions], device=self.device),
            attention_mask=mask[None, None].to(self.device),
            **self._inputs,
        )
        block = Block(paths, output.last_hidden_state[0], self._slots.newest())
        self._slots.hidden.update((path, (block.outputs, index)) for index, path in enumerate(paths))
        self._memory.keep(block)
        return block

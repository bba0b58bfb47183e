"""Scoring beams as an ordinary batch with the model's own cache. The prompt or the encoder runs once."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence
from transformers import EncoderDecoderCache
from transformers.modeling_outputs import BaseModelOutput

from playground.decoding.scoring import Path
from playground.events import Monitor
from playground.models.memory import Block, Memories
from playground.models.reading import ModelScorer, Reading, cache_argument, reading_of
from playground.models.resuming import count_remembered, remember, resume
from playground.trace import Cost


@dataclass
class _Batch:
    places: dict[Path, int]
    readings: list[Reading]
    ids: Tensor
    encoder_inputs: dict[str, Any]
    cache: Any
    logits: Tensor


class _Encoded(BaseModelOutput):
    router_logits = None  # a mixture of experts passes its encoder's on


class BatchedScorer(ModelScorer):
    """Paths of one length make one batch, so the decoder's input is never padded."""

    name = "batched"

    def __init__(self, model: Any, memories: Memories, cost: Cost, monitor: Monitor) -> None:
        super().__init__(model, cost, monitor)
        self._memory, self._states = memories.logits, memories.states
        self._cache_argument = str(cache_argument(model))
        self._starts: set[Path] = set()
        self._encoded: dict[Reading, Tensor] = {}
        self._batches: dict[int, _Batch] = {}

    def root(self, reading: Reading, ids: Sequence[int]) -> Path:
        self._starts.add(super().root(reading, ids[: reading.window]))
        return super().root(reading, ids)

    def logits(self, paths: Sequence[Path], ahead: Sequence[Path] = ()) -> Tensor:
        rows: dict[Path, Tensor] = {}
        batches = {}
        for length in {path.length for path in paths}:
            group = [path for path in paths if path.length == length]
            remembered = [row for row in map(self._memory.output, group) if row is not None]
            if len(remembered) < len(group):
                batches[length] = self._reach(group)
                self._memory.keep(Block(group, batches[length].logits))
            rows.update(zip(group, batches[length].logits if length in batches else remembered, strict=True))
        self._batches = batches
        return torch.stack([rows[path] for path in paths])

    def _reach(self, paths: list[Path]) -> _Batch:
        """Step on from the last batch; or, when the paths did not come from it, from what is remembered of them."""
        batch = self._batches.pop(paths[0].length - 1, None)
        if batch and all(path.parent in batch.places for path in paths):
            return self._step(batch, paths)
        known = min(count_remembered(self._states, path) for path in paths)
        levels = [paths]
        while levels[-1][0].length > known + 1 and self._starts.isdisjoint(levels[-1]):
            levels.append(list(dict.fromkeys(path.parent for path in levels[-1] if path.parent)))
        first = levels.pop()
        ids = torch.tensor([path.last(path.length) for path in first], device=self.device)
        known = min(known, first[0].length - 1)
        cache = resume(self.model, self._states, first, known)  # before the encoder's output pushes any of it out
        batch = self._read(first, ids, known, self._encoder_inputs([reading_of(path) for path in first]), cache)
        while levels:
            batch = self._step(batch, levels.pop())
        return batch

    def _step(self, batch: _Batch, paths: list[Path]) -> _Batch:
        parents = [batch.places[path.parent] for path in paths if path.parent]
        readings = [batch.readings[parent] for parent in parents]
        same_sources = readings == batch.readings
        ids = torch.cat([batch.ids[parents], batch.ids.new_tensor([[path.token] for path in paths])], 1)
        if parents != list(range(len(batch.places))):
            only_own = same_sources and isinstance(batch.cache, EncoderDecoderCache)
            cache = batch.cache.self_attention_cache if only_own else batch.cache
            cache.reorder_cache(torch.tensor(parents, device=self.device))
        encoder_inputs = batch.encoder_inputs if same_sources else self._carried_over(batch.encoder_inputs, parents)
        return self._read(paths, ids, batch.ids.shape[1], encoder_inputs, batch.cache)

    def _carried_over(self, encoder_inputs: dict[str, Any], parents: list[int]) -> dict[str, Any]:
        """With their padding, even once the longest source has left: the cache still holds entries for it."""
        if not encoder_inputs:
            return {}
        states = encoder_inputs["encoder_outputs"].last_hidden_state
        states = states[:1].expand(len(parents), -1, -1) if states.stride(0) == 0 else states[parents]
        masks = {name: mask[parents] for name, mask in encoder_inputs.items() if name == "attention_mask"}
        return {"encoder_outputs": _Encoded(last_hidden_state=states)} | masks

    def _read(self, paths: list[Path], ids: Tensor, known: int, encoder_inputs: dict[str, Any], cache: Any) -> _Batch:
        """`cache` holds the first `known` of each path's `ids`."""
        inputs = encoder_inputs | {self._cache_argument: cache}
        length, window = paths[0].length, reading_of(paths[0]).window
        if window and length > window:
            visible = torch.arange(length, device=self.device) >= length - window
            inputs["attention_mask"] = visible.long().expand(len(paths), -1)
        output = self.predict(ids, length - known, use_cache=True, **inputs)
        cache = output.get(self._cache_argument, cache)
        remember(self._states, paths, length - known, cache)
        places = {path: place for place, path in enumerate(paths)}
        logits = output.logits[:, -1].to(self.device, torch.float32, copy=output.logits.shape[1] > 1)
        return _Batch(places, [reading_of(path) for path in paths], ids, encoder_inputs, cache, logits)

    def _encoder_inputs(self, readings: list[Reading]) -> dict[str, Any]:
        if not self.model.config.is_encoder_decoder:
            return {}
        if not self._encoded.keys() >= set(readings):
            known = {
                reading: self._states.output(self._nothing_read(reading)) for reading in map(reading_of, self._starts)
            }
            self._encoded |= {reading: states for reading, states in known.items() if states is not None}
            if unknown := [reading for reading in known if reading not in self._encoded]:
                self._encode(unknown)
        if len(set(readings)) == 1:
            states = self._encoded[readings[0]].expand(len(readings), -1, -1)
        else:
            states = pad_sequence([self._encoded[reading] for reading in readings], batch_first=True)
        mask = self._source_mask(readings)
        inputs = {"encoder_outputs": _Encoded(last_hidden_state=states)}
        return inputs if mask is None else inputs | {"attention_mask": mask}

    def _encode(self, readings: list[Reading]) -> None:
        readings.sort(key=lambda reading: reading.source.ids if reading.source else ())
        sources = [reading.source for reading in readings if reading.source]
        if features := [source.features() for source in sources if source.features is not None]:
            inputs = {"input_features": torch.cat(features).to(self.device, self.model.dtype)}
        else:
            # Some encoders count positions by skipping the pad id; padding on the right disturbs none.
            ids = pad_sequence([torch.tensor(source.ids) for source in sources], batch_first=True)
            inputs = {"input_ids": ids.to(self.device)}
        count = sum(len(source.ids) for source in sources)
        output = self.forward(self.model.get_encoder(), count, attention_mask=self._source_mask(readings), **inputs)
        for reading, source, states in zip(readings, sources, output.last_hidden_state, strict=True):
            self._encoded[reading] = states[: len(source.ids) or None].clone()
            self._states.keep(Block([self._nothing_read(reading)], self._encoded[reading][None]))

    def _nothing_read(self, reading: Reading) -> Path:
        """The encoder's output is remembered under the decoder's empty path."""
        return super().root(reading, ())

    def _source_mask(self, readings: list[Reading]) -> Tensor | None:
        """From true lengths; None when nothing is masked, which is cheaper for the model."""
        rows = {
            reading: torch.tensor([token != reading.hidden_token for token in reading.source.ids], dtype=torch.long)
            for reading in set(readings)
            if reading.source
        }
        mask = pad_sequence([rows[reading] for reading in readings], batch_first=True)
        return None if mask.all() else mask.to(self.device)

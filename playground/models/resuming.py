"""A batch's attention entries, kept from run to run, so that a branch computes only what is new."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

import torch
from torch import Tensor
from transformers.cache_utils import DynamicCache, DynamicLayer, DynamicSlidingWindowLayer, EncoderDecoderCache

from playground.decoding.scoring import Path
from playground.models.memory import Block, Memory


def remember(memory: Memory, paths: Sequence[Path], count: int, cache: Any) -> None:
    """The entries of the last `count` tokens of each path of a batch, if the cache is plain and still holds them."""
    own = cache.self_attention_cache if type(cache) is EncoderDecoderCache else cache
    layers: list[Any] = own.layers if type(own) is DynamicCache else []
    if not layers or not all(_is_plain(layer, paths[0].length, count) for layer in layers):
        return
    parts = [part[:, :, -count:] for layer in layers for part in (layer.keys, layer.values)]
    if len({(part.shape, part.device) for part in parts}) == 1 and len(parts) * parts[0].nbytes <= memory.budget:
        read = [each for path in paths for each in _ancestry(path, count)]
        newest = torch.stack(parts)  # part, path, head, token, feature
        memory.keep(Block(read, torch.empty(len(read), 0), newest.transpose(1, 2).flatten(2, 3)))


def count_remembered(memory: Memory, path: Path) -> int:
    """Of its first tokens. The last is always left to read."""
    return sum(1 for _ in _places(memory, _ancestry(path, path.length)[:-1]))


def resume(model: Any, memory: Memory, paths: Sequence[Path], count: int) -> Any:
    """The cache that generate() would start with, holding the first `count` tokens of each path."""
    if not model._supports_default_dynamic_cache():
        return None
    own = DynamicCache(config=model.config.get_text_config(decoder=True))
    if count:
        ends = [_ancestry(path, path.length - count + 1)[0] for path in paths]
        entries = {end: _entries(memory, end) for end in set(ends)}
        parts = torch.stack([entries[end] for end in ends], 1)
        for layer, (keys, values) in enumerate(parts.unflatten(0, (-1, 2))):
            own.update(keys, values, layer)
    return EncoderDecoderCache(own, DynamicCache()) if model.config.is_encoder_decoder else own


def _is_plain(layer: Any, length: int, count: int) -> bool:
    has_an_entry_a_token = type(layer) in (DynamicLayer, DynamicSlidingWindowLayer) and layer.get_seq_length() == length
    return has_an_entry_a_token and layer.keys.dim() == 4 and layer.keys.shape[2] >= count


def _places(memory: Memory, paths: Sequence[Path]) -> Iterator[tuple[Block, int]]:
    for path in paths:
        block, index = memory.find(path) or (None, 0)
        if block is None or block.entries is None:
            return
        yield block, index


def _entries(memory: Memory, end: Path) -> Tensor:
    runs = groupby(_places(memory, _ancestry(end, end.length)), key=lambda place: place[0])
    return torch.cat([block.entries_at([index for _, index in run]) for block, run in runs], 2)


def _ancestry(path: Path, count: int) -> list[Path]:
    """The last `count` paths on the way to this one, itself included."""
    chain = [path]
    while len(chain) < count and chain[-1].parent:
        chain.append(chain[-1].parent)
    return chain[::-1]

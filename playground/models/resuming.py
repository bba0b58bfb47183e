"""An encoder-decoder model's attention entries, kept from run to run, so that a branch computes only what is new."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from transformers import DynamicCache, DynamicLayer, EncoderDecoderCache

from playground.decoding.scoring import Path
from playground.models.memory import Block, Memory


def remember(memory: Memory, paths: Sequence[Path], count: int, cache: Any) -> None:
    """The entries of the last `count` tokens of each path of a batch, if the cache is of the plain kind."""
    layers: list[Any] = cache.self_attention_cache.layers if type(cache) is EncoderDecoderCache else []
    if {type(layer) for layer in layers} != {DynamicLayer}:
        return
    parts = [part for layer in layers for part in (layer.keys, layer.values)]
    if len({(part.shape, part.device) for part in parts}) == 1 and parts[0].shape[2] == paths[0].length:
        newest = torch.stack([part[:, :, -count:] for part in parts])  # part, path, head, token, feature
        read = [each for path in paths for each in _ancestry(path, count)]
        memory.keep(Block(read, torch.empty(len(read), 0), newest.transpose(1, 2).flatten(2, 3)))


def resume(memory: Memory, paths: Sequence[Path]) -> tuple[Any, int]:
    """A cache of as many first tokens as are remembered of every path, and their count. The last is left to read."""
    known = [_entries(memory, _ancestry(path, path.length)[:-1]) for path in paths]
    if not (count := min(map(len, known))):
        return None, 0
    parts = torch.stack([torch.stack(entries[:count], 2) for entries in known], 1)
    own = DynamicCache()
    for layer, (keys, values) in enumerate(parts.unflatten(0, (-1, 2))):
        own.update(keys, values, layer)
    return EncoderDecoderCache(own, DynamicCache()), count


def _entries(memory: Memory, paths: Sequence[Path]) -> list[Tensor]:
    found = []
    for path in paths:
        block, index = memory.find(path) or (None, 0)
        if block is None or block.entries is None:
            break
        found.append(block.entries[..., index, :])
    return found


def _ancestry(path: Path, count: int) -> list[Path]:
    """The last `count` paths on the way to this one, itself included."""
    chain = [path]
    while len(chain) < count and chain[-1].parent:
        chain.append(chain[-1].parent)
    return chain[::-1]

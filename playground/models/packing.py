"""Linear layers whose weights are laid out once for the processor, instead of on every call.

With few tokens, a product takes as long as reading its weights. Many models were published in 16 bits, so a
16-bit copy of such weights holds the same numbers in half the bytes; the arithmetic is float32 either way.

The operations are private to torch and their gain depends on the processor, so each is tried before use.
Packed layers cannot be copied and give no gradient.
"""

import timeit
from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any

import torch
from torch import Tensor, nn
from transformers.pytorch_utils import Conv1D

Product = Callable[[Tensor], Tensor]

_USUAL_ROWS = 4
_FEW_ROWS, _SOME_ROWS = 7, 20  # how far the 16-bit copy wins depends on the processor


def _full_width(weight: Tensor, bias: Tensor | None) -> Product:
    packed = torch.ops.mkldnn._reorder_linear_weight(weight, _USUAL_ROWS)
    multiply = torch.ops.mkldnn._linear_pointwise.default
    return lambda inputs: multiply(inputs, packed, bias, "none", [], "")


def _half_width(weight: Tensor, bias: Tensor | None) -> Product:
    packed = torch.ops.quantized.linear_prepack_fp16(weight, bias)
    multiply = (
        torch.ops.quantized.linear_dynamic_fp16.default.op
    )  # past a wrapper that inspects the arguments each time
    return lambda inputs: multiply(inputs, packed)


def fits_sixteen_bits(weight: Tensor) -> bool:
    """bfloat16 values under 8e-6 lose bits in float16. None may move by more than float32 rounds the largest."""
    tolerance = min(float(torch.linalg.vector_norm(weight, torch.inf)), 1.0) * 2**-24
    rows = (weight[:1], *weight.split(1024))  # one row settles it for weights that were trained in float32
    return all(float(part.half().float().sub_(part).abs_().max()) <= tolerance for part in rows)


class Packed(nn.Module):
    def __init__(self, layers: Sequence[Any], few_rows: int) -> None:
        """Several layers that read the same input become one product. Up to `few_rows`, it may read 16 bits."""
        super().__init__()
        weights = [layer.weight.T if isinstance(layer, Conv1D) else layer.weight for layer in layers]
        joined = torch.cat(weights) if weights[1:] else weights[0].contiguous()
        self.widths = [len(weight) for weight in weights]
        self.weight = torch.empty(0)  # some models ask a layer's weight for its dtype
        bias = None
        if any(layer.bias is not None for layer in layers):
            pairs = zip(layers, self.widths, strict=True)
            bias = torch.cat([torch.zeros(width) if layer.bias is None else layer.bias for layer, width in pairs])
        self._for_many = _full_width(joined, bias)
        self._for_few = _half_width(joined, bias) if few_rows and fits_sixteen_bits(joined) else self._for_many
        self._few = few_rows * joined.shape[1]

    def forward(self, inputs: Tensor) -> Tensor:
        if inputs.numel() <= self._few:
            return self._for_few(inputs)
        if inputs.stride(0) == 0:  # one encoder output, expanded over the batch
            return self._for_many(inputs[:1]).expand(*inputs.shape[:-1], -1)
        return self._for_many(inputs)


class Sibling(nn.Module):
    """One of the layers of a `Packed`. The first to be called computes for all."""

    def __init__(self, packed: Packed, place: int, shared: dict[str, Any]) -> None:
        super().__init__()
        self.weight = packed.weight
        self._multiply, self._widths, self._place, self._shared = packed.forward, packed.widths, place, shared

    def forward(self, inputs: Tensor) -> Tensor:
        shared = self._shared
        if shared.get("inputs") is not inputs:
            shared["inputs"], shared["outputs"] = inputs, self._multiply(inputs).split_with_sizes(self._widths, -1)
        outputs: Tensor = shared["outputs"][self._place]
        if self._place == len(self._widths) - 1:
            shared.clear()
        return outputs


def pack(model: nn.Module, siblings: Sequence[Sequence[str]], may_halve: bool) -> None:
    """`siblings` name the layers of one module that always read the same input, in the order that it calls them."""
    if not _beats(_full_width, _stock):
        return
    few_rows = 0
    if may_halve and _beats(_half_width, _full_width):
        few_rows = _SOME_ROWS if _beats(_half_width, _full_width, _SOME_ROWS - 4) else _FEW_ROWS
    for path, module in list(model.named_modules()):
        children = {name: child for name, child in module.named_children() if type(child) in (nn.Linear, Conv1D)}
        reads_two_inputs = path.endswith(("encoder_attn", "EncDecAttention", "crossattention"))
        for names in siblings:
            if not reads_two_inputs and all(name in children for name in names):
                packed, shared = Packed([children.pop(name) for name in names], few_rows), dict[str, Any]()
                for place, name in enumerate(names):
                    setattr(module, name, Sibling(packed, place, shared))
        for name in list(children):
            setattr(module, name, Packed([children.pop(name)], few_rows))


def _stock(weight: Tensor, bias: Tensor | None) -> Product:
    return partial(nn.functional.linear, weight=weight, bias=bias)


@cache
def _beats(
    candidate: Callable[[Tensor, None], Product], rival: Callable[[Tensor, None], Product], rows: int = 2
) -> bool:
    """Whether it exists here, gives the same numbers, and is faster on more weights than a cache holds."""
    generator = torch.Generator().manual_seed(0)
    weight = torch.randn(4096, 1024, generator=generator).half().float()
    inputs = torch.randn(rows, 1024, generator=generator)
    try:
        ours, theirs = ([make(weight.clone(), None) for _ in range(3)] for make in (candidate, rival))
        if not torch.allclose(ours[0](inputs), theirs[0](inputs), atol=1e-3):
            return False
    except (AttributeError, RuntimeError):
        return False

    def seconds(products: list[Product]) -> float:
        return min(timeit.repeat(lambda: [multiply(inputs) for multiply in products], number=1, repeat=7))

    return seconds(ours) < seconds(theirs)

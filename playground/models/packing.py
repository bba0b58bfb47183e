"""Linear layers whose weights are laid out once for oneDNN, instead of on every call.

The operations are private to torch and their gain depends on the processor, so they are tried before use.
Packed layers cannot be copied and give no gradient.
"""

import timeit
from collections.abc import Sequence
from functools import cache
from typing import Any

import torch
from torch import Tensor, nn
from transformers.pytorch_utils import Conv1D

_USUAL_ROWS = 4


class Packed(nn.Module):
    def __init__(self, layers: Sequence[Any]) -> None:
        """Several layers that read the same input become one product."""
        super().__init__()
        weights = [layer.weight.T if isinstance(layer, Conv1D) else layer.weight for layer in layers]
        joined = torch.cat(weights) if weights[1:] else weights[0].contiguous()
        self.widths = [len(weight) for weight in weights]
        self.weight = torch.empty(0)  # some models ask a layer's weight for its dtype
        self._packed = torch.ops.mkldnn._reorder_linear_weight(joined, _USUAL_ROWS)
        self._bias = None
        if any(layer.bias is not None for layer in layers):
            pairs = zip(layers, self.widths, strict=True)
            self._bias = torch.cat([torch.zeros(width) if layer.bias is None else layer.bias for layer, width in pairs])
        self._multiply = torch.ops.mkldnn._linear_pointwise.default

    def forward(self, inputs: Tensor) -> Tensor:
        outputs: Tensor = self._multiply(inputs, self._packed, self._bias, "none", [], "")
        return outputs

    __call__ = forward  # hooks cost more than some of these products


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

    __call__ = forward


def pack(model: nn.Module, siblings: Sequence[Sequence[str]]) -> None:
    """`siblings` name the layers of one module that always read the same input, in the order that it calls them."""
    for path, module in list(model.named_modules()):
        children = {name: child for name, child in module.named_children() if type(child) in (nn.Linear, Conv1D)}
        reads_two_inputs = path.endswith(("encoder_attn", "EncDecAttention", "crossattention"))
        for names in siblings:
            if not reads_two_inputs and all(name in children for name in names):
                packed, shared = Packed([children.pop(name) for name in names]), dict[str, Any]()
                for place, name in enumerate(names):
                    setattr(module, name, Sibling(packed, place, shared))
        for name in list(children):
            setattr(module, name, Packed([children.pop(name)]))


@cache
def packing_helps() -> bool:
    generator = torch.Generator().manual_seed(0)
    layer = nn.Linear(1024, 4096, bias=False, device="meta")
    layer.weight = nn.Parameter(torch.randn(4096, 1024, generator=generator), requires_grad=False)
    inputs = torch.randn(_USUAL_ROWS, 1024, generator=generator)
    try:
        packed = Packed([layer])
        matches = torch.allclose(packed(inputs), layer(inputs), atol=1e-3)
    except (AttributeError, RuntimeError):
        return False
    ours, stock = (min(timeit.repeat(lambda: call(inputs), number=1, repeat=9)) for call in (packed, layer))  # noqa: B023
    return matches and ours < stock

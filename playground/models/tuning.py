"""Making a model that we loaded ourselves faster, in place, by swapping its parts for equal ones."""

from functools import cache
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers import AttentionInterface, AttentionMaskInterface, PreTrainedModel
from transformers.activations import NewGELUActivation
from transformers.integrations.sdpa_attention import sdpa_attention_forward
from transformers.masking_utils import sdpa_mask

from playground.models import tree_scorer
from playground.models.devices import free_memory
from playground.models.packing import pack
from playground.models.products import Ways, fastest_ways

# Other models may read a layer's weight directly, which a packed layer does not have.
_MODEL_TYPES = (*tree_scorer.MODEL_TYPES, "t5", "mt5", "bart", "mbart", "marian", "m2m_100", "whisper")
_SIBLINGS = (("q_proj", "k_proj", "v_proj"), ("q", "k", "v"), ("gate_proj", "up_proj"), ("wi_0", "wi_1"))
_PLAIN_NORMS = ("LlamaRMSNorm", "MistralRMSNorm", "Qwen2RMSNorm", "Qwen3RMSNorm", "T5LayerNorm", "MT5LayerNorm")
_LARGEST_WITH_TWO_COPIES = 2 * 1024**3
_ATTENTION = "playground_sdpa"


def tune(model: Any, size: int) -> bool:
    """Says whether it did."""
    if model.config.model_type not in _MODEL_TYPES or model.device.type != "cpu" or model.dtype != torch.float32:
        return False
    for module in list(model.modules()):
        for name, child in module.named_children():
            if type(child).__name__ in _PLAIN_NORMS:
                setattr(module, name, _RmsNorm(child))
            elif type(child) is NewGELUActivation:
                setattr(module, name, nn.GELU("tanh"))
    ways = fastest_ways()
    has_room = size <= _LARGEST_WITH_TWO_COPIES and 2 * size <= free_memory()  # mapped weights may count as free
    pack(model, _SIBLINGS, ways if has_room else Ways(ways.usual))
    if tree_scorer.serves(model) and model.config._attn_implementation == "sdpa":
        model.set_attn_implementation(_ATTENTION)
    for module in model.modules():
        if not isinstance(module, PreTrainedModel):
            module.__class__ = _called_directly(module.__class__)
        vars(module).update(module.named_children())  # or each look-up takes nn.Module's slow path
    return True


@cache
def _called_directly(kind: type[nn.Module]) -> type[nn.Module]:
    """Looking for hooks, of which there are none, takes longer than many of these modules do."""
    call = (lambda _self, states: states) if kind is nn.Dropout else kind.forward
    return type(kind.__name__, (kind,), {"__call__": call})


class _RmsNorm(nn.Module):
    """x / sqrt(mean(x²) + eps) in four operations, not eight."""

    def __init__(self, norm: Any) -> None:
        super().__init__()
        size = len(norm.weight)
        self._scale = norm.weight.detach() * size**0.5
        self._floor = torch.tensor((norm.variance_epsilon * size) ** 0.5)

    def forward(self, states: Tensor) -> Tensor:
        lengths: Tensor = torch.linalg.vector_norm(states, 2, -1, True)
        return (states / lengths.hypot_(self._floor)).mul_(self._scale)


def _attend(module: Any, query: Tensor, key: Tensor, value: Tensor, attention_mask: Any, **options: Any) -> Any:
    """Given a mask, transformers copies the whole cache once for each head that shares it. torch needs no copy."""
    if attention_mask is None:
        return sdpa_attention_forward(module, query, key, value, attention_mask, **options)
    mixed = functional.scaled_dot_product_attention(
        query, key, value, attention_mask, scale=options.get("scaling"), enable_gqa=True
    )
    return mixed.transpose(1, 2).contiguous(), None


AttentionInterface.register(_ATTENTION, _attend)
AttentionMaskInterface.register(_ATTENTION, sdpa_mask)

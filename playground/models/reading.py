"""What the scorers share: the model's inputs, and counting its forward passes."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from torch import Tensor

from playground.decoding.scoring import Path
from playground.events import Monitor
from playground.trace import Cost


@dataclass(frozen=True)
class Source:
    """What an encoder reads: token ids, or a recording known by its digest."""

    ids: tuple[int, ...] = ()
    digest: str = ""
    features: Callable[[], Tensor] | None = field(default=None, compare=False)


@dataclass(frozen=True)
class Reading:
    """How a scorer shows a path to the model. It is the context of every path, as logits depend on all of it."""

    source: Source | None = None
    window: int | None = None  # each token sees only this many
    last_position: int | None = None  # positions stay here once they reach it
    hidden_token: int | None = None  # prompt tokens with this id are masked out


class ModelScorer:
    name: str

    def __init__(self, model: Any, cost: Cost, monitor: Monitor) -> None:
        self.model = model
        self.cost = cost
        self.monitor = monitor
        self.device = model.device
        self.last_logits_only = {"logits_to_keep": 1} if takes(model, "logits_to_keep") else {}

    def root(self, reading: Reading, ids: Sequence[int]) -> Path:
        return Path.empty((self.name, reading)).extend(ids)

    def logits(self, paths: Sequence[Path], ahead: Sequence[Path] = ()) -> Tensor:
        raise NotImplementedError

    def forward(self, module: Any, tokens: int, **inputs: Any) -> Any:
        self.monitor.checkpoint()
        self.cost.forward_passes += 1
        self.cost.tokens_computed += tokens
        return module(**inputs)


def reading_of(path: Path) -> Reading:
    assert isinstance(path.context, tuple)
    reading: Reading = path.context[1]
    return reading


def takes(model: Any, argument: str) -> bool:
    return argument in inspect.signature(model.forward).parameters


def cache_argument(model: Any) -> str | None:
    """The name has changed between versions of transformers, and a few models have no cache."""
    return next((name for name in ("cache", "past_key_values", "cache_params") if takes(model, name)), None)

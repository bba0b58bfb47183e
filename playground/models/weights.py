"""Loading weights, and keeping the latest few models loaded."""

import gc
import io
from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any

import torch
from tqdm import tqdm

from playground.errors import SpecError
from playground.events import Monitor, Progress
from playground.models import start_tokens
from playground.models.card import Card
from playground.models.devices import free_memory
from playground.models.hub import explained, fingerprint, location
from playground.models.memory import Memories
from playground.models.tuning import tune
from playground.presets import START_TOKEN_MODEL

_IDLE_MODELS_BYTES = 2 * 1024**3


@dataclass(eq=False)
class Loaded:
    model: Any
    size: int = 0  # in bytes
    uninitialised: list[str] = field(default_factory=list)
    memory: Memories = field(default_factory=Memories)  # lives and dies with these weights
    lent: bool = False  # by a caller, who must get it back as it was
    tuned: bool = False  # its layers are no longer transformers' own


_loaded: dict[tuple[object, ...], Loaded] = {}


def load(card: Card, adapter: str | None, device: str, dtype: str, monitor: Monitor) -> Loaded:
    key = (card, fingerprint(adapter), device, dtype)
    loaded = _loaded.pop(key, None)
    while sum(idle.size for idle in _loaded.values()) > _IDLE_MODELS_BYTES:
        del _loaded[next(iter(_loaded))]
        release_memory()
    if not loaded:
        loaded = load_stock(card, adapter, device, dtype, monitor)
        loaded.tuned = tune(loaded.model, loaded.size)
    _loaded[key] = loaded
    return loaded


def release_memory() -> None:
    gc.collect()
    torch.cuda.empty_cache()


def load_stock(card: Card, adapter: str | None, device: str, dtype: str, monitor: Monitor) -> Loaded:
    """A copy of the caller's own, with transformers' layers, which can be trained."""
    monitor.checkpoint(Progress(f"Loading {card.name}"))
    spread = device == "cuda" and torch.cuda.device_count() > 1
    with explained("model", card.name):
        if device == "cpu":
            _require_room(card, dtype)
        model, report = card.auto_class.from_pretrained(
            card.source,
            revision=card.revision,
            dtype=getattr(torch, dtype),
            device_map="sequential" if spread else None if device == "cpu" else device,
            trust_remote_code=False,
            output_loading_info=True,
            tqdm_class=_reporting_to(monitor, card.name),
        )
    if card.name == START_TOKEN_MODEL:
        start_tokens.add_vectors(model, card.vocabulary.tokenizer)
    if adapter:
        from peft import PeftModel  # slow to import, and seldom needed

        with explained("adapter", adapter):
            model = PeftModel.from_pretrained(model, location(adapter)).merge_and_unload()
    return Loaded(model.eval().requires_grad_(False), model.get_memory_footprint(), sorted(report["missing_keys"]))


def _require_room(card: Card, dtype: str) -> None:
    """A CPU that runs out of memory raises nothing: the system kills the process. So the weights are counted first."""
    with torch.device("meta"):
        skeleton = card.auto_class.from_config(
            deepcopy(card.config), dtype=getattr(torch, dtype), trust_remote_code=False
        )
    needed, free = sum(weight.nbytes for weight in skeleton.parameters()), free_memory()
    if needed > free:
        raise SpecError.about(
            "model",
            card.name,
            f"it does not fit in memory. Its weights take {needed / 1e9:,.1f} GB in {dtype}, and {free / 1e9:,.1f} GB "
            f"is free. Choose a smaller model{', or dtype bfloat16' * (dtype == 'float32')}.",
        )


def _reporting_to(monitor: Monitor, name: str) -> type:
    class DownloadProgress(tqdm):  # type: ignore[type-arg]
        def __init__(self, *args: Any, **kwargs: Any) -> None:
            kwargs.pop("name", None)
            kwargs.update(file=io.StringIO(), disable=False)
            super().__init__(*args, **kwargs)

        def display(self, msg: str | None = None, pos: int | None = None) -> None:
            if self.unit == "B" and self.total:
                message = f"Downloading {name}: {self.n / 1e6:,.0f} of {self.total / 1e6:,.0f} MB"
                monitor.emit(Progress(message, self.n, self.total))

    return DownloadProgress

"""Loading weights, and keeping the latest few models loaded."""

import gc
import io
from dataclasses import dataclass, field
from typing import Any

import torch
from tqdm import tqdm

from playground.events import Monitor, Progress
from playground.models import start_tokens
from playground.models.card import Card
from playground.models.hub import explained, fingerprint, location
from playground.models.memory import Memory
from playground.presets import START_TOKEN_MODEL

_IDLE_MODELS_BYTES = 2 * 1024**3


@dataclass(eq=False)
class Loaded:
    model: Any  # stock transformers layers
    uninitialised: list[str] = field(default_factory=list)
    memory: Memory = field(default_factory=Memory)  # lives and dies with these weights


_loaded: dict[tuple[object, ...], Loaded] = {}


def load(card: Card, adapter: str | None, device: str, dtype: str, monitor: Monitor) -> Loaded:
    key = (card, fingerprint(adapter), device, dtype)
    loaded = _loaded.pop(key, None)
    while sum(idle.model.get_memory_footprint() for idle in _loaded.values()) > _IDLE_MODELS_BYTES:
        del _loaded[next(iter(_loaded))]
        release_memory()
    _loaded[key] = loaded or _load(card, adapter, device, dtype, monitor)
    return _loaded[key]


def release_memory() -> None:
    gc.collect()
    torch.cuda.empty_cache()


def _load(card: Card, adapter: str | None, device: str, dtype: str, monitor: Monitor) -> Loaded:
    monitor.checkpoint(Progress(f"Loading {card.name}"))
    spread = device == "cuda" and torch.cuda.device_count() > 1
    with explained("model", card.name):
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
    return Loaded(model.eval().requires_grad_(False), sorted(report["missing_keys"]))


def _reporting_to(monitor: Monitor, name: str) -> type:
    class DownloadProgress(tqdm):  # type: ignore[type-arg]
        def __init__(self, *args: Any, **kwargs: Any) -> None:
            kwargs.pop("name", None)
            super().__init__(*args, **kwargs | {"file": io.StringIO(), "disable": False})

        def display(self, msg: str | None = None, pos: int | None = None) -> None:
            if self.unit == "B" and self.total:
                message = f"Downloading {name}: {self.n / 1e6:,.0f} of {self.total / 1e6:,.0f} MB"
                monitor.emit(Progress(message, self.n, self.total))

    return DownloadProgress

"""What the page and the HTTP endpoint share: one worker for the model, the store, and what visitors may ask for."""

import importlib
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from threading import Lock
from typing import Any, TypeVar

from huggingface_hub import try_to_load_from_cache

import playground
from playground.errors import SpecError
from playground.events import Monitor
from playground.examples import recorded_json
from playground.presets import DEFAULT_MODEL, PRESETS
from playground.spec import Spec
from playground.store.runs import RunStore
from playground.trace import Trace

T = TypeVar("T")


class Service:
    def __init__(self, store: RunStore, public: bool) -> None:
        self.store = store
        self.public = public
        self._worker = ThreadPoolExecutor(1, "model")
        self._importing = Lock()

    def warm_up(self) -> None:
        """Import torch and load the default model behind the page. Nothing is downloaded unasked."""
        self.submit(self._load_default)

    def wait_for_imports(self) -> None:
        """transformers imports its parts lazily, and that is not safe from two threads at once."""
        with self._importing:
            importlib.import_module("playground.engine.running")

    def submit(self, job: Callable[[], T]) -> Future[T]:
        def after_imports() -> T:
            self.wait_for_imports()
            return job()

        return self._worker.submit(after_imports)

    def admit(self, given: Any) -> Spec:
        spec = Spec.parse(given)
        self.check_files(spec.model, tokenizer=spec.tokenizer, revision=spec.revision, adapter=spec.adapter)
        if self.public and spec.audio and not spec.audio.startswith("data:"):
            raise SpecError.about("audio", spec.audio, "a public server reads no paths. Send a data URI.")
        return spec

    def check_files(self, model: str, **others: str | None) -> None:
        if not self.public:
            return
        if model not in PRESETS:
            raise SpecError.about("model", model, f"this public server offers only {', '.join(PRESETS)}.")
        for field, value in others.items():
            if value:
                raise SpecError.about(field, value, "a public server loads only its own models. Leave it unset.")

    @staticmethod
    def run(spec: Spec, monitor: Monitor) -> Trace:
        return playground.run(spec, monitor.on_event, monitor.cancel)

    def run_and_save(self, spec: Spec, monitor: Monitor) -> Trace:
        trace = self.run(spec, monitor)
        self.store.save(trace)
        return trace

    def trace_json(self, run_id: str) -> str:
        stored = recorded_json(run_id) or self.store.trace_json(run_id)
        if stored is None:
            raise SpecError.about("run", run_id, "no run with this id is saved here. Check the link.")
        return stored

    def _load_default(self) -> None:
        if isinstance(try_to_load_from_cache(DEFAULT_MODEL, "model.safetensors"), str):
            with suppress(SpecError):  # the first run will say what is wrong
                playground.run({"model": DEFAULT_MODEL, "prompt": "Hello", "search": {"max_new_tokens": 1}})

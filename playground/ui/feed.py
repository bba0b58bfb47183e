"""The view's value: an append-only string of JSON lines, so that Gradio sends only what is new."""

import secrets
from collections.abc import Callable, Iterator
from concurrent.futures import wait
from logging import getLogger
from typing import Any

from pydantic_core import to_json

from playground.errors import SpecError
from playground.events import Event, Monitor, Progress, Started
from playground.store.runs import StoreError
from playground.ui.service import Service

_SECONDS_BETWEEN_UPDATES = 0.08


class Feed:
    def __init__(self) -> None:
        self._lines: list[str] = []
        self.add("begin", secrets.token_hex(8))

    def __str__(self) -> str:
        return "".join(self._lines)

    def add(self, kind: str, data: Any = None) -> "Feed":
        return self.add_json(kind, to_json(data).decode())

    def add_json(self, kind: str, data: str) -> "Feed":
        self._lines.append(f'["{kind}",{data}]\n')
        return self

    def add_event(self, event: Event) -> None:
        if isinstance(event, Started):
            self.add("started", event.trace)
        else:
            self.add("progress" if isinstance(event, Progress) else "step", event)

    def follow(self, service: Service, job: Callable[[], object], monitor: Monitor) -> Iterator[str]:
        """Run `job` on the model's worker, and yield the feed as it grows. A closed tab cancels the job."""
        self.add("progress", Progress("Waiting for the model"))
        running = service.submit(job)
        try:
            # A quick job is worth waiting for: one update reaches the screen sooner than two.
            while wait([running], _SECONDS_BETWEEN_UPDATES).not_done:
                yield str(self)
        finally:
            monitor.cancel.set()
        if error := running.exception():
            self.add("error", message_of(error))
        yield str(self.add("end"))


def failure(error: BaseException) -> str:
    return str(Feed().add("error", message_of(error)).add("end"))


def message_of(error: BaseException) -> str:
    if isinstance(error, SpecError | StoreError):
        return str(error)
    getLogger(__name__).error("A run failed", exc_info=error)
    return f"The run failed with {type(error).__name__}: {error}"

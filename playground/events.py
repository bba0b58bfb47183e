"""What a run reports while it goes, and how it is cancelled."""

from collections.abc import Callable
from dataclasses import dataclass, field
from threading import Event as Flag

from playground.trace import Node, Trace


@dataclass(frozen=True)
class Progress:
    message: str
    done: float | None = None
    total: float | None = None


@dataclass(frozen=True)
class Started:
    """The prompts are cut and the rows are set up. The trace has no results yet."""

    trace: Trace


@dataclass(frozen=True)
class Step:
    row: int
    nodes: list[Node]  # to append to those of earlier steps
    settled: dict[int, int]  # for each live node, the characters that no stop string can take back
    vocabulary: dict[int, str]


Event = Progress | Started | Step


class Cancelled(Exception):  # noqa: N818 - not a fault
    """Unwinds a long computation. The engine catches it and returns what was made."""


@dataclass(frozen=True)
class Monitor:
    on_event: Callable[[Event], None] | None = None
    cancel: Flag = field(default_factory=Flag)

    def emit(self, event: Event) -> None:
        if self.on_event:
            self.on_event(event)

    def checkpoint(self, progress: Progress | None = None) -> None:
        if self.cancel.is_set():
            raise Cancelled
        if progress:
            self.emit(progress)

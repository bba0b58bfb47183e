"""See why a language model generated what it did."""

from collections.abc import Callable, Mapping
from threading import Event as Flag
from typing import Any

from playground.errors import SpecError
from playground.events import Event, Monitor
from playground.spec import Spec
from playground.trace import Trace

__version__ = "0.1.0"
__all__ = ["Spec", "SpecError", "Trace", "preview", "run"]


def run(
    spec: Spec | Mapping[str, Any], on_event: Callable[[Event], None] | None = None, cancel: Flag | None = None
) -> Trace:
    """Generate, and return the whole trace. Nothing is saved.

    `on_event` hears of progress and of every step. Setting `cancel` ends the run with what it has made.
    """
    checked = Spec.parse(spec)
    from playground.engine.running import execute  # torch takes seconds to import, and a bad spec needs none of it

    return execute(checked, Monitor(on_event, cancel or Flag()))


def preview(spec: Spec | Mapping[str, Any]) -> Trace:
    """The trace before its first step: the cut, the rows' prefixes and early findings. No weights are loaded."""
    checked = Spec.parse(spec)
    from playground.engine.preparing import prepare

    return prepare(checked).trace

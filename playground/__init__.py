"""See why a language model generated what it did."""

from collections.abc import Callable, Mapping
from threading import Event as Flag
from typing import Any

from playground.errors import SpecError
from playground.events import Event, Monitor
from playground.limits import LOCAL
from playground.spec import Spec
from playground.trace import Trace

__version__ = "0.1.0"
__all__ = ["Spec", "SpecError", "Trace", "explain", "preview", "run"]


def run(
    spec: Spec | Mapping[str, Any], on_event: Callable[[Event], None] | None = None, cancel: Flag | None = None
) -> Trace:
    """Generate, and return the whole trace. Nothing is saved.

    `on_event` hears of progress and of every step. Setting `cancel` ends the run with what it has made.
    """
    checked = LOCAL.parse(spec)
    from playground.engine import jobs  # torch takes seconds to import, and a bad spec needs none of it

    return jobs.run(checked, Monitor(on_event, cancel or Flag()))


def preview(spec: Spec | Mapping[str, Any]) -> Trace:
    """The trace before its first step: the cut, the rows' prefixes and early findings. No weights are loaded."""
    checked = LOCAL.parse(spec)
    from playground.engine.preparing import prepare

    return prepare(checked).trace


def explain(model: Any, text_tokenizer: Any = None, inputs: Any = None, /, **kwargs: Any) -> Trace:
    """Trace the call `model.generate(**kwargs)`, and compare it with what that call really returns.

    The model is left as it was. In a notebook the trace draws itself; `trace.save` writes it for the page.
    """
    from playground.engine import explaining

    named = kwargs.pop("tokenizer", None)  # generate() takes one too, for stop strings
    arguments = kwargs if inputs is None else kwargs | {"inputs": inputs}
    return explaining.explain(model, named if text_tokenizer is None else text_tokenizer, arguments)

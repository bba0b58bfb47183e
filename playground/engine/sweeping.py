"""Running one spec with several values of one setting."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from playground.engine.jobs import run_in_series
from playground.errors import SpecError
from playground.events import Monitor, Progress
from playground.spec import Spec, merge_patch
from playground.trace import Trace

MAX_VALUES = 50


@dataclass(frozen=True)
class Point:
    """The first row's best result at one value, or why there is none."""

    value: Any
    error: str | None = None
    run_id: str | None = None
    text: str | None = None
    score: float | None = None
    logprob: float | None = None
    tokens: int | None = None
    reason: str | None = None
    prompt_tokens_seen: int | None = None  # in view when the first token was chosen
    prompt_tokens: int | None = None
    seconds: float | None = None


def sweep(
    spec: Spec,
    setting: str,
    values: Sequence[Any],
    monitor: Monitor,
    run: Callable[[Spec, Monitor], Trace] = run_in_series,
) -> list[Point]:
    """`setting` is a path such as search.num_beams."""
    if not 0 < len(values) <= MAX_VALUES:
        raise SpecError.about("values", values, f"give from 1 to {MAX_VALUES} of them, with commas between.")
    section, _, name = setting.partition(".")
    base = spec.model_dump(mode="json", exclude_none=True)
    points = []
    for done, value in enumerate(values):
        monitor.emit(Progress(f"{name} = {value}", done, len(values)))
        try:
            trace = run(monitor.limits.parse(merge_patch(base, {section: {name: value}})), monitor)
        except SpecError as error:
            points.append(Point(value, error=str(error)))
            continue
        if trace.cancelled:
            return points + [Point(left, error=monitor.why_stopped) for left in values[done:]]
        if trace.setting("seed") is not None:
            base["search"].setdefault("seed", trace.setting("seed"))  # so that samples differ by the setting alone
        points.append(_point(value, trace))
    return points


def _point(value: Any, trace: Trace) -> Point:
    prompt, best = trace.rows[0].prompt, trace.rows[0].results[0]
    kept = len(prompt.ids) - prompt.cut_count
    return Point(
        value,
        run_id=trace.id,
        text=best.text,
        score=best.score,
        logprob=sum(best.logprobs),
        tokens=len(best.ids),
        reason=best.finish.reason,
        prompt_tokens_seen=min(kept, trace.window.size or kept),
        prompt_tokens=len(prompt.ids),
        seconds=trace.cost.seconds,
    )

"""Running one prompt under every truncation policy."""

from collections.abc import Callable

import torch
from pydantic import BaseModel

from playground.engine.preparing import prepare
from playground.engine.running import model_for
from playground.errors import SpecError
from playground.events import Cancelled, Monitor, Progress
from playground.models.card import card_of
from playground.models.memory import Memory
from playground.models.scorers import scorer_for
from playground.spec import DECODER_ONLY, POLICIES, READS_PAST_THE_WINDOW, Policy, Spec
from playground.trace import Cost, Trace


class PolicyOutcome(BaseModel):
    policy: Policy
    error: str | None = None
    run_id: str | None = None
    text: str | None = None
    prompt_tokens_seen: int | None = None  # in view when the first token was chosen
    prompt_tokens: int | None = None
    seconds: float | None = None


class PolicyComparison(BaseModel):
    outcomes: list[PolicyOutcome] = []
    drift: list[float] = []  # KL(slide || evict) in nats, at each step of slide's output
    same_favourite: list[bool] = []


def compare_policies(spec: Spec, run: Callable[[Spec], Trace], monitor: Monitor) -> PolicyComparison:
    """Of the first row. `run` makes each run, so that the caller can save them."""
    two_part = card_of(spec.model, spec.tokenizer, spec.revision).config.is_encoder_decoder
    policies = [policy for policy in POLICIES if not (two_part and policy in DECODER_ONLY)]
    comparison = PolicyComparison()
    traces: dict[Policy, Trace] = {}
    base = spec.model_copy(deep=True, update={"rows": spec.rows[:1]})
    try:
        for done, policy in enumerate(policies):
            monitor.checkpoint(Progress(f"Comparing policies: {policy}", done, len(policies)))
            variant = base.model_copy(update={"truncation": base.truncation.model_copy(update={"policy": policy})})
            try:
                _forget(variant, monitor)
                trace = run(variant)
            except SpecError as error:
                comparison.outcomes.append(PolicyOutcome(policy=policy, error=str(error)))
                continue
            if trace.cancelled:
                break
            traces[policy] = trace
            base.search.seed = trace.setting("seed")  # so that samples differ by policy alone
            comparison.outcomes.append(_outcome(policy, trace))
        if "slide" in traces and "evict" in traces:
            _measure_drift(comparison, traces["slide"], traces["evict"], monitor)
    except Cancelled:
        pass
    return comparison


def _forget(spec: Spec, monitor: Monitor) -> None:
    """Reuse would flatter whichever policy runs later."""
    with model_for(prepare(spec), monitor) as loaded:
        loaded.memory.clear()


def _outcome(policy: Policy, trace: Trace) -> PolicyOutcome:
    row = trace.rows[0]
    seen = len(row.prompt.ids) - row.prompt.cut_count
    return PolicyOutcome(
        policy=policy,
        run_id=trace.id,
        text=row.results[0].text,
        prompt_tokens_seen=min(seen, trace.window.size or seen) if policy in READS_PAST_THE_WINDOW else seen,
        prompt_tokens=len(row.prompt.ids),
        seconds=trace.cost.seconds,
    )


def _measure_drift(comparison: PolicyComparison, slide: Trace, evict: Trace, monitor: Monitor) -> None:
    """Both read slide's output, so that they are asked about the same text."""
    prompt, output = slide.rows[0].prompt.ids, slide.rows[0].results[0].ids
    with model_for(prepare(slide.spec), monitor) as loaded, torch.inference_mode():
        longest = len(prompt) + len(output) - 1
        readers = [scorer_for(loaded.model, Memory(), run.window, longest, None, Cost(), monitor) for run in (slide, evict)]
        paths = [scorer.root(reading, prompt) for scorer, reading in readers]
        for step, token in enumerate(output):
            monitor.checkpoint(Progress("Measuring how far evict drifts from slide", step, len(output)))
            exact, stale = (reader[0].logits([path])[0].log_softmax(0) for reader, path in zip(readers, paths, strict=True))
            comparison.drift.append(max(float((exact.exp() * (exact - stale)).nansum()), 0.0))
            comparison.same_favourite.append(bool(exact.argmax() == stale.argmax()))
            paths = [path.child(token) for path in paths]

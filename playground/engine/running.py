"""Running a prepared spec on the model, and completing its trace."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from threading import Lock
from typing import Any

import torch

from playground.decoding.allowed import MapState, Position, entry_violations, transition_violations
from playground.decoding.pitfalls import token_taken_for_padding, with_pitfalls
from playground.decoding.plan import Plan
from playground.decoding.ranking import score_entries
from playground.decoding.results import results_of
from playground.decoding.rules import Context, Rules
from playground.decoding.scoring import Path
from playground.decoding.search import RowSearch, search
from playground.decoding.stops import Stops
from playground.engine.preparing import Prepared, PreparedRow, prepare
from playground.errors import SpecError
from playground.events import Cancelled, Monitor, Started, Step
from playground.explain.findings import findings_of
from playground.models.absorb import absorb
from playground.models.card import card_of
from playground.models.memory import Memory
from playground.models.reading import ModelScorer, Reading
from playground.models.scorers import scorer_for
from playground.models.weights import Loaded, load, release_memory
from playground.spec import Spec
from playground.trace import RankedEntry, Trace

_model_in_use = Lock()


def execute(spec: Spec, monitor: Monitor) -> Trace:
    """`cost.seconds` leaves out loading the model and waiting for it."""
    card_of(spec.model, spec.tokenizer, spec.revision)
    began = time.perf_counter()
    prepared = prepare(spec)
    trace, prepared_at = prepared.trace, time.perf_counter()
    try:
        with model_for(prepared, monitor) as loaded:
            began += time.perf_counter() - prepared_at
            trace.environment.uninitialised_weights = loaded.uninitialised
            _within_memory(_Run(prepared, monitor), loaded)
    except Cancelled:
        trace.cancelled = True
    trace.findings = findings_of(trace)
    trace.cost.seconds = time.perf_counter() - began
    return trace


@contextmanager
def model_for(prepared: Prepared, monitor: Monitor) -> Iterator[Loaded]:
    """One caller at a time, since runs share the model's memory."""
    environment = prepared.trace.environment
    with _model_in_use:
        yield load(prepared.card, prepared.trace.spec.adapter, environment.device, environment.dtype, monitor)


def _within_memory(run: "_Run", loaded: Loaded) -> None:
    try:
        return run.decode_all(loaded)
    except (MemoryError, RuntimeError) as error:
        if not isinstance(error, MemoryError | torch.OutOfMemoryError) and "memory" not in str(error):
            raise
    # Out here the traceback is gone, and with it the tensors that it held.
    loaded.memory.clear()
    release_memory()
    raise SpecError.about(
        "search.num_beams",
        run.settings["num_beams"],
        f"the run does not fit in {run.trace.environment.device} memory. Use fewer beams or rows, a smaller "
        "truncation.window, or a smaller model.",
    )


class _Run:
    def __init__(self, prepared: Prepared, monitor: Monitor) -> None:
        self.card, self.settings, self.trace, self.rows = prepared.card, prepared.settings, prepared.trace, prepared.rows
        self.spec = self.trace.spec
        self.monitor = monitor
        self.stops = Stops(self.spec.stop.strings)

    def decode_all(self, loaded: Loaded) -> None:
        if self.monitor.on_event:
            self.monitor.emit(Started(self.trace.model_copy(update={"rows": [row.model_copy() for row in self.trace.rows]})))
        for model, memory, indexes in self._batches(loaded):
            with torch.inference_mode():
                self._decode(model, memory, indexes)

    def _batches(self, loaded: Loaded) -> Iterator[tuple[Any, Memory, list[int]]]:
        """All rows run together, except that each prompt that is absorbed has weights of its own."""
        window = self.trace.window
        by_prompt: dict[tuple[int, ...], list[int]] = {}
        for index, row in enumerate(self.trace.rows):
            absorbs = window.policy == "absorb" and row.prompt.cut
            by_prompt.setdefault(tuple(row.prompt.ids) if absorbs else (), []).append(index)
        for absorbed_ids, indexes in by_prompt.items():
            if not absorbed_ids or not window.size:
                yield loaded.model, loaded.memory, indexes
                continue
            prompt, seed = self.trace.rows[indexes[0]].prompt, self.settings.get("seed", 0)
            student, report = absorb(loaded.model, prompt, window.size, self.spec.truncation, seed, self.monitor)
            for index in indexes:
                self.trace.rows[index].absorbed = report
            yield student, Memory(), indexes

    def _decode(self, model: Any, memory: Memory, indexes: Sequence[int]) -> None:
        rows = [self.rows[index] for index in indexes]
        longest = max(len(row.start) + self._longest_output(row) - 1 for row in rows)
        hidden = token_taken_for_padding(self.settings) if "mask_from_pad" in self.spec.pitfalls else None
        scorer, reading = scorer_for(model, memory, self.trace.window, longest, hidden, self.trace.cost, self.monitor)
        self.trace.environment.scorer = scorer.name
        for row in rows:
            if row.detects_language:
                self._detect_language(row, scorer, reading)
        plans = [self._plan(row, scorer.root(replace(reading, source=row.source), row.start), scorer) for row in rows]
        searches = {RowSearch(plan): index for plan, index in zip(plans, indexes, strict=True)}
        try:
            search(list(searches), scorer, lambda stepped: self._report(searches[stepped], stepped), self.monitor.checkpoint)
        finally:
            for row, finished in zip(rows, searches, strict=True):
                finished.end_live_beams("cancelled")
                self._record(row, finished)
        if self.spec.allowed and self.spec.allowed.rank:
            for row, plan in zip(rows, plans, strict=True):
                self._rank(row, plan.root, scorer)

    def _longest_output(self, row: PreparedRow) -> int:
        ranks = self.spec.allowed and self.spec.allowed.rank and row.entries
        longest_entry = max(map(len, row.entries.ids)) if ranks and row.entries else 0
        if longest_entry > row.record.max_new_tokens + 1:
            raise SpecError.about(
                "search.max_new_tokens",
                row.record.max_new_tokens,
                f"ranking reads every entry whole, and the longest needs {longest_entry - 1}. Raise it.",
            )
        return max(row.record.max_new_tokens, longest_entry)

    def _detect_language(self, row: PreparedRow, scorer: ModelScorer, reading: Reading) -> None:
        assert self.card.scheme
        tokens, record = self.card.scheme.tokens, row.record
        logits = scorer.logits([scorer.root(replace(reading, source=row.source), row.start[:1])])
        probability, best = logits[0, list(tokens.values())].softmax(0).max(0)
        record.language, record.language_probability = list(tokens)[int(best)], float(probability)
        record.decoder_prefix = [row.start[0], tokens[record.language], *row.start[1:]]
        record.decoder_prefix_roles = ["start token", "detected language", *record.decoder_prefix_roles[1:]]

    def _plan(self, row: PreparedRow, root: Path, scorer: ModelScorer) -> Plan:
        allowed, vocabulary, starts_text = self.spec.allowed, self.card.vocabulary, bool(row.source)
        context = Context(row.start, row.kept, row.record.max_new_tokens, self.spec.stop.token_ids, str(scorer.device))
        position: Position | None = row.entries.trie if row.entries else None
        if allowed and allowed.transitions is not None:
            position = MapState(allowed.transitions, row.start[-1], {})
        plan = Plan(
            settings=self.settings,
            context=context,
            root=root,
            rules=Rules(self.settings, context),
            stops=self.stops,
            token_bytes=vocabulary.token_bytes,
            starts_text=starts_text,
            prefix=row.record.prefix,
            allowed=position,
            enforce=bool(allowed and allowed.mode == "enforce"),
        )
        return with_pitfalls(plan, self.spec.pitfalls, lambda text: vocabulary.encode(text, starts_text))

    def _report(self, index: int, stepped: RowSearch) -> None:
        if self.monitor.on_event:
            nodes = [replace(node) for node in stepped.nodes[stepped.first_new_node :]]
            settled = {beam.node: beam.watch.length - len(beam.watch.partial) for beam in stepped.beams}
            labels = {node.token: self.card.vocabulary.label(node.token) for node in nodes}
            self.monitor.emit(Step(index, nodes, settled, labels))

    def _record(self, row: PreparedRow, finished: RowSearch) -> None:
        record, allowed = row.record, self.spec.allowed
        record.nodes, record.choices = finished.nodes, finished.choices
        record.lanes = [lane.record for lane in finished.lanes if lane.record]
        record.results = results_of(finished, self.spec.stop.include)
        for result in record.results:
            if row.entries:
                result.violations = entry_violations(result.ids, row.entries.ordered)
                result.whole_entry = row.entries.has(result.ids)
            elif allowed and allowed.transitions is not None:
                result.violations = transition_violations(result.ids, allowed.transitions, row.start[-1])
        mentioned = {token for choice in record.choices for token in choice.tokens}.union(record.decoder_prefix)
        self.trace.vocabulary = self.trace.vocabulary | {token: self.card.vocabulary.label(token) for token in mentioned}

    def _rank(self, row: PreparedRow, root: Path, scorer: ModelScorer) -> None:
        entries = row.entries
        assert entries
        scores = score_entries(entries.ordered, root, scorer, self.monitor)
        returned = {tuple(entries.without_end(result.ids)) for result in row.record.results}
        ranking = [
            RankedEntry(
                index=index,
                text=entries.texts[index],
                first_token=scores[ids][0],
                logprob=sum(scores[ids][: len(entries.without_end(ids))]),
                with_end=sum(scores[ids]),
                returned=entries.without_end(ids) in returned,
            )
            for index, ids in enumerate(entries.ids)
        ]
        row.record.ranking = sorted(ranking, key=lambda entry: -entry.with_end)

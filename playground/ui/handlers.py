"""What the page's events do."""

import json
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

import gradio as gr

import playground
from playground.errors import SpecError
from playground.events import Event, Monitor, Progress
from playground.explain.wording import counted
from playground.spec import Spec, merge_patch
from playground.store.runs import StoreError
from playground.trace import Trace
from playground.ui.components import Module
from playground.ui.feed import Feed, message_of
from playground.ui.form import Form
from playground.ui.panels.panel import Updates, Values
from playground.ui.service import Service

Job = Callable[[Spec, Feed, Monitor], None]


class Handlers:
    def __init__(self, service: Service, form: Form, view: Module) -> None:
        self.service, self.form, self.view = service, form, view
        self._monitors: dict[str | None, Monitor] = {}  # by browser tab

    def run(self, values: Values, request: gr.Request) -> Iterator[str]:
        yield from self._stream(values, request, self._run_job)

    def compare(self, values: Values, request: gr.Request) -> Iterator[str]:
        yield from self._stream(values, request, self._compare_job)

    def stop(self, request: gr.Request) -> None:
        if monitor := self._monitors.get(request.session_hash):
            monitor.cancel.set()

    def preview(self, values: Values) -> str:
        """The budget under the prompt, and the summaries of the closed sections."""
        shown: dict[str, Any] = {}
        try:
            spec = self.service.admit(self.form.read(values))
            shown["summaries"] = self.form.summaries(spec)
            self.service.wait_for_imports()
            return self._budget(playground.preview(spec))
        except SpecError as error:
            return json.dumps(shown | {"error": str(error)})

    def adapt(self, values: Values) -> Updates:
        """Show the controls that apply to the model. If it cannot be read, the preview says why."""
        names = self.form.loading.read(values) | self.form.prompt.read(values)
        with suppress(SpecError):
            self.service.check_files(names["model"], tokenizer=names["tokenizer"], revision=names["revision"])
            self.service.wait_for_imports()
            from playground.engine.describing import abilities_of

            return self.form.adapt(abilities_of(names["model"], names["tokenizer"], names["revision"]), values)
        return {self.view: gr.skip()}

    def make_map(self, values: Values) -> Updates:
        panel = self.form.allowed
        try:
            spec = self.service.admit(self.form.read({**values, panel.transitions: ""}))
            self.service.wait_for_imports()
            from playground.engine.describing import entries_as_transitions

            return {panel.transitions: json.dumps(entries_as_transitions(spec))}
        except SpecError as error:
            return self._failed(str(error))

    def apply(self, values: Values, event: gr.EventData) -> Updates:
        """Put an example in the controls, or a finding's remedy on top of what they hold. A run follows."""
        try:
            return self.form.write(Spec.parse(event.patch if event.whole else merge_patch(self.form.read(values), event.patch)))
        except SpecError:
            return {self.view: gr.skip()}  # the run that follows names the fault

    def open_from_address(self, request: gr.Request) -> Updates:
        run_id = request.query_params.get("run")
        return self._open(run_id) if run_id else {self.view: gr.skip()}

    def open_from_link(self, event: gr.EventData) -> Updates:
        return self._open(str(event.id))

    def list_more_runs(self, event: gr.EventData) -> str:
        return self.list_runs(int(event.count))

    def list_runs(self, count: int = 100) -> str:
        if self.service.public:
            return json.dumps({"note": "This server is public, so it lists no runs. Keep a run's link to reopen it."})
        try:
            runs = self.service.store.latest(count + 1)
        except StoreError as error:
            return json.dumps({"note": str(error)})
        note = f"The latest {counted(count, 'run')}." if runs[count:] else "" if runs else "No runs are saved yet."
        return json.dumps({"runs": runs[:count], "more": bool(runs[count:]), "note": note})

    def _open(self, run_id: str) -> Updates:
        try:
            stored = self.service.store.trace_json(run_id)
        except StoreError as error:
            return self._failed(str(error))
        if stored is None:
            return self._failed(f"No run with the id {run_id[:64]!r} is saved here. Check the link.")
        trace = Trace.model_validate_json(stored)
        feed = Feed().add_json("trace", stored).add("saved", trace.id).add("end")
        return self.form.write(trace.spec) | {self.view: str(feed), self.form.budget: self._budget(trace)}

    def _failed(self, message: str) -> Updates:
        return {self.view: str(Feed().add("error", message).add("end"))}

    def _stream(self, values: Values, request: gr.Request, job: Job) -> Iterator[str]:
        feed = Feed()
        try:
            spec = self.service.admit(self.form.read(values))
        except SpecError as error:
            yield self._failed(message_of(error))[self.view]
            return
        self.stop(request)
        monitor = self._monitors[request.session_hash] = Monitor(feed.add_event)
        try:
            yield from feed.follow(self.service, lambda: job(spec, feed, monitor), monitor)
        finally:
            if self._monitors.get(request.session_hash) is monitor:
                del self._monitors[request.session_hash]

    def _run_job(self, spec: Spec, feed: Feed, monitor: Monitor) -> None:
        feed.add_run(self.service.run(spec, monitor), self.service)

    def _compare_job(self, spec: Spec, feed: Feed, monitor: Monitor) -> None:
        from playground.engine.comparing import compare_policies

        def only_progress(event: Event) -> None:
            if isinstance(event, Progress):
                monitor.emit(event)

        def run_and_save(variant: Spec) -> Trace:
            trace = self.service.run(variant, replace(monitor, on_event=only_progress))
            self.service.store.save(trace)
            return trace

        feed.add("comparison", compare_policies(spec, run_and_save, monitor))

    def _budget(self, trace: Trace) -> str:
        row = max(trace.rows, key=lambda row: len(row.prompt.ids))
        budget = {
            "summaries": self.form.summaries(trace.spec),
            "environment": trace.environment.model_dump(include={"device", "dtype"}),
            "window": trace.window.model_dump(),
            "tokens": len(row.prompt.ids),
            "prompt": row.prompt.model_dump(exclude={"ids", "pieces"}),
            "leading_space": row.leading_space,
            "warnings": [finding.message for finding in trace.findings if finding.code.startswith("entry_")],
        }
        return json.dumps(budget)

"""The page's events that use the model: a run, a sweep, a comparison of policies, and Stop."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import gradio as gr

from playground.errors import SpecError
from playground.events import Event, Monitor, Progress
from playground.spec import Spec
from playground.trace import Trace
from playground.ui.feed import Feed, failure
from playground.ui.form import Form
from playground.ui.panels.panel import Values
from playground.ui.service import Service


class Runs:
    def __init__(self, service: Service, form: Form) -> None:
        self.service, self.form = service, form
        self._monitors: dict[str | None, Monitor] = {}  # by browser tab

    def run(self, values: Values, request: gr.Request) -> Iterator[str]:
        def job(spec: Spec, feed: Feed, monitor: Monitor) -> None:
            trace = self.service.run(spec, monitor)
            trace.parent = values[self.form.parent] or None
            feed.add("trace", trace)  # first, so that a run that cannot be saved is still shown
            self.service.store.save(trace)
            feed.add("saved", trace.id)

        yield from self._stream(values, request, job)

    def compare_policies(self, values: Values, request: gr.Request) -> Iterator[str]:
        def job(spec: Spec, feed: Feed, monitor: Monitor) -> None:
            from playground.engine.policies import compare_policies

            feed.add("policies", compare_policies(spec, self._saving_runner(monitor), monitor))

        yield from self._stream(values, request, job)

    def sweep(self, values: Values, request: gr.Request) -> Iterator[str]:
        def job(spec: Spec, feed: Feed, monitor: Monitor) -> None:
            from playground.engine.sweeping import sweep

            setting, tried = self.form.sweep.read(values)
            points = sweep(spec, setting, tried, self._saving_runner(monitor), monitor)
            feed.add("sweep", {"setting": setting, "points": points})

        yield from self._stream(values, request, job)

    def stop(self, request: gr.Request) -> None:
        if monitor := self._monitors.get(request.session_hash):
            monitor.cancel.set()

    def _stream(self, values: Values, request: gr.Request, job: Callable[[Spec, Feed, Monitor], None]) -> Iterator[str]:
        try:
            spec = self.service.admit(self.form.read(values))
        except SpecError as error:
            yield failure(error)
            return
        self.stop(request)
        feed = Feed()
        monitor = self._monitors[request.session_hash] = Monitor(feed.add_event)
        try:
            yield from feed.follow(self.service, lambda: job(spec, feed, monitor), monitor)
        finally:
            if self._monitors.get(request.session_hash) is monitor:
                del self._monitors[request.session_hash]

    def _saving_runner(self, monitor: Monitor) -> Callable[[Spec], Trace]:
        def only_progress(event: Event) -> None:
            if isinstance(event, Progress):
                monitor.emit(event)

        return lambda spec: self.service.run_and_save(spec, replace(monitor, on_event=only_progress))

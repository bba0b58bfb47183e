"""The page's layout, and which event calls which handler."""

import json
from typing import Any

import gradio as gr

from playground.errors import SpecError
from playground.events import Monitor
from playground.folders import ASSETS
from playground.html_export import plotly_script
from playground.store.runs import StoreError
from playground.ui.components import Module, file_url
from playground.ui.feed import message_of
from playground.ui.form import Form
from playground.ui.handlers import Handlers
from playground.ui.service import Service

TITLE = "Decoding Playground"
# The model's one worker orders the runs, so Gradio need not.
_EVENT: dict[str, Any] = {"api_visibility": "private", "show_progress": "hidden", "concurrency_limit": None}


def build_page(service: Service) -> gr.Blocks:
    options = {"plotly": file_url(plotly_script()), "examples": json.loads((ASSETS / "examples.json").read_bytes())}
    page = gr.Blocks(title=TITLE, analytics_enabled=False, fill_width=True)
    with page:
        gr.HTML(f"<h1>{TITLE}</h1>", elem_id="title", js_on_load=None)
        with gr.Tabs(elem_id="tabs") as tabs:
            with gr.Tab("Explore", id="explore"), gr.Row(elem_id="explore"):
                with gr.Column(elem_id="controls", scale=0, min_width=320):
                    form = Form()
                view = Module(name="explore", options=options, elem_id="view")
            with gr.Tab("Sessions", id="sessions") as sessions_tab:
                sessions = Module(name="sessions", elem_id="sessions")
        handlers = Handlers(service, form, view)
        _wire_runs(handlers)
        _wire_editing(handlers, page)
        restored = [*form.controls, form.budget, view]
        page.load(handlers.open_from_address, None, restored, **_EVENT)
        gr.on([view.select, sessions.select], handlers.open_from_link, None, restored, trigger_mode="always_last", **_EVENT)
        sessions.select(lambda: gr.Tabs(selected="explore"), None, tabs, **_EVENT)
        sessions_tab.select(lambda: gr.Tabs(selected=sessions_tab.id), None, tabs, **_EVENT)
        sessions_tab.select(handlers.list_runs, None, sessions, **_EVENT)
        sessions.expand(handlers.list_more_runs, None, sessions, **_EVENT)
        _add_endpoint(service)
    return page


def _wire_runs(handlers: Handlers) -> None:
    form, view = handlers.form, handlers.view
    controls = set(form.controls)
    gr.on(form.run.click, handlers.run, controls, view, trigger_mode="always_last", **_EVENT)
    form.truncation.compare.click(handlers.compare, controls, view, **_EVENT)
    form.stop.click(handlers.stop, queue=False, trigger_mode="multiple", **_EVENT)
    applied = view.apply(handlers.apply, controls, [*form.controls, view], trigger_mode="always_last", **_EVENT)
    applied.then(None, js="() => document.getElementById('run').click()")
    applied.then(handlers.adapt, controls, [*form.controls, view], **_EVENT)
    applied.then(handlers.preview, controls, form.budget, **_EVENT)


def _wire_editing(handlers: Handlers, page: gr.Blocks) -> None:
    form, view = handlers.form, handlers.view
    controls, latest_only = set(form.controls), _EVENT | {"trigger_mode": "always_last"}
    # `input` is the user's doing. `change` would also fire when a saved run opens, and fetch its model's tokenizer.
    edits = [control.input for control in form.controls]  # type: ignore[attr-defined]
    made_map = form.allowed.make_map.click(handlers.make_map, controls, [form.allowed.transitions, view], **_EVENT)
    made_map.then(handlers.preview, controls, form.budget, **_EVENT)
    gr.on(edits, handlers.preview, controls, form.budget, **latest_only)
    new_model = [form.prompt.model.input, form.loading.tokenizer.blur, form.rows.accordion.expand]
    gr.on(new_model, handlers.adapt, controls, [*form.controls, view], **latest_only)

    def first_preview(values: dict[Any, Any], request: gr.Request) -> Any:
        return gr.skip() if "run" in request.query_params else handlers.preview(values)

    page.load(first_preview, controls, form.budget, **_EVENT)


def _add_endpoint(service: Service) -> None:
    def run(spec: str) -> str:
        """Run a spec, given as JSON text, and return its saved trace as JSON text."""
        try:
            admitted = service.admit(spec)
            trace = service.submit(lambda: service.run(admitted, Monitor())).result()
            service.store.save(trace)
        except (SpecError, StoreError) as error:
            raise gr.Error(message_of(error), print_exception=False) from None
        return trace.model_dump_json()

    gr.api(run, api_name="run", concurrency_limit=None)

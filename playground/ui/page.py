"""The page's layout, and which event calls which handler."""

from typing import Any

import gradio as gr

from playground.errors import SpecError
from playground.events import Monitor
from playground.examples import EXAMPLES
from playground.html_export import plotly_script
from playground.store.runs import StoreError
from playground.ui.components import file_url, mounted
from playground.ui.editing import Editing
from playground.ui.feed import message_of
from playground.ui.form import Form
from playground.ui.questions import answerer
from playground.ui.runs import Runs
from playground.ui.service import Service
from playground.ui.sessions import Sessions

TITLE = "Decoding Playground"
# The model's one worker orders the runs, so Gradio need not.
_EVENT: dict[str, Any] = {"api_visibility": "private", "show_progress": "hidden", "concurrency_limit": None}
# Gradio's "always_last" can replay old values, so every event is sent, and these are answered in order.
_IN_ORDER: dict[str, Any] = _EVENT | {"trigger_mode": "multiple", "concurrency_limit": 1}
_EDITED: dict[str, Any] = {"js": "() => { dispatchEvent(new Event('dp-edited')); }", "trigger_mode": "multiple"}


def build_page(service: Service) -> gr.Blocks:
    options = {
        "plotly": file_url(plotly_script()),
        "examples": {name: each["title"] for name, each in EXAMPLES.items()},
    }
    page = gr.Blocks(title=TITLE, analytics_enabled=False, fill_width=True)
    with page:
        gr.HTML(f"<h1>{TITLE}</h1>", elem_id="title", js_on_load=None)
        with gr.Tabs(elem_id="tabs") as tabs:
            with gr.Tab("Explore", id="explore"), gr.Row(elem_id="explore"):
                with gr.Column(elem_id="controls", scale=0, min_width=320):
                    form = Form()
                view = mounted("explore", "view", options=options, ask=answerer(service))
            with gr.Tab("Sessions", id="sessions") as sessions_tab:
                listing = mounted("sessions", "sessions")
        editing, sessions = Editing(service, form, view), Sessions(service)
        # As initial values, since a load event could overwrite what a quick visitor had typed.
        for component, update in editing.open(next(iter(EXAMPLES))).items():
            props = update if isinstance(update, dict) else {"value": update}
            component.value, component.visible = props["value"], props.get("visible", component.visible)
        _wire_runs(Runs(service, form), editing)
        _wire_editing(editing)
        restored = [*form.controls, form.budget, view]
        page.load(editing.open_from_address, None, restored, **_EVENT)
        gr.on([view.select, listing.select], editing.open_from_link, None, restored, **_IN_ORDER)
        listing.select(lambda: gr.Tabs(selected="explore"), None, tabs, **_EVENT)
        sessions_tab.select(lambda: gr.Tabs(selected="sessions"), None, tabs, **_EVENT)
        sessions_tab.select(sessions.latest, None, listing, **_EVENT)
        listing.expand(sessions.more, None, listing, **_EVENT)
        _add_endpoint(service)
    return page


def _wire_runs(runs: Runs, editing: Editing) -> None:
    form, view = editing.form, editing.view
    controls = set(form.controls)
    form.run.click(
        runs.run, controls | {form.parent}, view, **_EVENT, trigger_mode="multiple", api_name="run_controls"
    ).then(None, None, form.parent, js="() => ''")
    form.truncation.compare.click(runs.compare_policies, controls, view, **_EVENT)
    form.sweep.start.click(runs.sweep, controls | {form.sweep.setting, form.sweep.values}, view, **_EVENT)
    form.stop.click(runs.stop, queue=False, trigger_mode="multiple", **_EVENT)
    applied = view.apply(editing.apply, controls, [*form.controls, form.parent, view], **_IN_ORDER)
    applied.then(None, form.parent, js="(parent) => { if (parent) document.getElementById('run').click(); }")
    applied.then(None, **_EDITED)


def _wire_editing(editing: Editing) -> None:
    form, view = editing.form, editing.view
    controls = set(form.controls)
    # `input` is the user's doing. `change` would also fire when a saved run opens, and fetch its model's tokenizer.
    gr.on([control.input for control in form.controls if not isinstance(control, gr.Textbox)], None, **_EDITED)
    form.budget.input(editing.preview, controls, form.budget, **_EVENT, trigger_mode="multiple")
    made_map = form.allowed.make_map.click(editing.make_map, controls, [form.allowed.transitions, view], **_EVENT)
    for filled in (made_map, form.reset.click(editing.reset, None, form.controls, **_EVENT)):
        filled.then(None, **_EDITED)
    new_model = [form.prompt.model.input, form.loading.tokenizer.blur]
    gr.on(new_model, editing.adapt, controls, [*form.controls, view], **_IN_ORDER).then(None, **_EDITED)


def _add_endpoint(service: Service) -> None:
    def run(spec: str) -> str:
        """Run a spec, given as JSON text, and return its saved trace as JSON text."""
        try:
            admitted = service.admit(spec)
            return service.submit(lambda: service.run_and_save(admitted, Monitor())).result().model_dump_json()
        except (SpecError, StoreError) as error:
            raise gr.Error(message_of(error), print_exception=False) from None

    gr.api(run, api_name="run", concurrency_limit=None)  # type: ignore[attr-defined]

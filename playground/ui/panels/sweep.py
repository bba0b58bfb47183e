"""Trying several values of one setting. This is no part of the spec, so it is not a `Panel`."""

import json
from typing import Any

import gradio as gr

from playground.errors import SpecError
from playground.ui.panels.panel import Values

_SEARCH = (
    "length_penalty", "num_beams", "num_beam_groups", "diversity_penalty", "repetition_penalty", "no_repeat_ngram_size",
    "temperature", "top_k", "top_p", "seed", "max_new_tokens", "min_new_tokens",
)  # fmt: skip
_SETTINGS = [*((name, f"search.{name}") for name in _SEARCH), ("window", "truncation.window")]


class SweepControls:
    def __init__(self) -> None:
        with gr.Accordion("Sweep", open=False, elem_id="panel-sweep", elem_classes="dp-section"):
            self.setting = gr.Dropdown(_SETTINGS, value="search.num_beams", label="Setting to vary")
            self.values = gr.Textbox("1, 2, 4, 8", label="Values", max_lines=1, elem_classes="dp-mono")
            self.start = gr.Button("Try each value", size="sm")

    def read(self, values: Values) -> tuple[str, list[Any]]:
        try:
            return values[self.setting], json.loads(f"[{values[self.values]}]", parse_constant=str)
        except ValueError:
            raise SpecError.about("values", values[self.values], "type numbers, with commas between.") from None

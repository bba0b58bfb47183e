"""What to do with a prompt that does not fit."""

from typing import TYPE_CHECKING, Any

import gradio as gr

from playground.spec import DECODER_ONLY, Spec, Truncation
from playground.ui.panels.panel import Panel, Updates, Values, whole

if TYPE_CHECKING:
    from playground.engine.describing import Abilities

_POLICIES = {
    "auto": "the model's usual end",
    "left": "cut the start",
    "right": "cut the end",
    "middle": "cut the middle",
    "refuse": "stop with an error",
    "slide": "re-read the latest window",
    "evict": "drop old cache entries",
    "absorb": "fine-tune on the cut part",
}


def _choices(hidden: tuple[str, ...] = ()) -> list[tuple[str, str]]:
    return [(f"{policy}: {does}", policy) for policy, does in _POLICIES.items() if policy not in hidden]


class TruncationPanel(Panel):
    name = "truncation"

    def __init__(self) -> None:
        usual = Truncation()
        with self.section("Truncation"):
            self.policy = gr.Radio(_choices(), value="auto", label="Policy", elem_classes="dp-list")
            self.window = gr.Number(
                None, label="Window", placeholder="the model's limit", info="Small ones teach best."
            )
            self.lines = gr.Checkbox(label="Cut whole lines", container=False)
            with gr.Row(visible=False) as self._absorb_box:
                self.steps = gr.Number(usual.absorb_steps, label="Training steps", min_width=90)
                self.rate = gr.Number(usual.absorb_learning_rate, label="Learning rate", step=1e-5, min_width=90)
            self.compare = gr.Button("Compare policies", size="sm")
        self.policy.change(
            None, self.policy, self._absorb_box, js="(policy) => ({__type__: 'update', visible: policy === 'absorb'})"
        )

    def read(self, values: Values) -> dict[str, Any]:
        truncation = {
            "policy": None if values[self.policy] == "auto" else values[self.policy],
            "window": whole(values[self.window]),
            "snap": "line" if values[self.lines] else None,
            "absorb_steps": whole(values[self.steps]),
            "absorb_learning_rate": values[self.rate],
        }
        return {"truncation": truncation}

    def write(self, spec: Spec) -> Updates:
        truncation = spec.truncation
        return {
            self.policy: gr.update(value=truncation.policy or "auto", choices=_choices()),
            self.window: truncation.window,
            self.lines: truncation.snap == "line",
            self.steps: truncation.absorb_steps,
            self.rate: truncation.absorb_learning_rate,
        }

    def summary(self, spec: Spec) -> str:
        window = f" · window {spec.truncation.window:,}" if spec.truncation.window else ""
        return f"{spec.truncation.policy or 'auto'}{window}"

    def adapt(self, abilities: "Abilities", values: Values) -> Updates:
        hidden = tuple(policy for policy in DECODER_ONLY if abilities.encoder_decoder and policy != values[self.policy])
        return {self.policy: gr.update(choices=_choices(hidden))}

"""What every panel of controls does."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import gradio as gr
from gradio.components import Component

from playground.spec import Spec

if TYPE_CHECKING:
    from playground.engine.describing import Abilities

Values = Mapping[Any, Any]  # by component
Updates = dict[Any, Any]


class Panel(ABC):
    name: str

    @property
    def controls(self) -> list[Component]:
        """The attributes that hold a value of the spec."""
        components = (item for item in vars(self).values() if isinstance(item, Component))
        return [component for component in components if not isinstance(component, gr.Button)]

    @abstractmethod
    def read(self, values: Values) -> dict[str, Any]:
        """This panel's part of the spec."""

    @abstractmethod
    def write(self, spec: Spec) -> Updates:
        """The values from which `read` gives that part back."""

    def summary(self, spec: Spec) -> str:
        return ""

    def adapt(self, abilities: "Abilities", values: Values) -> Updates:
        """Hide what does not apply to the model. A control that holds a value stays, so that it can be cleared."""
        return {}

    def section(self, title: str) -> gr.Accordion:
        return gr.Accordion(title, open=False, elem_id=f"panel-{self.name}", elem_classes="dp-section")


def shown_if_set(value: Any) -> Any:
    """A control that `adapt` may have hidden must be seen when it gets a value."""
    return gr.update(value=value, visible=True) if value else gr.update(value=value)


def whole(number: float | None) -> float | None:
    """Number boxes give floats. One with a fraction is passed on, for the spec to refuse by name."""
    return int(number) if number is not None and number == int(number) else number

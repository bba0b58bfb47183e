"""Our JavaScript views as Gradio components. Values are JSON text and never reach a template."""

import json
from pathlib import Path
from typing import Any
from urllib.parse import quote

import gradio as gr

from playground.folders import ASSETS


def file_url(file: Path) -> str:
    return f"./gradio_api/file={quote(file.as_posix())}"


class Module(gr.HTML):
    """Mounts assets/page/NAME.js, whose `mount` returns the function that draws a value."""

    def __init__(self, value: str = "", *, name: str = "", options: Any = None, **kwargs: Any):
        script = f"""
            let draw;
            watch("value", () => draw?.(props.value));
            import(new URL({json.dumps(file_url(ASSETS / "page" / f"{name}.js"))}, document.baseURI)).then((module) => {{
                const host = {{ props, trigger, options: {json.dumps(options)} }};
                draw = module.mount(element.firstElementChild, host);
                draw(props.value);
            }});"""
        defaults = {"html_template": '<div class="dp"></div>', "js_on_load": script, "apply_default_css": False}
        super().__init__(value, **defaults | kwargs)

    def postprocess(self, value: str | None) -> str | None:
        return value  # gr.HTML would warn of script tags in what is only data


def table(columns: dict[str, str], noun: str, elem_id: str) -> Module:
    """An editable list of records with these fields and labels."""
    return Module("[]", name="table", options={"columns": columns, "noun": noun}, elem_id=elem_id)

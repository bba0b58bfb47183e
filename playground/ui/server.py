"""Starting the server."""

import os
from ipaddress import ip_address
from pathlib import Path
from threading import Timer

import gradio as gr

from playground.folders import ASSETS
from playground.html_export import plotly_script
from playground.store.runs import RunStore
from playground.ui.page import build_page
from playground.ui.service import Service

_SECONDS_FOR_THE_FIRST_PAGE = 2  # importing torch holds the interpreter, and would slow the page's own files


def serve(host: str | None, port: int | None, sessions: Path, public: bool) -> None:
    on_space = bool(os.environ.get("SPACE_ID"))
    host = host or ("0.0.0.0" if on_space else "127.0.0.1")
    public = public or on_space or not _is_loopback(host)
    # A file of its own, so that no run made in private can be opened by a visitor.
    service = Service(RunStore(sessions / ("public.db" if public else "playground.db")), public)
    page = build_page(service)
    _, address, _ = page.launch(
        server_name=host,
        server_port=port,
        share=False,
        theme=_theme(),
        css_paths=[ASSETS / "views" / "views.css", ASSETS / "page" / "page.css"],
        allowed_paths=[str(ASSETS / "views"), str(ASSETS / "page"), str(plotly_script())],
        blocked_paths=[str(service.store.file) + suffix for suffix in ("", "-wal", "-shm")],
        max_file_size="100mb",
        footer_links=["api"],
        ssr_mode=False,
        run_history=False,
        prevent_thread_lock=True,
        quiet=True,
    )
    print(f"Decoding Playground{' (public mode)' * public} is at {address}", flush=True)
    Timer(_SECONDS_FOR_THE_FIRST_PAGE, service.warm_up).start()
    page.block_thread()


def _is_loopback(host: str) -> bool:
    try:
        return ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host == "localhost"


def _theme() -> gr.themes.Base:
    """System fonts, so that the page asks nothing of other hosts."""
    theme = gr.themes.Base(
        primary_hue="slate",
        neutral_hue="slate",
        text_size="md",
        spacing_size="sm",
        font=[gr.themes.Font(name) for name in ("Inter", "system-ui", "sans-serif")],
        font_mono=[gr.themes.Font(name) for name in ("ui-monospace", "DejaVu Sans Mono", "Consolas", "monospace")],
    )
    colours = {
        "body_background_fill": "var(--dp-page)",
        "body_text_color": "var(--dp-ink)",
        "body_text_color_subdued": "var(--dp-soft)",
        "block_background_fill": "var(--dp-card)",
        "block_title_text_color": "var(--dp-ink)",
        "block_info_text_color": "var(--dp-soft)",
        "input_background_fill": "var(--dp-card)",
        "input_border_color": "var(--dp-line)",
        "button_primary_background_fill": "var(--dp-ink)",
        "button_primary_background_fill_hover": "var(--dp-soft)",
        "button_primary_text_color": "var(--dp-card)",
        "button_secondary_background_fill": "var(--dp-card)",
        "button_secondary_border_color": "var(--dp-line)",
        "button_secondary_text_color": "var(--dp-ink)",
        "input_border_width": "1px",
        "button_border_width": "1px",
        "block_border_width": "0px",
    }
    return theme.set(**colours, **{f"{name}_dark": value for name, value in colours.items()})

"""The `playground` command."""

import argparse
import io
import os
import sys
from collections.abc import Sequence
from pathlib import Path

from rich.console import Console
from rich.text import Text

import playground
from playground import files, html_export, terminal
from playground.errors import SpecError
from playground.events import Progress
from playground.folders import SESSIONS
from playground.spec import Spec, merge_patch


def main(arguments: Sequence[str] | None = None) -> int:
    options = _parser().parse_args(arguments)
    os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")  # what matters among its warnings is a finding
    os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")  # progress is shown in our own way
    try:
        return _run(options) if options.command == "run" else _serve(options)
    except SpecError as error:
        print(error, file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="playground", description="Serve the page, or run a spec in the shell.")
    parser.add_argument("--host", help="address to listen on (default 127.0.0.1); any other turns public mode on")
    parser.add_argument("--port", type=int, help="default: the first free port from 7860")
    parser.add_argument("--sessions", type=Path, default=SESSIONS, metavar="DIR", help="folder of the database")
    parser.add_argument("--public", action="store_true", help="offer the preset models only, and list no saved runs")
    run = parser.add_subparsers(dest="command").add_parser("run", help="run a spec and show its trace")
    run.add_argument("spec", type=Path, metavar="SPEC.json")
    run.add_argument("--json", action="store_true", help="print the trace as JSON instead of coloured tokens")
    run.add_argument("--html", type=Path, metavar="OUT", help="also write the views as one offline HTML file")
    run.add_argument("--allowed", type=Path, metavar="FILE", help="allowed entries: one a line, or a JSON list")
    return parser


def _run(options: argparse.Namespace) -> int:
    given = files.read_json(options.spec, "spec")
    if options.allowed and isinstance(given, dict):
        given = merge_patch(given, {"allowed": {"entries": files.read_entries(options.allowed), "transitions": None}})
    if options.html and not options.html.parent.is_dir():
        raise SpecError.about("--html", str(options.html), "its folder does not exist. Create it first.")
    with Console(stderr=True).status("Running") as status:

        def report(event: object) -> None:
            if isinstance(event, Progress):
                status.update(Text(event.message))

        trace = playground.run(Spec.parse(given), report)
    if options.json:
        sys.stdout.buffer.write(trace.model_dump_json().encode() + b"\n")
    else:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="replace")  # not every terminal can show every token
        terminal.show(trace, Console())
    if options.html:
        try:
            options.html.write_text(html_export.as_html(trace), "utf-8")
        except OSError as error:
            raise SpecError.about("--html", str(options.html), f"cannot be written ({error.strerror}).") from None
    return 0


def _serve(options: argparse.Namespace) -> int:
    from playground.store.runs import StoreError
    from playground.ui.server import serve

    try:
        serve(options.host, options.port, options.sessions, options.public)
    except (StoreError, OSError) as error:
        print(error, file=sys.stderr)
        return 1
    return 0

"""A trace as one HTML file that draws itself with the page's own views, offline."""

import base64
import json
import re
from importlib.util import find_spec
from pathlib import Path

from playground.folders import ASSETS
from playground.trace import Trace

_RELATIVE_IMPORT = re.compile(r'from "\./([\w-]+\.js)"')


def plotly_script() -> Path:
    package = find_spec("plotly")
    assert package and package.origin
    return Path(package.origin).parent / "package_data" / "plotly.min.js"


def as_html(trace: Trace) -> str:
    modules = {
        f"views/{file.name}": _data_uri(_RELATIVE_IMPORT.sub(r'from "views/\1"', file.read_text("utf-8")).encode())
        for file in sorted((ASSETS / "views").glob("*.js"))
    }
    parts = {
        "styles": (ASSETS / "views" / "views.css").read_text("utf-8"),
        "imports": json.dumps({"imports": modules}),
        "plotly": _data_uri(plotly_script().read_bytes()),
        "trace": trace.model_dump_json().replace("<", "\\u003c"),  # so that no text can close the script element
    }
    return re.sub(r"@@(\w+)@@", lambda slot: parts[slot.group(1)], (ASSETS / "export.html").read_text("utf-8"))


def _data_uri(script: bytes) -> str:
    return "data:text/javascript;charset=utf-8;base64," + base64.b64encode(script).decode()

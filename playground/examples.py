"""Recorded runs that the page shows before any model has loaded. `python -m playground.examples` records them."""

import json
from typing import Any

import playground
from playground.folders import ASSETS

_FOLDER = ASSETS / "examples"
EXAMPLES: dict[str, dict[str, Any]] = json.loads((_FOLDER / "index.json").read_bytes())  # title and spec, by run id


def recorded_json(run_id: str) -> str | None:
    return (_FOLDER / f"{run_id}.json").read_text("utf-8") if run_id in EXAMPLES else None


def record() -> None:
    for run_id, example in EXAMPLES.items():
        trace = playground.run(example["spec"]).model_copy(update={"id": run_id})
        (_FOLDER / f"{run_id}.json").write_text(trace.model_dump_json(), "utf-8")


if __name__ == "__main__":
    record()

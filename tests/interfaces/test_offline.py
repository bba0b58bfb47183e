"""After `playground fetch`, nothing asks the hub: here it is a socket that records callers and never answers."""

import json
import os
import select
import socket
import subprocess
import sys

from playground.cli import main
from playground.downloads import downloaded
from playground.presets import SMALL_PRESETS
from tests.support.runs import FIXTURES

RUN_EACH = """
import json, sys, playground
for spec in json.loads(sys.argv[1]):
    print(playground.run(spec).environment.revision)
"""


def test_fetched_models_run_without_a_word_to_the_network(tmp_path):
    assert main(["--sessions", str(tmp_path), "fetch"]) == 0
    inputs = {"openai/whisper-tiny": {"audio": str(FIXTURES / "speech.flac")}}
    specs = [
        {"model": model, "search": {"max_new_tokens": 1}} | inputs.get(model, {"prompt": "a"})
        for model in SMALL_PRESETS
    ]
    with socket.create_server(("127.0.0.1", 0)) as hub:
        environment = os.environ | {"HF_ENDPOINT": f"http://127.0.0.1:{hub.getsockname()[1]}"}
        printed = subprocess.check_output(
            [sys.executable, "-c", RUN_EACH, json.dumps(specs)], env=environment, text=True, timeout=300
        )
        assert select.select([hub], [], [], 0)[0] == []
    assert printed.split() == [downloaded(model).name for model in SMALL_PRESETS]
    assert downloaded("nobody/nothing") is downloaded("not a name") is None

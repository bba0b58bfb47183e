import json

import httpx
import pytest
from gradio_client import Client
from gradio_client.exceptions import AppError
from playground.store.runs import RunStore

from playground import Trace
from tests.support.runs import FIXTURES
from tests.support.server import serving
from tests.support.stock import GPT2, WHISPER

SPEC = {"model": GPT2, "prompt": "Monday, Tuesday, Wednesday,", "stop": {"strings": [","]}}


def call(client, spec):
    return client.predict(json.dumps(spec), api_name="/run")


def test_run_returns_the_saved_trace(tmp_path):
    with serving(tmp_path) as address:
        client = Client(address, verbose=False)
        with pytest.raises(AppError, match="prompt is empty"):
            call(client, SPEC | {"prompt": ""})
        returned = call(client, SPEC)
        assert httpx.get(f"{address}/gradio_api/file={tmp_path}/playground.db").status_code == 403
    trace = Trace.model_validate_json(returned)
    assert trace.rows[0].results[0].text == " Thursday"
    assert RunStore(tmp_path / "playground.db").trace_json(trace.id) == returned


def test_a_public_server_reads_no_paths_and_keeps_apart_from_private_runs(tmp_path, tiny_model):
    refused = [SPEC | {field: tiny_model("gpt2")} for field in ("model", "tokenizer", "adapter")]
    with serving(tmp_path, "--public") as address:
        client = Client(address, verbose=False)
        for spec in [*refused, {"model": WHISPER, "audio": str(FIXTURES / "speech.flac")}]:
            with pytest.raises(AppError, match="public server"):
                call(client, spec)
        run_id = json.loads(call(client, SPEC))["id"]
    assert RunStore(tmp_path / "public.db").trace_json(run_id)
    assert not (tmp_path / "playground.db").exists()

import json
import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from playground.store.runs import RunStore, StoreError

from playground import Trace
from tests.support.runs import FIXTURES

FORMAT_1 = (FIXTURES / "trace-format-1.json").read_text("utf-8")


def assert_contains(now, stored):
    """Later formats may add fields, and may lose none."""
    if isinstance(stored, dict):
        for key, value in stored.items():
            assert_contains(now[key], value)
    elif isinstance(stored, list):
        for pair in zip(now, stored, strict=True):
            assert_contains(*pair)
    else:
        assert now == stored


def test_trace_format_1_opens_whole():
    assert_contains(Trace.model_validate_json(FORMAT_1).model_dump(mode="json"), json.loads(FORMAT_1))


def test_database_format_1_opens_whole(tmp_path):
    store = RunStore(shutil.copy(FIXTURES / "database-format-1.db", tmp_path / "old.db"))
    (listed,) = store.latest(10)
    assert_contains(json.loads(store.trace_json(listed["id"])), json.loads(FORMAT_1))


def test_concurrent_writers_lose_nothing(tmp_path):
    trace = Trace.model_validate_json(FORMAT_1)
    ids = [f"'; drop table runs; --{number}" for number in range(40)]
    with ThreadPoolExecutor(8) as threads:
        list(threads.map(lambda run_id: RunStore(tmp_path / "a.db").save(trace.model_copy(update={"id": run_id})), ids))
    store = RunStore(tmp_path / "a.db")
    assert {run["id"] for run in store.latest(100)} == set(ids)
    assert Trace.model_validate_json(store.trace_json(ids[7])).rows == trace.rows
    assert store.trace_json("missing") is None


def test_a_damaged_or_newer_database_is_reported_and_left_alone(tmp_path):
    (tmp_path / "damaged.db").write_text("not a database" * 100)
    RunStore(tmp_path / "newer.db")
    with closing(sqlite3.connect(tmp_path / "newer.db")) as connection, connection:
        connection.execute("insert into _sqlite_migrations (migration_set, name) values ('playground', 'm999_future')")
    for name, cause in (("damaged.db", "not a database"), ("newer.db", "newer playground")):
        before = (tmp_path / name).read_bytes()
        with pytest.raises(StoreError, match=cause):
            RunStore(tmp_path / name)
        assert (tmp_path / name).read_bytes() == before

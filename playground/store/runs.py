"""Saving, listing and reopening runs."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from sqlite_utils import Database

from playground.store.schema import migrations
from playground.trace import Trace

_EXCERPT = 200
_BUSY_SECONDS = 10


class StoreError(Exception):
    """The message names the file and the cause."""


class RunStore:
    def __init__(self, file: Path) -> None:
        self.file = file
        with self._connected() as database:
            self._refuse_newer(database)
            database.enable_wal()
        with self._writing() as database:
            migrations.apply(database)

    def save(self, trace: Trace) -> None:
        spec, results = trace.spec, trace.rows[0].results
        prompt = spec.rows[0].prompt or spec.prompt or (spec.messages[-1].content if spec.messages else "(audio)")
        record = {
            "id": trace.id,
            "created": trace.created,
            "model": spec.model,
            "prompt": prompt[:_EXCERPT],
            "output": results[0].text[:_EXCERPT] if results else "",
            "trace": trace.model_dump_json(),
        }
        try:
            with self._writing() as database:
                database.table("runs").insert(record)
        except StoreError as error:
            raise StoreError(f"The run was not saved. {error}") from error

    def trace_json(self, run_id: str) -> str | None:
        with self._connected() as database:
            return next(
                (str(row["trace"]) for row in database.query("select trace from runs where id = ?", [run_id])), None
            )

    def latest(self, count: int) -> list[dict[str, Any]]:
        with self._connected() as database:
            columns = "id, created, model, prompt, output"
            return list(database.table("runs").rows_where(select=columns, order_by="number desc", limit=count))

    def _refuse_newer(self, database: Database) -> None:
        known = {migration.name for migration in migrations.pending(Database(memory=True))}
        if {migration.name for migration in migrations.applied(database)} - known:
            raise StoreError(
                f"{self.file} was written by a newer playground. Upgrade, or choose another --sessions folder."
            )

    @contextmanager
    def _connected(self) -> Iterator[Database]:
        """One connection for each operation, since handlers move between threads."""
        try:
            self.file.parent.mkdir(parents=True, exist_ok=True)
            with closing(sqlite3.connect(self.file, timeout=_BUSY_SECONDS, isolation_level=None)) as connection:
                yield Database(connection, execute_plugins=False)
        except (sqlite3.Error, OSError) as error:
            raise StoreError(
                f"{self.file} cannot be used: {error}. Mend that, or choose another --sessions folder."
            ) from error

    @contextmanager
    def _writing(self) -> Iterator[Database]:
        with self._connected() as database:
            database.conn.execute("begin immediate")  # a deferred transaction fails at once under contention
            yield database
            database.conn.commit()

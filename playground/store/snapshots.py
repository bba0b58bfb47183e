"""Keeping a copy of the database in a folder that outlives the disk. SQLite itself never opens a file there."""

import shutil
import sqlite3
import tempfile
from contextlib import closing
from logging import getLogger
from pathlib import Path
from threading import Event, Lock, Thread

from playground.store.database import StoreError

SECONDS_BETWEEN_SNAPSHOTS = 60


class Snapshots:
    def __init__(self, file: Path, folder: Path) -> None:
        if not folder.is_dir():
            raise StoreError(f"--snapshots {folder}: this is not a folder. Mount it first.")
        self._file, self._copy = file, folder / file.name
        self._taken_of: object = None
        self._taking, self._closed = Lock(), Event()

    def restore(self) -> None:
        """A database that is there already is the newer one."""
        if self._copy.exists() and not self._file.exists():
            self._file.parent.mkdir(parents=True, exist_ok=True)
            _copy_whole(self._copy, self._file)

    def start(self) -> None:
        def keep_taking() -> None:
            while not self._closed.wait(SECONDS_BETWEEN_SNAPSHOTS):
                self.take()

        Thread(target=keep_taking, daemon=True).start()

    def close(self) -> None:
        self._closed.set()
        self.take()

    def take(self) -> None:
        try:
            with self._taking:
                if (state := self._state()) != self._taken_of:
                    self._write()
                    self._taken_of = state
        except (OSError, sqlite3.Error) as error:
            getLogger(__name__).error("No snapshot could be written to %s: %s", self._copy, error)

    def _state(self) -> object:
        files = (self._file, self._file.with_name(f"{self._file.name}-wal"))
        return [(stat.st_mtime_ns, stat.st_size) for file in files if file.exists() and (stat := file.stat()).st_size]

    def _write(self) -> None:
        with tempfile.TemporaryDirectory() as folder:
            local = Path(folder) / self._file.name
            with closing(sqlite3.connect(self._file)) as live, closing(sqlite3.connect(local)) as copy:
                live.backup(copy)
            _copy_whole(local, self._copy)


def _copy_whole(source: Path, target: Path) -> None:
    """So that a crash midway leaves the old file, not half of the new one."""
    partial = target.with_name(f"{target.name}.partial")
    shutil.copyfile(source, partial)
    partial.replace(target)

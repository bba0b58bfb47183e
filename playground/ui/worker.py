"""The line for the model: one job at a time, in the order of arrival."""

import ctypes
import importlib
import platform
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import copy_context
from threading import Lock
from typing import Any, TypeVar

from playground.errors import SpecError
from playground.events import Monitor

T = TypeVar("T")

LONGEST_LINE = 100
_SECONDS_BETWEEN_TRIMS = 10


class Worker:
    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1, "model")
        self._line: dict[Future[Any], Monitor] = {}
        self._changing, self._importing = Lock(), Lock()
        self._trimmed_at = time.monotonic()

    def wait_for_imports(self) -> None:
        """transformers imports its parts lazily, and that is not safe from two threads at once."""
        with self._importing:
            importlib.import_module("playground.engine.jobs")

    def submit(self, job: Callable[[], T], monitor: Monitor) -> Future[T]:
        def after_imports() -> T:
            self.wait_for_imports()
            return job()

        with self._changing:
            if len(self._line) >= LONGEST_LINE:
                raise SpecError(f"The model is busy, with {LONGEST_LINE} runs waiting. Try again in a minute.")
            # ZeroGPU finds whose quota to charge in the request's context.
            waiting = self._thread.submit(copy_context().run, after_imports)
            self._line[waiting] = monitor
        waiting.add_done_callback(self._leave)
        return waiting

    def ahead_of(self, waiting: Future[Any]) -> int:
        with self._changing:
            return next((place for place, other in enumerate(self._line) if other is waiting), 0)

    def close(self) -> None:
        """The run that is going ends with what it has made."""
        with self._changing:
            for monitor in self._line.values():
                monitor.cancel.set()
        self._thread.shutdown(cancel_futures=True)

    def _leave(self, done: Future[Any]) -> None:
        with self._changing:
            del self._line[done]
            is_due = not self._line and time.monotonic() - self._trimmed_at > _SECONDS_BETWEEN_TRIMS
        if is_due:
            self._trimmed_at = time.monotonic()
            release_free_pages()


def release_free_pages() -> None:
    if platform.libc_ver()[0] == "glibc":  # which otherwise keeps every page that a tensor once had
        ctypes.CDLL(None).malloc_trim(0)

"""Cancellable background tasks."""

import gc
import threading
import weakref
from collections.abc import Callable
from typing import Any

import polars as pl

from veu.errors import format_error
from veu.io import Progress

HANDLED_ERRORS = (Exception, pl.exceptions.PanicException)
_SHUTDOWN_TIMEOUT_SECONDS = 10
_started_tasks: weakref.WeakSet[Task[Any]] = weakref.WeakSet()


class _TaskCancelled(BaseException):
    """Raised from the progress callback. The pipeline removes its temporary files as it propagates."""


class Task[Result]:
    """A function that runs on its own thread, with its progress and its `result` or `error_message`."""

    def __init__(
        self, work: Callable[[Progress], Result], discard: Callable[[Result], None] = lambda result: None
    ) -> None:
        """Start `work`. If the task is ever cancelled, `discard` receives the result, possibly twice."""
        self._discard = discard
        self.row_count, self.fraction = 0, 0.0
        self.result: Result | None = None
        self.error_message: str | None = None
        self.is_cancelled = False
        self._thread = threading.Thread(target=self._run, args=(work,), daemon=True)
        self._thread.start()
        _started_tasks.add(self)

    @property
    def is_running(self) -> bool:
        return self._thread.is_alive()

    def cancel(self) -> None:
        """Stop the work at its next progress report, or discard its result if it has finished."""
        self.is_cancelled = True
        if self.result is not None:
            self._discard(self.result)

    def wait(self, timeout_seconds: float) -> None:
        self._thread.join(timeout_seconds)

    def _run(self, work: Callable[[Progress], Result]) -> None:
        try:
            self.result = work(self._record_progress)
            if self.is_cancelled:
                self._discard(self.result)
        except _TaskCancelled:
            pass
        except HANDLED_ERRORS as error:
            self.error_message = format_error(error)
        # An open table may be in a reference cycle, and the collector seldom runs in this process.
        gc.collect()

    def _record_progress(self, row_count: int, fraction: float) -> None:
        if self.is_cancelled:
            raise _TaskCancelled
        self.row_count, self.fraction = row_count, fraction


def stop_all_tasks() -> None:
    """Cancel every task and wait for it to roll back, for example a copy into a database."""
    tasks = list(_started_tasks)
    for task in tasks:
        task.cancel()
    for task in tasks:
        task.wait(_SHUTDOWN_TIMEOUT_SECONDS)

"""Progress on stderr. The library is silent; the command line turns it on."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_enabled: ContextVar[bool] = ContextVar("progress", default=False)
_SECONDS_BETWEEN_LOG_LINES = 10


def show_progress(enabled: bool = True) -> None:
    _enabled.set(enabled)


def say(message: str) -> None:
    """Announce a stage. The message is ours: users' text goes through `report.terminal`."""
    if _enabled.get():
        print(message, file=sys.stderr, flush=True)


@contextmanager
def byte_progress(label: str, total: int | None) -> Iterator[Callable[[int], None]]:
    """Yields a function to call with the bytes done so far; shows rate and time left."""
    if not _enabled.get():
        yield lambda done: None
    elif sys.stderr.isatty():
        from rich import progress
        from rich.console import Console

        columns = progress.DownloadColumn(), progress.TransferSpeedColumn(), progress.TimeRemainingColumn()
        with progress.Progress(label, progress.BarColumn(), *columns, console=Console(stderr=True)) as bar:
            task = bar.add_task(label, total=total)
            yield lambda done: bar.update(task, completed=done)
    else:
        started = reported = time.monotonic()

        def log(done: int) -> None:
            nonlocal reported
            now = time.monotonic()
            if done and now - reported >= _SECONDS_BETWEEN_LOG_LINES:
                reported, rate = now, done / (now - started)
                left = f", {max(total - done, 0) / rate:,.0f} s left" if total else ""
                say(f"{label}: {done / 1e6:,.0f} MB at {rate / 1e6:.1f} MB/s{left}")

        say(label)
        yield log

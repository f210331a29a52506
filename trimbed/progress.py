"""Progress on stderr. The library is silent; the command line turns it on."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from contextvars import ContextVar
from pathlib import Path
from threading import Event, Thread

Report = Callable[[int], None]

_enabled: ContextVar[bool] = ContextVar("progress", default=False)
_SECONDS_BETWEEN_LOG_LINES = 10
_SECONDS_BETWEEN_LOOKS = 0.5


def show_progress(enabled: bool = True) -> None:
    _enabled.set(enabled)


def say(message: str) -> None:
    """Announce a stage. The message is ours: users' text goes through `report.terminal`."""
    if _enabled.get():
        print(message, file=sys.stderr, flush=True)


def byte_progress(label: str, total: int | None) -> AbstractContextManager[Report]:
    """Yields a function to call with the bytes done so far; shows rate and time left."""
    return _progress(label, total, in_bytes=True)


def step_progress(label: str, total: int) -> AbstractContextManager[Report]:
    """The same for any other unit of work, as a share. It is for a stage that is announced already."""
    return _progress(label, total, in_bytes=False)


@contextmanager
def folder_progress(label: str, folder: Path, total: int) -> Iterator[None]:
    """Watches a folder fill up to about `total` bytes, whatever writes into it."""
    finished = Event()

    def watch(report: Report) -> None:
        while not finished.wait(_SECONDS_BETWEEN_LOOKS):
            with suppress(OSError):  # a file can go between listing and measuring
                report(min(total, sum(map(_bytes_written, folder.rglob("*")))))

    with step_progress(label, total) as report:
        watcher = Thread(target=watch, args=[report])
        watcher.start()
        try:
            yield
        finally:
            finished.set()
            watcher.join()


def _bytes_written(file: Path) -> int:
    """A file can have its full length before it is filled. Windows does not tell."""
    status = file.stat()
    return min(status.st_size, 512 * getattr(status, "st_blocks", status.st_size))


def _progress(label: str, total: int | None, *, in_bytes: bool) -> AbstractContextManager[Report]:
    if not _enabled.get() or total == 0:
        return nullcontext(lambda done: None)
    show = _as_a_bar if sys.stderr.isatty() else _as_log_lines
    return show(label, total, in_bytes)


@contextmanager
def _as_a_bar(label: str, total: int | None, in_bytes: bool) -> Iterator[Report]:
    from rich import progress
    from rich.console import Console

    amounts = (
        [progress.DownloadColumn(), progress.TransferSpeedColumn()] if in_bytes else [progress.TaskProgressColumn()]
    )
    columns = progress.BarColumn(), *amounts, progress.TimeRemainingColumn()
    with progress.Progress(label, *columns, console=Console(stderr=True), transient=not in_bytes) as bar:
        task = bar.add_task(label, total=total)
        yield lambda done: bar.update(task, completed=done)


@contextmanager
def _as_log_lines(label: str, total: int | None, in_bytes: bool) -> Iterator[Report]:
    started = reported = time.monotonic()

    def log(done: int) -> None:
        nonlocal reported
        now = time.monotonic()
        if not done or now - reported < _SECONDS_BETWEEN_LOG_LINES:
            return
        reported = now
        rate = done / (now - started)
        amount = f"{done / 1e6:,.0f} MB at {rate / 1e6:.1f} MB/s" if in_bytes else f"{done / (total or done):.0%}"
        left = f", {max(total - done, 0) / rate:,.0f} s left" if total else ""
        print(f"{label}: {amount}{left}", file=sys.stderr, flush=True)  # not `say`: other threads report too

    if in_bytes:
        say(label)
    yield log

"""Workers in processes on this machine."""

import tempfile
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from queue import SimpleQueue

from trimbed.child import Child, ChildEnded
from trimbed.corpus.counting.machine import pin
from trimbed.corpus.counting.worker import Outcome, Task, Worker, Workers, pack_task
from trimbed.errors import InputError

_ATTEMPTS = 3
_worker: Worker  # in a child


@contextmanager
def process_workers(count: int, job: bytes) -> Iterator[Workers]:
    # A killed process cannot remove its temporary files, so they all go in one folder that this one removes.
    with tempfile.TemporaryDirectory(prefix="trimbed-", ignore_cleanup_errors=True) as scratch:
        processes = [_Process(job, scratch, place, count) for place in range(count)]
        idle: SimpleQueue[_Process] = SimpleQueue()
        for process in processes:
            idle.put(process)

        def run(task: Task) -> Outcome:
            process = idle.get()
            try:
                return process.run(pack_task(task))
            finally:
                idle.put(process)

        threads = ThreadPoolExecutor(count)
        try:
            yield Workers(submit=lambda task: threads.submit(run, task), how_many=lambda: count)
        finally:
            for process in processes:
                process.stop()
            threads.shutdown(cancel_futures=True)
            for process in processes:
                process.reap()


class _Process:
    """Starts on its first task, and again if it is killed."""

    def __init__(self, job: bytes, scratch: str, place: int, count: int) -> None:
        self._job = job
        self._scratch = scratch
        self._place = place
        self._count = count
        self._child: Child | None = None
        self._is_stopped = False
        self._starting_or_stopping = threading.Lock()

    def run(self, task: bytes) -> Outcome:
        for _ in range(_ATTEMPTS):
            try:
                return (self._child or self._start()).call(_run, task)
            except ChildEnded:
                self.reap()
        raise InputError(
            f"A counting process ended {_ATTEMPTS} times on the same text. "
            "Each needs about 1 GB of memory: pass fewer --workers."
        )

    def stop(self) -> None:
        with self._starting_or_stopping:
            self._is_stopped = True
            if child := self._child:
                child.kill()

    def reap(self) -> None:
        if self._child:
            self._child.close()
            self._child = None

    def _start(self) -> Child:
        with self._starting_or_stopping:
            if self._is_stopped:
                raise InputError("Counting was stopped.")
            child = self._child = Child(TMPDIR=self._scratch)
            pin(child.pid, self._place, self._count)
        child.start(_take_job, self._job)
        return child


def _take_job(job: bytes) -> None:
    global _worker
    _worker = Worker(job)


def _run(task: bytes) -> Outcome:
    return _worker.run(task)

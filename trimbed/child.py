"""Calls functions in another Python process.

It is not `multiprocessing`'s, which runs the user's script again, and where a killed worker breaks the whole pool.
"""

import gc
import os
import pickle
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

_T = TypeVar("_T")


class ChildEnded(Exception):
    """It was killed, or a function raised an error there."""


class Child:
    def __init__(self, **environment: str) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)} | environment,
            process_group=0,  # Ctrl-C is for the parent, which then stops it
        )
        self.pid = self._process.pid

    def start(self, function: Callable[..., object], *arguments: Any) -> None:
        """Does not wait, and has no result. The function must stand at the top of a module."""
        self._send(function, arguments, wants_result=False)

    def call(self, function: Callable[..., _T], *arguments: Any) -> _T:
        """Waits for what was started before, and then for this."""
        assert self._process.stdout
        self._send(function, arguments, wants_result=True)
        try:
            result: _T = pickle.load(self._process.stdout)
        except (OSError, EOFError, pickle.UnpicklingError):
            raise ChildEnded from None
        return result

    def kill(self) -> None:
        """Any thread may do this, also while another waits for a result."""
        self._process.kill()

    def close(self) -> None:
        with suppress(OSError), self._process:  # leaving closes its pipes, and waits
            self.kill()

    def _send(self, function: Callable[..., object], arguments: tuple[Any, ...], *, wants_result: bool) -> None:
        assert self._process.stdin
        with suppress(OSError):  # it has ended, which shows when a result is read
            pickle.dump((function, arguments, wants_result), self._process.stdin)
            self._process.stdin.flush()


def _serve() -> None:
    """Takes calls on stdin, until the parent closes it or is gone."""
    gc.set_threshold(2_000_000)  # as the command line does: a vocabulary is a million objects and no cycles
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # so that what a library prints is not taken for an answer
    with suppress(EOFError, BrokenPipeError, pickle.UnpicklingError), answers:
        while True:
            function, arguments, wants_result = pickle.load(sys.stdin.buffer)
            result = function(*arguments)
            if wants_result:
                pickle.dump(result, answers)
                answers.flush()


if __name__ == "__main__":
    _serve()

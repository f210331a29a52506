"""Helps a thread that does most of its work outside the interpreter."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

_SECONDS_BETWEEN_TURNS = 0.0002


@contextmanager
def quick_turns() -> Iterator[None]:
    """Such a thread needs the interpreter between two calls. By default it waits 5 ms, longer than a call takes."""
    usual = sys.getswitchinterval()
    sys.setswitchinterval(_SECONDS_BETWEEN_TURNS)
    try:
        yield
    finally:
        sys.setswitchinterval(usual)

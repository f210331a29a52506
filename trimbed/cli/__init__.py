"""The command line. It parses and prints; `trimbed.api` does the work."""

import gc
import os
import signal
import sys


def main() -> None:
    os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    os.environ.setdefault("HF_HUB_VERBOSITY", "error")
    # NumPy's idle threads then go to sleep sooner, and leave their cores to the rest of the work.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "18")
    # A vocabulary is a million small objects and no cycles; collecting at the usual rate doubles the time to read it.
    gc.set_threshold(2_000_000)
    # Unwind on `kill` as on Ctrl-C, so that a half-built result is removed.
    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]

    from trimbed.cli.app import app
    from trimbed.cli.invocation import Invocation

    Invocation.owns_the_process = True
    try:
        app(prog_name="trimbed")
    finally:
        gc.freeze()  # spares the collection at exit

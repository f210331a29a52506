"""The two sides of the check, with one interface: saved OpenVINO files in another process, and Hugging Face."""

import json
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

from trimbed.errors import failing_as, first_line
from trimbed.openvino.files import DETOKENIZER, TOKENIZER, padding_id

Outputs = dict[str, Any]  # each output's rows by name, or {"error": why there are none}
CRASHED = "the process crashed"


class Worker:
    """Starts on entering, so that it can import OpenVINO before it is needed, and again after a crash."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[str] | None = None

    def __enter__(self) -> Self:
        self._start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop()

    def run(self, file: Path, *inputs: Sequence[Any]) -> Outputs:
        process = self._process or self._start()
        requests: Any = process.stdin
        replies: Any = process.stdout
        try:
            print(json.dumps({"file": str(file), "inputs": inputs}), file=requests, flush=True)
            reply: Outputs = json.loads(replies.readline())
        except (OSError, ValueError):
            self._stop()
            return {"error": CRASHED}
        return reply

    def _start(self) -> "subprocess.Popen[str]":
        command = [sys.executable, "-P", str(Path(__file__).with_name("worker.py"))]
        pipe = subprocess.PIPE
        self._process = subprocess.Popen(command, text=True, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL)
        return self._process

    def _stop(self) -> None:
        process = self._process
        self._process = None
        if process is not None:
            with suppress(OSError), process:
                process.kill()


class Exported:
    def __init__(self, worker: Worker, folder: Path) -> None:
        self.worker = worker
        self.folder = folder

    def encode(self, *columns: Sequence[str]) -> Outputs:
        """One list of texts, or two for pairs."""
        return self.worker.run(self.folder / TOKENIZER, *columns)

    def decode(self, rows: Sequence[Sequence[int]]) -> Outputs:
        return self.worker.run(self.folder / DETOKENIZER, rows)


class Reference:
    def __init__(self, tokenizer: Any, max_length: int | None = None) -> None:
        self.tokenizer = tokenizer
        self.options = {"truncation": max_length is not None, "max_length": max_length, "return_attention_mask": True}

    def encode(self, *columns: Sequence[str]) -> Outputs:
        tokenizer = self.tokenizer
        can_pad = tokenizer.pad_token_id is not None
        with failing_as(_explain_panic):
            try:
                batch = dict(tokenizer(*map(list, columns), padding=can_pad, verbose=False, **self.options))
            except Exception as error:  # noqa: BLE001 (text that a model without an unknown token cannot spell)
                return {"error": str(error)}
        return batch if can_pad else {name: self._padded(name, rows) for name, rows in batch.items()}

    def decode(self, rows: Sequence[Sequence[int]]) -> Outputs:
        return {"string_output": [self.tokenizer.decode(row, skip_special_tokens=True) for row in rows]}

    def _padded(self, name: str, rows: list[list[int]]) -> list[list[int]]:
        filler = padding_id(self.tokenizer) if name == "input_ids" else 0
        width = max(map(len, rows))
        if self.tokenizer.padding_side == "right":
            return [row + [filler] * (width - len(row)) for row in rows]
        return [[filler] * (width - len(row)) + row for row in rows]


def _explain_panic(panic: BaseException) -> str:
    return (
        f"`tokenizers` itself crashes on this tokenizer ({first_line(panic)}), so no export can be checked. "
        "Correct its normalizer or pre-tokenizer."
    )


def unpadded(batch: Outputs) -> list[list[int]]:
    rows = zip(batch["input_ids"], batch["attention_mask"], strict=True)
    return [[token_id for token_id, real in zip(ids, mask, strict=True) if real] for ids, mask in rows]

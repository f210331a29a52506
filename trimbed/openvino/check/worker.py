"""Runs saved tokenizers for `runner`, one JSON request a line. A script of its own, because an operation can crash.

It imports nothing from trimbed or Hugging Face, so a passed check also shows that the files need neither.
"""

import json
import os
import sys
from functools import lru_cache
from typing import Any

_ENCODED = {"input_ids", "attention_mask", "token_type_ids"}


@lru_cache(maxsize=6)
def load(file: str, inputs: int) -> Any:
    import openvino as ov
    from openvino_tokenizers.tokenizer_transformations import add_second_input

    core = ov.Core()
    model = core.read_model(file)
    if inputs == 2:
        add_second_input(model)  # the same edit that openvino-genai makes for pairs
    return core.compile_model(model, "CPU")


def answer(file: str, inputs: list[list[Any]]) -> dict[str, Any]:
    import numpy as np

    model = load(file, len(inputs))
    arrays = [np.array(rows, np.int64 if isinstance(rows[0], list) else str) for rows in inputs]
    # The stock converter gives an output several names, or a detokenizer's only a number.
    return {
        min(port.names & _ENCODED, default="string_output"): values.tolist() for port, values in model(arrays).items()
    }


def serve() -> None:
    os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # whatever a library prints must not land among the replies
    import openvino_tokenizers  # noqa: F401 (while the files are still being made)

    for line in sys.stdin:
        try:
            reply = answer(**json.loads(line))
        except Exception as error:  # noqa: BLE001 (the runner reports it as this text's result)
            reply = {"error": " ".join(str(error).split())[-300:]}
        print(json.dumps(reply), file=replies, flush=True)


if __name__ == "__main__":
    serve()

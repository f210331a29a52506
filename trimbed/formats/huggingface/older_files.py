"""vocab.txt, vocab.json and merges.txt: the forms that a vocabulary had before tokenizer.json."""

import json

from trimbed.errors import InputError
from trimbed.vocab import TokenizerSpec


def older_vocabulary_file(name: str, spec: TokenizerSpec) -> bytes:
    if name == "vocab.json":
        return json.dumps({token: i for i, token in spec.model_tokens.items()}, ensure_ascii=False).encode()
    if name == "merges.txt":
        return _lines(name, ["#version: 0.2", *(f"{left} {right}" for left, right in spec.merges)])
    return _lines(name, _token_for_each_id(spec))


def _token_for_each_id(spec: TokenizerSpec) -> list[str]:
    """A line's number is its id. An id without a token repeats the next token, whose own, later line then wins."""
    lines: list[str] = []
    for token_id, token in spec.model_tokens.items():
        while len(lines) <= token_id:
            lines.append(token)
    return lines


def _lines(name: str, lines: list[str]) -> bytes:
    for line in lines:
        if "\n" in line or "\r" in line:
            raise InputError(
                f"{name} has one entry on each line, so it cannot hold {line[:40]!a}. "
                f"Delete {name} from the source; tokenizer.json holds the same vocabulary."
            )
    return "\n".join([*lines, ""]).encode()

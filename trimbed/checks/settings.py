"""Compares two JSON documents by what their ids name, not by their numbers."""

from collections.abc import Collection, Iterator, Mapping
from typing import Any

from trimbed.checkpoint.stored_ids import Rewriter


class TokenName(str):
    """Stands where an id stood."""


def ids_as_names(document: Any, tokens: Mapping[int, str], sizes: Collection[int], shared: Collection[str]) -> Any:
    """Suppressed tokens are reduced to the `shared` ones: such a list may lose dropped tokens and gain padding."""
    end = max(tokens) + 1

    def name(token_id: int, optional: bool) -> TokenName | None:
        if optional:
            return TokenName(tokens[token_id]) if tokens.get(token_id) in shared else None
        if token_id in tokens:
            return TokenName(tokens[token_id])
        return TokenName(f"spare row {token_id - end}" if token_id < max(sizes, default=0) else "no token")

    return Rewriter({*sizes, end}, name, lambda size: "a size").rewrite(document)


def differences(before: Any, after: Any, path: str = "") -> Iterator[tuple[str, Any, Any]]:
    """Each place where two documents differ, with both values. An absent value and an empty one are alike."""
    if isinstance(before, dict) and isinstance(after, dict):
        for key in before | after:
            yield from differences(before.get(key), after.get(key), f"{path}.{key}".lstrip("."))
    elif isinstance(before, list | tuple) and isinstance(after, list | tuple) and len(before) == len(after):
        for index, (one, other) in enumerate(zip(before, after, strict=True)):
            yield from differences(one, other, f"{path}[{index}]")
    elif (
        before != after and before == before and not (before in (None, []) and after in (None, []))
    ):  # NaN is no change
        yield path, before, after


def holds_names(value: Any) -> bool:
    if isinstance(value, dict | list):
        return any(map(holds_names, value.values() if isinstance(value, dict) else value))
    return isinstance(value, TokenName)

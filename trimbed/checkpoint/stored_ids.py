"""Finds and rewrites the token ids and vocabulary sizes in a model's JSON files, at any depth.

One walk serves every use: collecting the ids, renumbering them, and replacing them by names to compare two files.
"""

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any

SIZE_KEY = re.compile(r"^(\w+_)?(vocab_size|n_words|n_vocab|vocabulary_size)(_per_layer_input)?$")
# A section, size or tensor with one of these in its name is about sound, pictures or labels, and not about text.
NOT_TEXT = re.compile(
    r"(^|[._])(type|entity|pronunciation|shape|codebook|codec|audio|mel|visual|vision|vq|vqmodel|unit|char|t2u|speakers"
    r"|composer|additional|depth)[._]"
)
ID_KEY = re.compile(
    r"(^|_)(tokens?|tok)_(ids?|index|indices|idx)(_\w+)?$"
    r"|(^|_)(bos|eos|pad|unk|sep|cls|mask|blank)_(ids?|index|idx)$"
    r"|(^|_)(start|end|patch|newline|break)_id$|^(image|point|frame)_\w+_id$"
    r"|^(padding_idx|bad_words_ids|force_words_ids|(lang|task|lang_code)_to_(id|code_id)|\w+_token)$"
)
# Dropping a token suppresses it for good, so these lists need not keep theirs.
OPTIONAL_ID_KEY = re.compile(r"suppress_tokens$")
_NOT_AN_ID = re.compile(r"(^|_)(num|max|per|type|codebook|codec|t2u|unit|layer|stream|tag|subs)_|_per_|^(n|use|add)_")
_DROPPED = object()


@dataclass(frozen=True)
class Rewriter:
    sizes: Collection[int]  # the sizes that are this vocabulary's; a section with another size has ids of its own
    new_id: Callable[[int, bool], Any]  # given an id and whether it is optional; None drops an optional one
    new_size: Callable[[int], Any]

    def rewrite(self, document: Any, *, is_root: bool = True) -> Any:
        if isinstance(document, list):
            return [self.rewrite(item, is_root=False) for item in document]
        if not isinstance(document, dict):
            return document
        own_size = document.get("vocab_size")
        if not is_root and type(own_size) is int and own_size not in self.sizes:
            offset = document.get("vocab_offset")  # Gemma 3n: a range of ids that another module embeds
            return document | ({"vocab_offset": self.new_size(offset)} if type(offset) is int else {})
        rewritten = {key: self._entry(str(key), value) for key, value in document.items()}
        if "pooling_strategy" in document:  # SPLADE's pooling, whose embedding has a place for each token
            widths = (key for key, value in document.items() if key.endswith("dimension") and value in self.sizes)
            rewritten |= {key: self.new_size(document[key]) for key in widths}
        return rewritten

    def _entry(self, key: str, value: Any) -> Any:
        if is_size(key, value):
            return self.new_size(value) if value in self.sizes else value
        if key == "added_tokens_decoder" and isinstance(value, dict):
            return {str(self.new_id(int(token_id), False)): entry for token_id, entry in value.items()}
        if key == "forced_decoder_ids" and value:
            return [[position, self._ids(token_id)] for position, token_id in value]
        if key == "sequence_bias" and isinstance(value, list):
            return [[self._ids(ids), bias] for ids, bias in value]
        if OPTIONAL_ID_KEY.search(key):
            return self._ids(value, optional=True)
        if is_id(key, value):
            return self._ids(value)
        return self.rewrite(value, is_root=False)

    def _ids(self, value: Any, optional: bool = False) -> Any:
        if isinstance(value, list):
            return [new for item in value if (new := self._ids(item, optional)) is not _DROPPED]
        if isinstance(value, dict):
            return {key: self._ids(item) for key, item in value.items()}
        if type(value) is not int or value < 0:
            return value
        new = self.new_id(value, optional)
        return _DROPPED if new is None and optional else new


def is_size(key: str, value: Any) -> bool:
    return type(value) is int and bool(SIZE_KEY.search(key)) and not NOT_TEXT.search(key)


def is_id(key: str, value: Any) -> bool:
    if key.endswith("_token") and type(value) is not int:  # usually the token's text
        return False
    return key in ("added_tokens", "vocabulary_map") or (bool(ID_KEY.search(key)) and not _NOT_AN_ID.search(key))


def declared_sizes(document: Any) -> list[tuple[str, int]]:
    """Every text vocabulary's size in a config, with its path, such as `text_config.vocab_size`."""
    found = []
    for key, value in document.items() if isinstance(document, dict) else ():
        if is_size(key, value):
            found.append((key, value))
        elif not NOT_TEXT.search(f"{key}."):
            found += [(f"{key}.{path}", size) for path, size in declared_sizes(value)]
    return found


def token_names(document: Any) -> set[str]:
    """The tokens that a tokenizer's or processor's settings name by their text."""
    names: set[str] = set()
    for key, value in document.items() if isinstance(document, dict) else ():
        if key.endswith(("_token", "_tokens", "_lang", "added_tokens_decoder")):
            names.update(_strings(value))
        else:
            names.update(token_names(value))
    return names


def _strings(value: Any) -> list[str]:
    if isinstance(value, dict):
        return [value["content"]] if "content" in value else _strings(list(value.values()))
    if isinstance(value, list):
        return [text for item in value for text in _strings(item)]
    return [value] if isinstance(value, str) else []

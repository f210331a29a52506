"""Finds the tokens that text made of given characters can be encoded with."""

import regex

from trimbed.vocab import TokenizerSpec
from trimbed.vocab.scripts import characters_in

# The end of one character, whole characters, and the start of another.
_FRAGMENT = regex.compile(
    rb"([\x80-\xbf]*)(.*?)([\xc0-\xdf]|[\xe0-\xef][\x80-\xbf]?|[\xf0-\xff][\x80-\xbf]{0,2})?", regex.S
)


def tokens_matching(spec: TokenizerSpec, pattern: str) -> set[int]:
    """Tokens whose whole surface form matches."""
    matches = regex.compile(pattern, regex.V1 | regex.S).fullmatch
    return {token_id for token_id, form in spec.surface_forms.items() if form and matches(form)}


def tokens_spelling(spec: TokenizerSpec, character_class: str) -> set[int]:
    """Tokens made of these characters, and byte-level tokens that hold pieces of them."""
    characters = characters_in(character_class)
    allowed = frozenset(characters)
    ids = {token_id for token_id, form in spec.surface_forms.items() if form and allowed.issuperset(form)}
    if not spec.is_byte_level:  # fallback bytes are structural
        return ids

    encoded = [character.encode() for character in characters]
    starts = {data[:cut] for data in encoded for cut in range(len(data))}
    ends = {data[cut:] for data in encoded for cut in range(1, len(data) + 1)}
    middles = {start[cut:] for start in starts for cut in range(1, len(start))}
    for token_id in (token_id for token_id, form in spec.surface_forms.items() if form is None):
        data = spec.token_bytes(token_id)
        parts = _FRAGMENT.fullmatch(data)
        end, whole, start = parts.groups(b"") if parts else (b"", data, b"")
        if data in middles or (end in ends and start in starts and allowed.issuperset(whole.decode(errors="ignore"))):
            ids.add(token_id)
    return ids

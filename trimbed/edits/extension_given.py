"""Adds the words, phrases and special tokens that the user names.

A word joins the model's vocabulary in the forms that the pipeline gives it: `Bác` becomes `BÃ¡c` and `ĠBÃ¡c` in a
byte-level tokenizer. A phrase that the pre-tokenizer splits can only be an added token, and those corrupt spaces and
accents under some pipelines. So each way of adding it is tried on sample text, and failing all, its words are added.
"""

from collections.abc import Callable, Iterable, Sequence

from trimbed.edits.extension_learned import score_pieces
from trimbed.edits.required import read_token_file
from trimbed.errors import InputError
from trimbed.recipe import Extension
from trimbed.vocab import TokenizerSpec
from trimbed.vocab.growth import Growth, added_token, grow, require_decodable
from trimbed.vocab.growth_reach import merge_towards
from trimbed.vocab.spec import Document

GIVEN, PHRASE, SPECIAL = "add-token", "add-token, matched as a phrase", "add-special-token"
_LONGEST = 256
_CONTEXTS = ("x {} y", "{}", "{} y", "x {}", "x {}, y", "({})", "x {}s", "x  {}\n{}")
# What is added for a phrase, best first. A leading space also keeps a byte-level decoder from reading `é` as a byte.
_WAYS: tuple[Callable[[str], list[Document]], ...] = (
    lambda text: [added_token(f" {text}"), added_token(text)],
    lambda text: [added_token(f" {text}")],
)


def given_tokens(options: Extension) -> list[str]:
    tokens = [*options.add_tokens, *(line for file in options.add_token_files for _, line in read_token_file(file))]
    for token in (*tokens, *options.add_special_tokens):
        if not token.strip() or len(token) > _LONGEST or any("\ud800" <= c <= "\udfff" for c in token):
            raise InputError(f"{token[:40]!a} cannot be a token. Give 1 to {_LONGEST} characters of visible text.")
    return list(dict.fromkeys(token.strip() for token in tokens))


def add_given(spec: TokenizerSpec, growth: Growth, tokens: Sequence[str]) -> list[str]:
    """Gives the phrases that could not be made one token."""
    forms: dict[str, list[str]] = {}
    phrases, lead, existing = [], spec.pipeline.words("x"), set(spec.added_tokens.values())
    for token in (token for token in tokens if token not in existing):
        alone, after_a_word = spec.pipeline.words(token), spec.pipeline.words(f"x {token}")
        if not alone:
            raise InputError(f"This tokenizer's normalizer removes all of {token!a}, so it cannot be a token.")
        # A pipeline that does not split at spaces gives one word, which starts with that of "x".
        spaced = after_a_word[len(lead) :] or [after_a_word[-1].removeprefix(lead[-1])]
        forms[token] = [*spaced, *alone]
        if len(alone) > 1:
            phrases.append(token)
    whole = _matchable(spec, phrases)
    words = dict.fromkeys(word for token in forms if token not in whole for word in forms[token])
    _add_words(spec, growth, words)
    for entry in (entry for entries in whole.values() for entry in entries):
        growth.tokens[entry["content"]] = PHRASE
        growth.added[entry["content"]] = entry
    return [phrase for phrase in phrases if phrase not in whole]


def add_special(spec: TokenizerSpec, growth: Growth, tokens: Iterable[str]) -> None:
    for token in (token for token in tokens if spec.vocab.get(token) not in spec.special_ids):
        if token in spec.vocab:
            raise InputError(f"{token!r} is an ordinary token already, and text would lose it. Choose another name.")
        require_decodable(spec, token)
        growth.tokens[token] = SPECIAL
        growth.added[token] = added_token(token, special=True)


def _add_words(spec: TokenizerSpec, growth: Growth, words: Iterable[str]) -> None:
    if spec.model_type == "BPE":
        merge_towards(grow(spec, growth), growth, [word + spec.suffix for word in words], GIVEN)
        return
    for word in words:
        if len(word) > (limit := spec.model.get("max_input_chars_per_word") or len(word)):
            raise InputError(
                f"This tokenizer takes words of over {limit} characters as unknown. Shorten {word[:40]!r}."
            )
        if word not in spec.vocab:
            growth.tokens[word] = GIVEN
    score_pieces(spec, growth)


def _matchable(spec: TokenizerSpec, phrases: list[str]) -> dict[str, list[Document]]:
    """The phrases that can be added tokens without harm, each with its entries."""
    keeps_spaces = spec.is_byte_level or spec.space_marker
    ways = _WAYS if keeps_spaces else [lambda text: [_as_normalized(spec, text)]]
    chosen: dict[str, list[Document]] = {}
    for way in ways:
        if not (trying := {phrase: way(phrase) for phrase in phrases if phrase not in chosen}):
            break
        added = {entry["content"]: entry for entries in trying.values() for entry in entries}
        added = {content: entry for content, entry in added.items() if content not in spec.vocab}
        trial = grow(spec, Growth(dict.fromkeys(added, PHRASE), added=added))
        for phrase, entries in trying.items():
            ids = {trial.vocab[entry["content"]] for entry in entries if entry["content"] in added}
            if len(ids) == len(entries) and _is_harmless(spec, trial, phrase, ids):
                chosen[phrase] = entries
    return chosen


def _as_normalized(spec: TokenizerSpec, text: str) -> Document:
    return added_token(spec.pipeline.normalize(text).strip(), single_word=True, normalized=True)


def _is_harmless(old: TokenizerSpec, new: TokenizerSpec, phrase: str, ids: set[int]) -> bool:
    texts = [context.replace("{}", phrase) for context in _CONTEXTS]
    before, after = ([each or [] for each in spec.encoder.encode_where_possible(texts)] for spec in (old, new))
    decoded = zip(texts, before, old.encoder.decode(before), new.encoder.decode(after), strict=True)
    return not ids.isdisjoint(after[0]) and all(reads_as_well(old, *case) for case in decoded)


def reads_as_well(old: TokenizerSpec, text: str, old_ids: Sequence[int], before: str, after: str) -> bool:
    """Whether `text`, which `old` decodes as `before`, loses nothing more when it is decoded as `after`."""
    if after in (before, text):
        return True
    if before == text and (old.is_byte_level or old.space_marker) and not old.suffix:
        return False
    # Where the original is lossy, spaces follow the tokens, and there may be characters that it did not know.
    remaining = iter("".join(after.split()))
    kept = "".join(before.replace("\ufffd", "").split())
    return old.unk_id in old_ids or all(character in remaining for character in kept)

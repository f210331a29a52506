"""Chooses the tokens that shorten a corpus most."""

from collections import Counter
from collections.abc import Iterable

from trimbed.backends import TrainableBackend
from trimbed.errors import InputError
from trimbed.trainers.libraries import learnable_parts
from trimbed.trainers.words import count_words
from trimbed.vocab import TokenizerSpec
from trimbed.vocab.additions import Additions
from trimbed.vocab.characters import character_forms, characters_as_tokens
from trimbed.vocab.reasons import CORPUS_CHARACTER

_LONGEST_WORD = 256


def learn_tokens(backend: TrainableBackend, spec: TokenizerSpec, texts: Iterable[str], count: int) -> Additions:
    """Exactly `count` new tokens."""
    words = count_words(spec, learnable_parts(spec, texts), backend.spells_words)
    additions = Additions()
    if backend.spells_words:
        words = Counter({word: times for word, times in words.items() if len(word) <= _LONGEST_WORD})
        additions = _missing_characters(spec, words, count)
        backend.add_scores(spec, additions, is_trial=True)
    backend.add_learned(spec, additions, words, count - len(additions.tokens))
    backend.add_scores(spec, additions)
    found = len(additions.tokens)
    if found < count:
        fix = "Ask for fewer, or give more text." if found else "Its words are tokens already; give other text."
        raise InputError(f"The corpus yields only {found:,} new tokens, and --new-tokens asks for {count:,}. {fix}")
    return additions


def _missing_characters(spec: TokenizerSpec, words: Counter[str], count: int) -> Additions:
    """No longer token can hold a character that is unknown or spelled in bytes, so these get up to half the places."""
    missing = Counter[str]()
    known = {token for token in spec.vocab if len(token) == 1}
    for word, times in words.items():
        if not (spec.prefix or spec.suffix) and known.issuperset(word):
            continue
        for character, symbol in zip(word, characters_as_tokens(spec, word), strict=True):
            if symbol not in spec.vocab:
                missing[character] += times
    # Bytes lose no text, so there a character must be about as frequent as the last merge will be.
    least = words.total() / (20 * count) if spec.fallback_bytes else 0
    additions = Additions()
    for character, times in missing.most_common():
        if times < least or len(additions.tokens) >= count / 2:
            break
        # In every form, or it would still be unknown in a place where the corpus happens not to have it.
        forms = [form for form in character_forms(spec, character) if form not in spec.vocab]
        if len(additions.tokens) + len(forms) <= count:
            additions.tokens |= dict.fromkeys(forms, CORPUS_CHARACTER)
    return additions

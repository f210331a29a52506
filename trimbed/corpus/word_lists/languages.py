"""Token frequencies for a language, from the word lists of `wordfreq` (Robyn Speer; data under CC BY-SA 4.0)."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from itertools import compress, groupby
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from trimbed.corpus.counting.engine import CountingEngine
from trimbed.corpus.word_lists.joining import ELIDED, IN_MORPHEMES, STARTS_WITH_A_VOWEL, joined_frequencies
from trimbed.corpus.word_lists.spellings import Respelling, Spelling, spelling_of, spellings_in_vocabulary
from trimbed.errors import InputError
from trimbed.vocab import TokenizerSpec
from trimbed.vocab.scripts import SHARED, characters_in, script_of

_ALIASES = {"no": "nb", "sr": "sh", "hr": "sh", "bs": "sh", "tl": "fil", "iw": "he", "zh-cn": "zh", "zh-hans": "zh"}
_UNSPACED = ("zh", "ja")
_WORD_SEPARATOR = "、"
# The lists are case-folded, so a word's frequency is shared among the ways to write it. The tokenizer knows which is
# usual: it has one token for " Amsterdam" and several for " amsterdam".
_CAPITALISED, _RESPELLED, _ODDS_PER_TOKEN = 0.4, 0.5, 6.0
_IN_VOCABULARY = 0.02  # the odds of a spelling that only the vocabulary suggests, such as NATO
# Commoner words are also counted in a heading's capitals, and straight after a hyphen or bracket.
_UPPER_CASE, _UNSPACED_SHARE = 0.002, 0.02
_RAREST_VARIED = 1e-6
_RAREST_WORD = 700  # centibels below 1: one in ten million
_RAREST_CHARACTER = 1e-7  # per word; the lists also hold stray foreign words
_RAREST_SCRIPT = 0.02  # of a language's letters
# Letters and marks that the lists fold away.
_UNLISTED = {"de": "ßẞ", "el": "ςΐΰ", "tr": "İ", "ro": "şţŞŢ", "fa": "\u200c", "hi": "\u200c\u200d", "ca": "·"}


@dataclass(frozen=True)
class Language:
    frequencies: NDArray[np.float64]  # by token id; they add up to 1
    characters: set[str]


class _Form(NamedTuple):
    """One way to write a listed word."""

    text: str
    word: str
    odds: float  # against the word's other forms, before its tokens are counted


def wordlist_of(code: str) -> str:
    import wordfreq

    available = wordfreq.available_languages()
    tag = _tag(code)
    for candidate in (tag, tag.partition("-")[0]):
        name = _ALIASES.get(candidate, candidate)
        if name in available:
            return name
    raise InputError(
        f"No word list for the language {code!r}. Use --corpus, or one of these codes: {' '.join(sorted(available))}."
    )


def count_language(code: str, spec: TokenizerSpec, engine: CountingEngine) -> Language:
    name = wordlist_of(code)
    spelling = spelling_of(_tag(code), name)
    listed = _read_wordlist(name)
    forms = _written_forms(listed, spelling, spellings_in_vocabulary(spec, name))

    usual, unusual = (_WORD_SEPARATOR, " ") if name in _UNSPACED else (" ", "-")
    encoded = engine.encode([usual + form.text for form in forms])
    weights = _share_among_forms(listed, forms, encoded.tokens_per_text())
    counts = encoded.counts(weights)

    is_common = weights >= _RAREST_VARIED
    common = [form.text for form in compress(forms, is_common)]
    counts += engine.encode([unusual + word for word in common]).counts(weights[is_common] * _UNSPACED_SHARE)
    in_capitals = [usual + spelling.in_capitals(word) for word in common]
    counts += engine.encode(in_capitals).counts(weights[is_common] * _UPPER_CASE)
    if name in ELIDED:
        elisions = _elisions(ELIDED[name], listed, dict(zip(common, weights[is_common], strict=True)))
        counts += engine.encode(list(elisions)).counts(list(elisions.values()))
    if name in IN_MORPHEMES:
        morphemes = {form.text: listed[form.word] for form in forms}
        counts = np.maximum(counts, joined_frequencies(spec, morphemes))

    if name in _UNSPACED:  # the separator's own tokens were counted once for every word
        counts[spec.encoder.encode([_WORD_SEPARATOR])[0]] /= 20
    if spec.unk_id is not None:  # words that the tokenizer cannot spell are no use to rank by
        counts[spec.unk_id] = 0
    if not counts.any():
        raise InputError(f"This tokenizer knows no word of the language {code!r}. Check --language and the model.")
    return Language(counts / counts.sum(), _characters(_letter_frequencies(listed, spelling), name))


def _tag(code: str) -> str:
    return code.strip().lower().replace("_", "-")


def _read_wordlist(name: str) -> dict[str, float]:
    """Each word's frequency, commonest first. Numbers are left out, since all are listed as zeros."""
    import wordfreq

    buckets = wordfreq.get_frequency_list(name)[:_RAREST_WORD]
    return {
        word: 10 ** (-centibels / 100)
        for centibels, bucket in enumerate(buckets)
        for word in bucket
        if "00" not in word
    }


def _written_forms(listed: dict[str, float], spelling: Spelling, known: list[tuple[str, str]]) -> list[_Form]:
    """`known` has further spellings, each with the word that it folds to."""

    def changed(forms: list[_Form], change: Respelling, odds: float) -> list[_Form]:
        texts = (change(form.text) for form in forms)
        pairs = zip(texts, forms, strict=True)
        return [_Form(text, form.word, form.odds * odds) for text, form in pairs if text != form.text]

    forms = [_Form(word, word, 1.0) for word in listed]
    for respell in spelling.respellings:
        forms += changed(forms, respell, _RESPELLED)
    forms += changed(forms, spelling.capitalised, _CAPITALISED)
    return forms + [_Form(text, word, _IN_VOCABULARY) for text, word in known if word in listed]


def _share_among_forms(listed: dict[str, float], forms: list[_Form], tokens: NDArray[np.int64]) -> NDArray[np.float64]:
    """The frequency of each form, given how many tokens it takes."""
    index_of = {word: index for index, word in enumerate(listed)}
    words = np.array([index_of[form.word] for form in forms])
    odds = np.array([form.odds for form in forms]) * _ODDS_PER_TOKEN ** -tokens.clip(max=50).astype(float)
    shares = odds / np.bincount(words, odds)[words]
    frequencies: NDArray[np.float64] = np.array(list(listed.values()))[words] * shares
    return frequencies


def _elisions(elided: tuple[str, ...], listed: dict[str, float], written: dict[str, float]) -> dict[str, float]:
    """Texts such as " l'homme", with their frequencies."""
    following = {word: frequency for word, frequency in written.items() if STARTS_WITH_A_VOWEL(word)}
    share = sum(listed[word] for word in elided) / sum(following.values())
    texts = {}
    for apostrophe in "'’":
        for word, frequency in following.items():
            texts[f" l{apostrophe}{word}"] = frequency * share / 2
        # The tokens before the apostrophe do not depend on the word after it, so one word stands for all.
        for word in elided:
            texts[f" {word}{apostrophe}a"] = listed[word] / 2
            texts[f" {word.capitalize()}{apostrophe}a"] = listed[word] * _CAPITALISED / 2
    return texts


def _letter_frequencies(listed: dict[str, float], spelling: Spelling) -> dict[str, float]:
    letters: defaultdict[str, float] = defaultdict(float)
    for frequency, words in groupby(listed, key=listed.__getitem__):
        text = " ".join(words)
        used = Counter(text)
        for respell in spelling.respellings:
            respelled = respell(text)
            if respelled != text:
                used |= Counter(respelled)
        for letter, count in used.items():
            letters[letter] += count * frequency
    del letters[" "]
    return letters


def _characters(letters: dict[str, float], name: str) -> set[str]:
    by_script: defaultdict[str, float] = defaultdict(float)
    for letter, frequency in letters.items():
        by_script[script_of(letter) or SHARED] += frequency
    total = sum(by_script.values())
    scripts = {script for script, frequency in by_script.items() if frequency > _RAREST_SCRIPT * total}
    used = {letter for letter, f in letters.items() if f >= _RAREST_CHARACTER and script_of(letter) in scripts}
    used.update(_UNLISTED.get(name, ""))
    # Lists hold words only, and leave out the vowel marks of Arabic and Hebrew.
    for script in scripts - {"Latin", SHARED}:
        used.update(characters_in(rf"[\p{{Script_Extensions={script}}}&&[\p{{P}}\p{{Nd}}\p{{M}}\p{{Lm}}]]"))
    if name in _UNSPACED:
        used.update("，！？：；（）～％０１２３４５６７８９")
    return set("".join(letter + letter.upper() for letter in used))

"""Token frequencies for a language, from the word lists of `wordfreq` (Robyn Speer; data under CC BY-SA 4.0)."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from trimbed.corpus.engine import CountingEngine
from trimbed.errors import InputError
from trimbed.vocab import TokenizerSpec
from trimbed.vocab.scripts import SHARED, characters_in, script_of

_ALIASES = {"no": "nb", "sr": "sh", "hr": "sh", "bs": "sh", "tl": "fil", "iw": "he", "zh-cn": "zh", "zh-hans": "zh"}
_TRADITIONAL_CHINESE = ("zh-hant", "zh-tw", "zh-hk")
_UNSPACED = ("zh", "ja")
_WORD_SEPARATOR = "、"
# The lists are case-folded, so each word is also counted as it would be written at a sentence's start, in a name,
# in a heading, and straight after a hyphen or bracket. Shares of the word's frequency:
_CAPITALISED, _UPPER_CASE, _UNSPACED_SHARE = 0.2, 0.005, 0.02
_RAREST_WORD, _RAREST_VARIED = 750, 620  # centibels below 1: one in 32 million, one in 1.6 million
_RAREST_CHARACTER = 1e-7  # per word; the lists also hold stray foreign words
_RAREST_SCRIPT = 0.02  # of a language's letters
# Letters and marks that the lists fold away.
_UNLISTED = {"de": "ßẞ", "el": "ςΐΰ", "tr": "İ", "ro": "şţŞŢ", "fa": "\u200c", "hi": "\u200c\u200d", "ca": "·"}


@dataclass(frozen=True)
class Language:
    frequencies: NDArray[np.float64]  # by token id; they add up to 1
    characters: set[str]


def wordlist_of(code: str) -> str:
    import wordfreq

    available = wordfreq.available_languages()
    tag = code.strip().lower().replace("_", "-")
    for candidate in (tag, tag.partition("-")[0]):
        if (name := _ALIASES.get(candidate, candidate)) in available:
            return name
    raise InputError(
        f"No word list for the language {code!r}. Use --corpus, or one of these codes: {' '.join(sorted(available))}."
    )


def count_language(code: str, spec: TokenizerSpec, engine: CountingEngine) -> Language:
    name = wordlist_of(code)
    texts, weights = [], []
    letters: Counter[str] = Counter()
    for centibels, words in _buckets(code, name):
        frequency = 10 ** (-centibels / 100)
        letters.update({letter: count * frequency for letter, count in Counter("".join(words)).items()})
        for text, share in _written_forms(words, name, varied=centibels <= _RAREST_VARIED):
            texts.append(text)
            weights.append(frequency * share)
    counts, _ = engine.count(texts, weights)
    if name in _UNSPACED:  # the separator's own tokens were counted once for every word
        separator = spec.encoder.encode([_WORD_SEPARATOR])[0]
        counts[separator] /= 20
    return Language(counts / counts.sum(), _characters(letters, name))


def _buckets(code: str, name: str) -> Iterator[tuple[int, list[str]]]:
    """Words of equal frequency, spelled as they are written and not as the list folds them."""
    import wordfreq

    respell: dict[int, str] = {}
    tag = code.strip().lower().replace("_", "-")
    if tag.startswith(_TRADITIONAL_CHINESE):
        respell = _traditional_spelling()
    for centibels, words in enumerate(wordfreq.get_frequency_list(name)[:_RAREST_WORD]):
        words = [word for word in words if "00" not in word]  # every number is listed as zeros
        if name == "el":
            words = [re.sub("σ$", "ς", word) for word in words]
        elif name == "de":
            words += [word.replace("ss", "ß") for word in words if "ss" in word]
        elif tag.partition("-")[0] == "sr":
            words += [_serbian_cyrillic(word) for word in words]
        elif respell:
            words += [spelled for word in words if (spelled := word.translate(respell)) != word]
        if words:
            yield centibels, words


def _traditional_spelling() -> dict[int, str]:
    import gzip

    import msgspec
    from wordfreq.util import data_path

    with gzip.open(data_path("_chinese_mapping.msgpack.gz")) as file:
        simplified = msgspec.msgpack.decode(file.read(), type=dict[int, str])
    # Where several characters were simplified alike, the one in Big5 is the one in use.
    by_use = sorted(simplified, key=lambda point: chr(point).encode("big5", "ignore") or b"\xff", reverse=True)
    return {ord(simplified[point]): chr(point) for point in by_use}


def _serbian_cyrillic(word: str) -> str:
    word = word.replace("lj", "љ").replace("nj", "њ").replace("dž", "џ")
    return word.translate(str.maketrans("abvgdđežzijklmnoprstćufhcčš", "абвгдђежзијклмнопрстћуфхцчш"))


def _written_forms(words: list[str], name: str, varied: bool) -> Iterator[tuple[str, float]]:
    for start in range(0, len(words), 1000):
        some = words[start : start + 1000]
        spaced = " " + " ".join(some)
        if name in _UNSPACED:
            yield _WORD_SEPARATOR + _WORD_SEPARATOR.join(some), 1
        yield spaced, _UNSPACED_SHARE if name in _UNSPACED else 1
        if (capitalised := " " + " ".join(word.capitalize() for word in some)) != spaced:
            yield capitalised, _CAPITALISED
            if varied:
                yield spaced.upper(), _UPPER_CASE
        if varied and name not in _UNSPACED:
            yield spaced.replace(" ", "-"), _UNSPACED_SHARE
            yield capitalised.replace(" ", "-"), _UNSPACED_SHARE * _CAPITALISED


def _characters(letters: Counter[str], name: str) -> set[str]:
    by_script: Counter[str] = Counter()
    for letter, frequency in letters.items():
        by_script[script_of(letter) or SHARED] += frequency
    scripts = {script for script, frequency in by_script.items() if frequency > _RAREST_SCRIPT * by_script.total()}
    used = {letter for letter, f in letters.items() if f >= _RAREST_CHARACTER and script_of(letter) in scripts}
    used.update(_UNLISTED.get(name, ""))
    # Lists hold words only, and leave out the vowel marks of Arabic and Hebrew.
    for script in scripts - {"Latin", SHARED}:
        used.update(characters_in(rf"[\p{{Script_Extensions={script}}}&&[\p{{P}}\p{{Nd}}\p{{M}}\p{{Lm}}]]"))
    if name in _UNSPACED:
        used.update("，！？：；（）～")
    cased = "".join(letter + letter.upper() for letter in used)
    return {*cased, *unicodedata.normalize("NFD", cased)}

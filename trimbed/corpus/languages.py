"""Token frequencies for a language, from the word lists of `wordfreq` (Robyn Speer; data under CC BY-SA 4.0)."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from operator import methodcaller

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
# The lists are case-folded, so a word's frequency is shared among the ways to write it. The tokenizer knows which is
# usual: it has one token for " Amsterdam" and several for " amsterdam".
_CAPITALISED, _RESPELLED, _ODDS_PER_TOKEN = 0.4, 0.5, 6.0
# Commoner words are also counted in a heading's capitals, and straight after a hyphen or bracket.
_UPPER_CASE, _UNSPACED_SHARE = 0.002, 0.02
_RAREST_WORD, _RAREST_VARIED = 700, 600  # centibels below 1: one in ten million, one in a million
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
    import wordfreq

    name = wordlist_of(code)
    respell = _respelling(code.strip().lower().replace("_", "-"), name)
    words, frequencies = [], []
    letters: Counter[str] = Counter()
    for centibels, bucket in enumerate(wordfreq.get_frequency_list(name)[:_RAREST_WORD]):
        bucket = [word for word in bucket if "00" not in word]  # every number is listed as zeros
        frequency = 10 ** (-centibels / 100)
        words += bucket
        frequencies += [frequency] * len(bucket)
        used = Counter("".join(bucket) + "".join(map(respell, bucket)) if respell else "".join(bucket))
        letters.update({letter: count * frequency for letter, count in used.items()})

    # Each spelling of each word, with the word's index and the spelling's odds.
    forms = [(word, index, 1.0) for index, word in enumerate(words)]
    if respell:
        forms += [(other, index, _RESPELLED) for word, index, _ in forms if (other := respell(word)) != word]
    forms += [
        (other, index, odds * _CAPITALISED) for word, index, odds in forms if (other := word.capitalize()) != word
    ]
    spellings, owners, odds = [form[0] for form in forms], *(np.array([form[n] for form in forms]) for n in (1, 2))

    usual, unusual = (_WORD_SEPARATOR, " ") if name in _UNSPACED else (" ", "-")
    encoded = engine.encode([usual + spelling for spelling in spellings])
    odds = odds * _ODDS_PER_TOKEN ** -encoded.tokens_per_text().clip(max=50).astype(float)
    weights = np.array(frequencies)[owners] * odds / np.bincount(owners, odds)[owners]
    counts = encoded.counts(weights)
    common = np.flatnonzero(weights >= 10 ** (-_RAREST_VARIED / 100))
    varied = [spellings[index] for index in common.tolist()]
    others = engine.encode([*(unusual + word for word in varied), *(usual + word.upper() for word in varied)])
    counts += others.counts(np.r_[weights[common] * _UNSPACED_SHARE, weights[common] * _UPPER_CASE])
    if name in _UNSPACED:  # the separator's own tokens were counted once for every word
        counts[spec.encoder.encode([_WORD_SEPARATOR])[0]] /= 20
    if spec.unk_id is not None:  # words that the tokenizer cannot spell are no use to rank by
        counts[spec.unk_id] = 0
    if not counts.any():
        raise InputError(f"This tokenizer knows no word of the language {code!r}. Check --language and the model.")
    return Language(counts / counts.sum(), _characters(letters, name))


def _respelling(tag: str, name: str) -> Callable[[str], str] | None:
    """Undoes what a list has folded, giving another way in which a word may be written."""
    if tag.startswith(_TRADITIONAL_CHINESE):
        return methodcaller("translate", _traditional_spelling())
    if tag.partition("-")[0] == "sr":
        return _serbian_cyrillic
    return {"el": partial(re.sub, "σ$", "ς"), "de": partial(re.sub, "ss", "ß")}.get(name)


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
    return set("".join(letter + letter.upper() for letter in used))

"""Undoes the folding of `wordfreq`'s lists: the ways in which a listed word is written in real text.

Every list is case-folded (ß to ss, ς to σ) and has straight apostrophes. Those of other scripts than Latin, Greek and
Cyrillic are in NFKC, and those in Arabic and Hebrew letters have no vowel marks. Chinese is simplified, Serbian is in
Latin letters, and Romanian has commas below its letters.
"""

import re
import unicodedata
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from trimbed.vocab import TokenizerSpec

Respelling = Callable[[str], str]

_TRADITIONAL_CHINESE = ("zh-hant", "zh-tw", "zh-hk")
_SERBIAN_LETTERS = str.maketrans("abvgdđežzijklmnoprstćufhcčš", "абвгдђежзијклмнопрстћуфхцчш")
# Letters with a dot below, which NFKC takes apart.
_NUKTA_LETTERS = {"hi": "\u0958\u0959\u095a\u095b\u095c\u095d\u095e\u095f", "bn": "\u09dc\u09dd\u09df"}


@dataclass(frozen=True)
class Spelling:
    respellings: list[Respelling]  # each gives the word unchanged where it does not apply
    capitalised: Respelling
    in_capitals: Respelling


def spelling_of(tag: str, wordlist: str) -> Spelling:
    """
    >>> spelling_of("tr", "tr").capitalised("izmir")
    'İzmir'
    >>> [respell("τησ") for respell in spelling_of("el", "el").respellings]
    ['της', 'τησ']
    """
    respellings = [*_respellings(tag, wordlist), _replacing({"'": "’"})]
    if wordlist == "tr":
        return Spelling(respellings, _turkish_capitalised, _turkish_capitals)
    if wordlist == "nl":
        return Spelling(respellings, _dutch_capitalised, str.upper)
    if wordlist == "el":
        return Spelling(respellings, str.capitalize, _greek_capitals)
    return Spelling(respellings, str.capitalize, str.upper)


def spellings_in_vocabulary(spec: TokenizerSpec, wordlist: str) -> list[tuple[str, str]]:
    """The spellings that no rule gives, such as NATO, iPhone or أيضاً, each with its folded form."""
    from wordfreq.language_info import get_language_info
    from wordfreq.preprocess import MARK_RE, preprocess_text

    drops_marks = get_language_info(wordlist)["remove_marks"]
    unusual = set(spec.derived(_with_inner_capitals))
    if drops_marks:
        unusual.update(filter(MARK_RE.search, _words(spec)))
    return [(word, preprocess_text(word, wordlist)) for word in sorted(unusual)]


def _words(spec: TokenizerSpec) -> Iterator[str]:
    return (form.strip() for form in spec.surface_forms.values() if form)


def _with_inner_capitals(spec: TokenizerSpec) -> list[str]:
    return [word for word in _words(spec) if not word.islower() and word[1:] != word[1:].lower()]


def _respellings(tag: str, wordlist: str) -> list[Respelling]:
    if tag.startswith(_TRADITIONAL_CHINESE):
        traditional = _traditional_characters()
        return [lambda word: word.translate(traditional)]
    if tag.partition("-")[0] == "sr":
        return [_serbian_cyrillic]
    if wordlist in _NUKTA_LETTERS:
        return [_replacing({unicodedata.normalize("NFKC", letter): letter for letter in _NUKTA_LETTERS[wordlist]})]
    by_wordlist = {
        "de": _replacing({"ss": "ß"}),
        "el": _greek_as_written,
        "he": _replacing({'"': "״", "'": "׳"}),
        "ro": _replacing({"ș": "ş", "ț": "ţ"}),
        "uk": _replacing({"'": "ʼ"}),
    }
    return [by_wordlist[wordlist]] if wordlist in by_wordlist else []


def _replacing(replacements: dict[str, str]) -> Respelling:
    def respell(word: str) -> str:
        for listed, written in replacements.items():
            word = word.replace(listed, written)
        return word

    return respell


def _turkish_capitals(word: str) -> str:
    return word.replace("i", "İ").upper()


def _turkish_capitalised(word: str) -> str:
    return _turkish_capitals(word[:1]) + word[1:]


def _dutch_capitalised(word: str) -> str:
    return "IJ" + word[2:] if word.startswith("ij") else word.capitalize()


def _greek_as_written(word: str) -> str:
    """Case folding also takes ΐ and ΰ apart."""
    return unicodedata.normalize("NFC", re.sub("σ$", "ς", word))


def _greek_capitals(word: str) -> str:
    """They are written without accents."""
    letters_and_marks = unicodedata.normalize("NFD", word.upper())
    return unicodedata.normalize("NFC", letters_and_marks.replace("\N{COMBINING ACUTE ACCENT}", ""))


def _serbian_cyrillic(word: str) -> str:
    return word.replace("lj", "љ").replace("nj", "њ").replace("dž", "џ").translate(_SERBIAN_LETTERS)


def _traditional_characters() -> dict[int, str]:
    import gzip

    import msgspec
    from wordfreq.util import data_path

    with gzip.open(data_path("_chinese_mapping.msgpack.gz")) as file:
        simplified = msgspec.msgpack.decode(file.read(), type=dict[int, str])
    # Where several characters were simplified alike, the one in Big5 is the one in use.
    by_use = sorted(simplified, key=lambda point: chr(point).encode("big5", "ignore") or b"\xff", reverse=True)
    return {ord(simplified[point]): chr(point) for point in by_use}

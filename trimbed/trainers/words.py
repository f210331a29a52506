"""Counts the words that a tokenizer's model would be given."""

from collections import Counter
from collections.abc import Callable, Iterable

import regex

from trimbed.trainers.byte_level import portable_pattern
from trimbed.trainers.folding import folded
from trimbed.trainers.libraries import word_stages
from trimbed.trainers.patterns import joins_words
from trimbed.vocab import TokenizerSpec
from trimbed.vocab.bytelevel import to_symbols
from trimbed.vocab.encoder import Pipeline


def count_words(spec: TokenizerSpec, texts: Iterable[str], spells_words: bool) -> Counter[str]:
    """As the stages of `word_stages` cut them."""
    pipeline = Pipeline(word_stages(spec, spells_words))
    weighted = ((text, 1) for text in texts) if joins_words(pipeline) else folded(texts)
    pattern = portable_pattern(spec) if spells_words else None
    if pattern is None:
        return _count(weighted, pipeline.words)
    find_words = regex.compile(pattern).findall  # several times as fast as `tokenizers`, which also works out offsets
    words = _count(weighted, lambda text: find_words(pipeline.normalize(text)))
    return Counter({to_symbols(word): times for word, times in words.items()})


def _count(weighted: Iterable[tuple[str, int]], split: Callable[[str], list[str]]) -> Counter[str]:
    words = Counter[str]()
    for text, times in weighted:
        if times == 1:  # most of the text, and this way is the quickest
            words.update(split(text))
            continue
        for word in split(text):
            words[word] += times
    return +words

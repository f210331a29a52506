"""Counting words quickly gives what `tokenizers` gives when it is asked text by text."""

from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st
from tokenizers import Regex, Tokenizer, models, normalizers, pre_tokenizers

from tests import tiny
from trimbed.trainers.byte_level import portable_pattern
from trimbed.trainers.folding import folded, has_phrases
from trimbed.trainers.libraries import word_stages
from trimbed.trainers.patterns import PORTABLE_PATTERNS
from trimbed.trainers.words import count_words
from trimbed.vocab import TokenizerSpec
from trimbed.vocab.encoder import Pipeline

BITS = [*"  ab.\n\t'1½_/\r\u00a0\u0301\x1c\x85\u2028", " the", " Été", "  ", "'S", "'ll", "字", " भाषा", "2024", "ſ"]
TEXTS = st.lists(st.lists(st.sampled_from(BITS), max_size=25).map("".join), max_size=12)


def splitting(*steps, normalizer=None):
    tokenizer = Tokenizer(models.BPE({"a": 0}, []))
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(list(steps))
    if normalizer:
        tokenizer.normalizer = normalizer
    return TokenizerSpec.load(tokenizer)


def by_pattern(pattern):
    bytes_alone = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    return splitting(pre_tokenizers.Split(Regex(pattern), "isolated"), bytes_alone, normalizer=normalizers.NFC())


DIGITS_FIRST = splitting(pre_tokenizers.Digits(True), pre_tokenizers.ByteLevel(add_prefix_space=False))
WITH_A_PATTERN = [DIGITS_FIRST, *map(by_pattern, sorted(PORTABLE_PATTERNS))]
OTHERS = [
    splitting(pre_tokenizers.ByteLevel(add_prefix_space=True)),
    splitting(pre_tokenizers.Metaspace(), normalizer=normalizers.Strip()),
    splitting(pre_tokenizers.Split(" ", "merged_with_previous")),
]


def assert_counts_as_tokenizers(spec, texts, spells_words=True):
    pipeline = Pipeline(word_stages(spec, spells_words))
    expected = Counter(word for text in texts for word in pipeline.words(text))
    assert count_words(spec, texts, spells_words) == expected


@pytest.mark.parametrize("spec", WITH_A_PATTERN + OTHERS)
@given(TEXTS)
def test_words_are_counted_as_the_pipeline_cuts_them(spec, texts):
    assert (portable_pattern(spec) is not None) == (spec in WITH_A_PATTERN)
    assert_counts_as_tokenizers(spec, texts * 2 + texts[:3])


@pytest.mark.parametrize("family", tiny.FAMILIES)
@given(TEXTS)
def test_and_so_in_each_family(family, texts):
    assert_counts_as_tokenizers(TokenizerSpec.load(tiny.tokenizer(family)), texts + tiny.sentences(20))


def test_whole_texts_stay_whole_for_a_family_that_cannot_spell():
    assert count_words(splitting(), ["a b c d", "a b c d", "a c b d"], False) == {"a b c d": 2, "a c b d": 1}


def test_repeats_are_put_in_once():
    texts = tiny.sentences(3000)
    assert sum(len(text) for text, _ in folded(texts)) < sum(map(len, texts)) / 3


def test_a_token_that_crosses_a_space_is_a_phrase():
    tokenizer = Tokenizer.from_str(tiny.tokenizer("byte_level").to_str())
    assert not has_phrases(TokenizerSpec.load(tokenizer))
    tokenizer.add_tokens(["New York"])
    assert has_phrases(TokenizerSpec.load(tokenizer))

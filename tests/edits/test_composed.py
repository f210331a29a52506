"""The parts of the default initialiser, each against the plain way to work it out."""

from collections import Counter

import numpy as np
import pytest
from tokenizers import Tokenizer, models

from tests import tiny
from trimbed.edits import tables
from trimbed.edits.initialisers import mixing
from trimbed.edits.initialisers.composed import Composer
from trimbed.edits.initialisers.inputs import NewTokens
from trimbed.edits.initialisers.mixing import Mixture, mix
from trimbed.edits.rowmap import NEW
from trimbed.edits.tables import ArrayTensor, OldTable
from trimbed.vocab import TokenizerSpec


def table_of(values):
    return OldTable(ArrayTensor("rows", values.astype(np.float32)), 0, "tied")


def test_a_mixture_is_a_weighted_mean_however_many_entries_it_has(monkeypatch):
    monkeypatch.setattr(mixing, "_MOST_VALUES_TO_READ", 200)
    generator = np.random.default_rng(0)
    values = generator.normal(size=(300, 6))
    ids = [generator.integers(300, size=size).tolist() for size in (3, 0, 1500, 1, 700)]
    weights = [generator.random(len(each)) for each in ids]
    mixed = mix(table_of(values), Mixture.evenly(ids).weighted(np.concatenate(weights)), np.full(6, 9, np.float32))
    expected = [np.average(values[i], 0, w) if i else np.full(6, 9) for i, w in zip(ids, weights, strict=True)]
    np.testing.assert_allclose(mixed, expected, atol=1e-5)


def test_neighbours_weigh_the_square_of_what_they_share():
    vocab = {"car": 0, "cart": 1, "cat": 2, "dog": 3, "star": 4}
    new = NewTokens(TokenizerSpec.load(Tokenizer(models.BPE(vocab, []))), ["zebu", "carts", "tar"], [], dict)

    def entries(mixture):
        return set(zip(mixture.targets.tolist(), mixture.ids.tolist(), mixture.weights.tolist(), strict=True))

    assert entries(new.same_start) == {(1, 0, 9), (1, 1, 16), (1, 2, 4)}
    assert entries(new.same_end) == {(2, 0, 4), (2, 4, 9)}


@pytest.mark.parametrize("is_held", [True, False])
def test_the_regression_is_ridge_regression_on_each_example(is_held, monkeypatch):
    monkeypatch.setattr(tables, "_MOST_VALUES_TO_HOLD", 10**9 if is_held else 0)
    monkeypatch.setattr(OldTable, "rows_at_once", 7)
    spec = TokenizerSpec.load(tiny.tokenizer("byte_level"))
    values = np.random.default_rng(0).normal(3, 1, (spec.size, 5))
    new = NewTokens(spec, ["x"], [[40, 50]], dict)
    composer = Composer(table_of(values), new)

    centred = values - composer.centre
    whole, left, right = new.examples[np.isin(new.examples[:, 0], composer._typical)].T
    parts = np.hstack([centred[left], centred[right], np.full((len(whole), 1), composer._spread)])
    gram = parts.T @ parts
    solved = np.linalg.solve(gram + np.eye(11) * gram.trace() / len(whole) / 2, parts.T @ centred[whole])
    np.testing.assert_allclose(composer.blend({"from first": 1})[0], centred[40] @ solved[:5], atol=1e-4)
    np.testing.assert_allclose(composer.blend({"from last": 1})[0], centred[50] @ solved[5:10], atol=1e-4)


@pytest.mark.parametrize("phrase", [None, "the garden"])
@pytest.mark.parametrize("family", tiny.FAMILIES)
def test_uses_are_those_of_encoding_each_text(family, phrase):
    tokenizer = Tokenizer.from_str(tiny.tokenizer(family).to_str())
    tokenizer.add_tokens([phrase] if phrase else [])
    spec = TokenizerSpec.load(tokenizer)
    texts = [*tiny.sentences(300), "in the garden and the river"]
    expected = Counter(i for text in texts for i in tokenizer.encode(text, add_special_tokens=False).ids)
    new = NewTokens.of(spec, spec, np.full(spec.size, NEW), spec.size, texts)
    assert new.count_uses().tolist() == [expected[i] for i in range(spec.size)]

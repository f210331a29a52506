"""Tokenizers that show what one step does, and a way to run their exports."""

import json
import tempfile
from pathlib import Path

from hypothesis import strategies as st
from tokenizers import Tokenizer, decoders, models, pre_tokenizers
from transformers import PreTrainedTokenizerFast

from trimbed.openvino.check.compare import Comparison
from trimbed.openvino.check.runner import Exported, Reference
from trimbed.openvino.graph.convert import convert

FRAGMENTS = [
    *" \t\n\r\x00\x01\x85\xa0\u180e\u2003\u3000\u200b\u200d\ufeff\ufffd\ue000",
    *"aAbsx019²½.,!?'-#$\\<>_|▁Ġ",
    *"ßςİéﬁёя人々⺀かㅋ가ᄀ\u1161\u11a8काاᛃ😀",
    *"\u0301\u0323\u0316\u0344\u064e\u0654\u093c\u094d\u3099\ufe0f",
    *("  ", " the", "the", "house", "river", "ing", "##", "</w>", "<0x41>", "<s>", "<unk>", "<mask>", "n't", "\r\n"),
]
# Short enough to stay within the marks that are sorted. NUL at the very end cannot be passed in.
texts = st.lists(st.sampled_from(FRAGMENTS), max_size=4).map(lambda parts: "".join(parts).rstrip("\0"))
batches = st.lists(texts, min_size=1, max_size=25)


def wrap(tokenizer, **settings):
    return PreTrainedTokenizerFast(tokenizer_object=tokenizer, **settings)


def assemble(model, added=("<s>",), **stages):
    tokenizer = Tokenizer(model)
    for stage, step in stages.items():
        setattr(tokenizer, stage, step)
    tokenizer.add_special_tokens(list(added))
    return tokenizer


def bytewise(**stages):
    """An id for each byte, so that every change to the text shows."""
    vocab = {symbol: token_id for token_id, symbol in enumerate(sorted(pre_tokenizers.ByteLevel.alphabet()))}
    bytes_only = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    return assemble(models.BPE(vocab, []), **{"pre_tokenizer": bytes_only, "decoder": decoders.ByteLevel()} | stages)


def piecewise(pre_tokenizer, **stages):
    """Spells each piece byte by byte, with other ids at its start, so that every cut shows."""
    symbols = sorted(pre_tokenizers.ByteLevel.alphabet())
    tokens = ["[UNK]", *symbols, *("##" + symbol for symbol in symbols)]
    model = models.WordPiece({token: i for i, token in enumerate(tokens)}, max_input_chars_per_word=1000)
    steps = [pre_tokenizer, pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)]
    return assemble(model, pre_tokenizer=pre_tokenizers.Sequence(steps), **stages)


def numbered(*tokens):
    return {token: token_id for token_id, token in enumerate(tokens)}


def edited(tokenizer, **model_options):
    document = json.loads(tokenizer.to_str())
    document["model"] |= model_options
    return Tokenizer.from_str(json.dumps(document))


def exported(tokenizer, worker, parent, converter=convert):
    reference = wrap(tokenizer) if isinstance(tokenizer, Tokenizer) else tokenizer
    folder = Path(tempfile.mkdtemp(dir=parent))
    converter(reference, folder)
    return Comparison(Exported(worker, folder), Reference(reference))


def assert_same(sides, batch):
    expected = sides.reference.encode(batch)
    assert "error" not in expected
    assert sides.exported.encode(batch) == expected
    assert sides.exported.decode(expected["input_ids"]) == sides.reference.decode(expected["input_ids"])

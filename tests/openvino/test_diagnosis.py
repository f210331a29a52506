"""With the repairs off, or a handler wrong, the check must fail and say where and why."""

import os
import signal
from functools import partial

import pytest
from tokenizers import AddedToken, Regex, decoders, models, processors
from tokenizers import normalizers as norm
from tokenizers import pre_tokenizers as pre

from benchmarks import stock_converter as stock
from tests import tiny
from tests.openvino.build import assemble, bytewise, exported, numbered, wrap
from trimbed.openvino import register_handler
from trimbed.openvino.check.compare import Difference
from trimbed.openvino.check.diagnose import Diagnoser, shrink
from trimbed.openvino.check.runner import CRASHED, Worker
from trimbed.openvino.check.verdict import check_export
from trimbed.openvino.graph.convert import convert
from trimbed.openvino.steps import Template
from trimbed.results.export import Cause
from trimbed.vocab import TokenizerSpec


def diagnosis(tokenizer, text, converter, worker, folder):
    sides = exported(tokenizer, worker, folder, converter)
    [difference] = sides.run([text]).differences
    diagnoser = Diagnoser(sides, TokenizerSpec.load(tokenizer), converter, folder)
    found = diagnoser.diagnose(diagnoser.shortest(difference))
    return found.affected_stages[0], found.root_cause_location, found.text


def words(*tokens, **stages):
    return assemble(models.WordLevel(numbered("?", *tokens), "?"), **stages)


def letters(*more, merges=(("a", "a"),), **stages):
    return assemble(models.BPE(numbered("a", "b", " ", "aa", *more), list(merges)), **stages)


def with_single_word():
    tokenizer = letters()
    tokenizer.add_tokens([AddedToken("bb", single_word=True)])
    return tokenizer


TWO_SPLITS = pre.Sequence([pre.Split(Regex("[0-9]"), "isolated"), pre.Split(Regex(" ?[a-z0-9]+"), "isolated")])
CLOSE_SCORES = [("?", 0.0), ("a", -5.001), ("b", -5.001), ("ab", -10.003)]
STOCK_FAULTS = [
    (lambda: words("ς", "σ", normalizer=norm.Lowercase()), "ς", ("normalizer", Cause.PARAMETER, "ς")),
    (
        lambda: words("a", "b", normalizer=norm.Sequence([norm.NFD(), norm.Replace("x", "B"), norm.Lowercase()])),
        "x",
        ("normalizer", Cause.FINALISATION, "x"),
    ),
    (lambda: words("a", pre_tokenizer=pre.WhitespaceSplit()), "a a a! a", ("pre_tokenizer", Cause.PARAMETER, "a!")),
    (lambda: words(" ", "1", pre_tokenizer=TWO_SPLITS), "a 1", ("pre_tokenizer", Cause.SPLIT_MERGE, " 1")),
    (lambda: letters("ab"), "b aab b", ("model", Cause.PARAMETER, "ab")),
    (lambda: assemble(models.Unigram(CLOSE_SCORES, 0)), "bbaba", ("model", Cause.FINALISATION, "ab")),
    (with_single_word, "a abb", ("added_tokens", Cause.PARAMETER, "abb")),
    (lambda: letters(decoder=decoders.Replace("b", "c")), "aaba", ("decoder", Cause.PARAMETER, "b")),
]


@pytest.mark.parametrize(("make", "text", "expected"), STOCK_FAULTS)
def test_without_repairs_the_stage_and_cause_are_named(make, text, expected, worker, tmp_path):
    as_usual = partial(stock.convert, compress_to_fp16=True)
    assert diagnosis(make(), text, as_usual, worker, tmp_path) == expected
    assert exported(make(), worker, tmp_path).run([text], alone=1).differences == []


def test_without_repairs_the_whole_check_fails(tmp_path):
    tokenizer = tiny.tokenizer("wordpiece")
    tokenizer.pre_tokenizer = pre.WhitespaceSplit()
    stock.convert(reference := tiny.wrapped(tokenizer), tmp_path)
    with Worker() as worker:
        verdict = check_export(worker, tmp_path, reference, stock.convert)
    assert not verdict.passed
    assert verdict.faults[0].affected_stages == ["pre_tokenizer"]


def test_a_wrong_template_is_the_post_processor(worker, tmp_path):
    register_handler("post_processor", "BertProcessing")(lambda spec, cls, sep: [Template([(-1, 0), (sep[1], 0)], [])])
    tokenizer = bytewise(post_processor=processors.BertProcessing(("sep", 5), ("cls", 6)))
    assert diagnosis(tokenizer, "xyz", convert, worker, tmp_path)[:2] == ("post_processor", Cause.PARAMETER)


def test_two_stages_that_are_wrong_only_together(worker, tmp_path):
    """`tokenizers` prepends nothing once the first character has been removed, which the export does not follow."""
    first = pre.Metaspace(prepend_scheme="first")
    tokenizer = words("a", "▁a", normalizer=norm.Replace("x", ""), pre_tokenizer=first)
    assert diagnosis(tokenizer, "xxa", convert, worker, tmp_path) == ("pre_tokenizer", Cause.FINALISATION, "xa")


def test_wrong_type_ids_show_in_pairs_only(worker, tmp_path):
    untyped = Template([(6, 0), (-1, 0), (5, 0)], [(6, 0), (-1, 0), (5, 0), (-2, 0), (5, 0)])
    register_handler("post_processor", "BertProcessing")(lambda spec, cls, sep: [untyped])
    tokenizer = bytewise(post_processor=processors.BertProcessing(("sep", 5), ("cls", 6)))
    sides = exported(wrap(tokenizer, model_input_names=["input_ids", "token_type_ids"]), worker, tmp_path)
    sides.with_pairs = True
    assert sides.run(["a", "b"], alone=2).differences == [Difference("pair", ("a", "b"))]


def test_wrong_padding_shows_in_batches_only(worker, tmp_path):
    sides = exported(wrap(bytewise(), pad_token="<s>"), worker, tmp_path)
    sides.reference.tokenizer.padding_side = "left"
    assert sides.run(["a", "bb"], alone=2).differences == [Difference("batch", ("a", "bb"))]


@pytest.mark.parametrize(
    ("make", "text", "stage"),
    [
        (lambda: bytewise(normalizer=norm.NFD()), "z\u0345\u0301\u0323\u0327\u05b0\u0334", "normalizer"),
        (lambda: assemble(models.Unigram([("?", 0.0), ("a", -1.0), ("b", -1.0), ("ab", -2 - 1e-9)], 0)), "ab", "model"),
        (lambda: words("a", pre_tokenizer=pre.Whitespace()), "a\U000323b0", "pre_tokenizer"),
        (bytewise, "a\0", "input"),
    ],
)
def test_limits_of_the_operations_are_recognised(make, text, stage, worker, tmp_path):
    assert diagnosis(make(), text, convert, worker, tmp_path)[:2] == (stage, Cause.OPERATION)


def test_a_crash_is_a_result_and_the_worker_starts_again(tmp_path):
    with Worker() as worker:
        sides = exported(bytewise(), worker, tmp_path)
        before = sides.exported.encode(["a"])
        os.kill(worker._process.pid, signal.SIGKILL)
        assert sides.exported.encode(["a"]) == {"error": CRASHED}
        assert sides.exported.encode(["a"]) == before == sides.reference.encode(["a"])


def test_shrink_finds_the_two_characters_that_matter():
    assert shrink("a" * 3000 + "x" + "b" * 3000 + "y" + "c" * 50, lambda text: "x" in text and "y" in text) == "xy"

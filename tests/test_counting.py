"""Counts must equal those of `tokenizers` on the whole texts."""

import json
import subprocess
import sys
import time
from collections import Counter
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import trimbed
from tests import tiny
from trimbed import InputError, TokenizerSpec
from trimbed.corpus import counting, engine
from trimbed.corpus.windows import windows
from trimbed.vocab.probes import PROBES

AWKWARD = [*PROBES, "a <mask> b", "<s><end>", "x<pad>  y", "  \n\n\x0c\n  def f():\n\t\treturn 1  \n", "a\u0378b"]
TEXTS = tiny.sentences(300) + AWKWARD + [f"{a} the{b}" for a, b in zip(AWKWARD, reversed(AWKWARD), strict=True)]


def reference(tokenizer, texts):
    return Counter(i for encoding in tokenizer.encode_batch(texts, add_special_tokens=False) for i in encoding.ids)


@pytest.fixture
def fast(monkeypatch):
    """Starts the fast engine however little text there is, and makes several shards of it."""
    monkeypatch.setattr(engine, "_WORTH_STARTING", 0)
    monkeypatch.setattr(engine, "_CHARACTERS_PER_LOAD", 12_000)
    monkeypatch.setattr(counting, "SHARD_CHARACTERS", 6000)


@pytest.mark.parametrize("reference_engine", [False, True])
@pytest.mark.parametrize("family", tiny.FAMILIES)
def test_counts_equal_the_reference(family, reference_engine, fast, checkpoints):
    found = trimbed.count(checkpoints(family), iter(TEXTS), reference_engine=reference_engine)
    assert found.counts == reference(tiny.tokenizer(family), TEXTS)


@pytest.mark.hub
@pytest.mark.parametrize(
    "model",
    ["FacebookAI/xlm-roberta-base", "google-bert/bert-base-multilingual-cased", "HuggingFaceTB/SmolLM2-135M-Instruct"],
)
def test_the_fast_engine_serves_real_tokenizers_and_agrees(model, fast):
    from tokenizers import Tokenizer

    spec = TokenizerSpec.load(model)
    texts = TEXTS + [f"one{token} two {token}" for token in spec.added_tokens.values()]
    random, pieces = Random(0), [*"  \n\t\r.-1a山é😀\u0301\u200d\u00a0²ा", "'s", "The"]
    texts += ["".join(random.choices(pieces, k=random.randint(1, 8))) for _ in range(5000)]
    counter = engine.CountingEngine(spec)
    counts = counter.encode(texts).counts([1] * len(texts))
    assert counter.is_fast
    assert {i: n for i, n in enumerate(counts) if n} == reference(Tokenizer.from_buffer(spec.to_json()), texts)


def test_a_fast_engine_that_differs_is_dropped(fast, monkeypatch):
    spec = TokenizerSpec.load(tiny.tokenizer("byte_level"))
    counter, real = engine.CountingEngine(spec), engine.CountingEngine._encode_fast
    counter.encode(TEXTS[:5])
    assert counter.is_fast
    monkeypatch.setattr(
        counter, "_encode_fast", lambda texts: real(counter, [t.replace("river", "bread") for t in texts])
    )
    counts = counter.encode(TEXTS[:50]).counts([1] * 50)
    assert not counter.is_fast
    assert {i: n for i, n in enumerate(counts) if n} == reference(tiny.tokenizer("byte_level"), TEXTS[:50])


@pytest.mark.parametrize("separator", [" ", "\n    ", ""])
@pytest.mark.parametrize("family", tiny.FAMILIES)
def test_a_long_text_file_counts_as_one_text(family, separator, checkpoints, tmp_path):
    text = separator.join(Random(0).choices(tiny.ENGLISH + tiny.OTHER, k=20_000))
    (tmp_path / "long.txt").write_text(text, encoding="utf-8")
    assert len(list(windows(text))) > 2
    assert trimbed.count(checkpoints(family), tmp_path / "long.txt").counts == reference(tiny.tokenizer(family), [text])


@settings(max_examples=40)
@given(
    st.lists(st.tuples(st.sampled_from(["a", "ab ", " ", "\n"]), st.integers(1, 50_000)), max_size=5),
    st.integers(900, 90_000),
)
def test_windows_are_bounded_and_rebuild_the_text_however_it_arrives(runs, chunk):
    text = "".join(piece * count for piece, count in runs)
    cut = list(windows(text[at : at + chunk] for at in range(0, len(text), chunk)))
    assert "".join(window.text[window.shared :] for window in cut) == text
    assert all(len(window.text) < 35_000 for window in cut)
    assert [window for window in windows(text) if window.text] == cut


def test_counts_files_merge_and_stand_in_for_the_corpus(checkpoints, tmp_path):
    model = checkpoints("wordpiece")
    trimbed.count(model, iter(TEXTS[:200]), tmp_path / "a.json")
    trimbed.count(model, iter(TEXTS[200:]), tmp_path / "b.json")
    merged = trimbed.count(model, output=tmp_path / "all.json", counts=[tmp_path / "a.json", tmp_path / "b.json"])
    assert merged.counts == reference(tiny.tokenizer("wordpiece"), TEXTS)
    trimbed.trim(model, tmp_path / "from_counts", counts=tmp_path / "all.json", min_count=9)
    trimbed.trim(model, tmp_path / "from_text", corpus=iter(TEXTS), min_count=9)
    assert TokenizerSpec.load(tmp_path / "from_counts").vocab == TokenizerSpec.load(tmp_path / "from_text").vocab


def test_counts_files_that_cannot_be_used(checkpoints, corpus_file, tmp_path):
    model, file = checkpoints("wordpiece"), tmp_path / "counts.json"
    trimbed.count(model, corpus_file, file)
    with pytest.raises(InputError, match="another tokenizer"):
        trimbed.count(checkpoints("unigram"), counts=file)
    with pytest.raises(InputError, match="--overwrite"):
        trimbed.count(model, corpus_file, file)
    with pytest.raises(InputError, match="not a counts file"):
        trimbed.count(model, corpus_file, corpus_file, overwrite=True)
    file.write_text(json.dumps(json.loads(file.read_text()) | {"format_version": 2}))
    with pytest.raises(InputError, match="newer trimbed"):
        trimbed.count(model, counts=file)


def test_a_cluster_gives_the_same_counts_when_a_worker_is_killed(checkpoints, tmp_path, monkeypatch):
    from distributed import Client

    monkeypatch.setattr(counting, "SHARD_CHARACTERS", 1000)
    contact = ["--scheduler-file", tmp_path / "scheduler.json", "--host", "127.0.0.1", "--no-dashboard"]
    contact += ["--dashboard-address", "127.0.0.1:0"]
    commands = [["scheduler", "--port", "0"], *[["worker", "--no-nanny", "--nthreads", "1"]] * 2]
    processes = [
        subprocess.Popen([sys.executable, "-m", "dask", *command, *contact], cwd=tmp_path) for command in commands
    ]

    def texts_with_a_kill():
        yield from TEXTS[:250]
        processes[1].kill()
        time.sleep(0.1)
        yield from TEXTS[250:]

    try:
        with Client(scheduler_file=str(tmp_path / "scheduler.json"), timeout=90) as client:
            client.wait_for_workers(2, timeout=90)
            found = trimbed.count(checkpoints("unigram"), texts_with_a_kill(), scheduler=client.scheduler.address)
            assert len(client.nthreads()) == 1
    finally:
        for process in processes:
            process.kill()
            process.wait()
    assert found.counts == reference(tiny.tokenizer("unigram"), TEXTS)

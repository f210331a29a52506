"""Each mistake exits 2 with one short line that names the cause, and leaves nothing behind."""

import errno
import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import httpx2
import huggingface_hub
import pytest

import trimbed
from tests.judging import files_of
from trimbed import errors
from trimbed.formats.huggingface.weights import writer
from trimbed.publishing import destination as publish

KEEP = "--keep-preset digits"


@pytest.fixture
def workplace(checkpoints, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("model", "cut", "malformed", "wrong_type", "bad_step", "onnx", "gguf", "escape", "modules"):
        shutil.copytree(checkpoints("wordpiece"), name)
    os.truncate("cut/model.safetensors", 9000)
    os.truncate("malformed/tokenizer.json", 500)
    for name in ("onnx", "gguf"):
        Path(name, "model.safetensors").rename(f"{name}/model.{name}")
    Path("escape/model.safetensors").unlink()
    Path("theirs").mkdir()
    files = {
        "wrong_type/tokenizer.json": '{"model": {"type": "BPE", "vocab": {"a": "one"}}}',
        "bad_step/tokenizer.json": '{"model": {"vocab": {"a": 0}}, "normalizer": {"type": "Sequence"}}',
        "escape/model.safetensors.index.json": json.dumps({"weight_map": {"x": "../model/model.safetensors"}}),
        "modules/modules.json": '[{"path": "../model"}]',
        "theirs/thesis.txt": "years of work",
        "empty.txt": " \n\n",
        "typo.yaml": "selection: {keep_preset: [emoji]}",
        "misplaced.yaml": "vocab_size: 500",
        "twice.yaml": "selection: {top_k: 1}\nselection: {top_k: 2}",
        "norway.yaml": "corpus: {languages: [no]}",
    }
    for name, text in files.items():
        Path(name).write_text(text)
    return tmp_path


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("model -o out --keep-preset script:Latim", "Did you mean 'Latin'?"),
        ("model -o out --keep-preset emojis", "Did you mean 'emoji'?"),
        ("model -o out --keep-preset script", "needs a value"),
        ("model -o out -c typo.yaml", "Did you mean 'keep_presets'?"),
        ("model -o out -c misplaced.yaml", "belongs under selection"),
        ("model -o out -c twice.yaml", "line 2: 'selection' is given twice"),
        ("model -o out -c norway.yaml", "in quotes"),
        ("model -o out --corpus empty.txt", "is empty"),
        ("model -o out --corpus missing.txt", "does not exist"),
        ("model -o out --counts empty.txt", "not a counts file"),
        ("model -o out --language xx", "No word list"),
        ("model -o out --vocab-size 500", "Nothing says what to keep"),
        ("model -o out --keep-token notatoken", "--keep-text"),
        ("model -o out --keep-pattern (", "not a regular expression"),
        ("model -o out --corpus empty.txt --coverage 99", "coverage"),
        (f"model -o out {KEEP} --max-vocab-size 10", "Raise it to at least"),
        (f"model -o out {KEEP} --vocab-size 99999", "tokens there are"),
        (f"model {KEEP}", "No output folder"),
        (f"cut -o new/out {KEEP}", "cut off"),
        (f"malformed -o out {KEEP}", "malformed"),
        (f"wrong_type -o out {KEEP}", "$.model.vocab"),
        (f"bad_step -o out {KEEP}", "malformed"),
        (f"onnx -o out {KEEP}", "is no ONNX model"),
        (f"gguf -o out {KEEP}", "cut off or damaged"),
        (f"escape -o out {KEEP}", "leads outside"),
        (f"modules -o out {KEEP}", "leads outside"),
        (f"./missing -o out {KEEP}", "does not exist"),
        (f"theirs -o out {KEEP}", "has no tokenizer.json"),
        (f"model -o model --overwrite {KEEP}", "overlaps the source"),
        (f"model -o model/out {KEEP}", "overlaps the source"),
        (f"model -o . --overwrite {KEEP}", "overlaps the source"),
        (f"model -o theirs --overwrite {KEEP}", "did not write it"),
        (f"model -o empty.txt/out {KEEP}", "not a writable folder"),
    ],
)
def test_trim_refuses(cli, workplace, arguments, cause):
    before = sorted(workplace.rglob("*")), files_of(workplace)
    status, out, err = cli("trim", "-q", *arguments.split())
    assert (status, out) == (2, "")
    assert cause in err and err.count("\n") == 1 and len(err) < 400
    assert (sorted(workplace.rglob("*")), files_of(workplace)) == before


@pytest.mark.parametrize(
    ("kind", "cause"), [("GatedRepoError", "is gated"), ("RepositoryNotFoundError", "Check the name")]
)
def test_a_model_that_the_hub_withholds(cli, monkeypatch, tmp_path, kind, cause):
    def refuse(*arguments, **options):
        response = httpx2.Response(401, request=httpx2.Request("GET", "http://localhost"))
        raise getattr(huggingface_hub.errors, kind)("401 Client Error", response=response)

    monkeypatch.setattr(huggingface_hub, "resolve_revision", refuse)
    status, _, err = cli("trim", "owner/model", "-o", tmp_path / "out", *KEEP.split())
    assert status == 2 and cause in err and not any(tmp_path.iterdir())


def test_a_missing_extra_is_named(cli, checkpoints, monkeypatch):
    monkeypatch.setattr(errors, "find_spec", lambda module: None)
    status, _, err = cli("verify", checkpoints("unigram"), checkpoints("unigram"))
    assert status == 2 and "'.[torch]'" in err


@pytest.mark.parametrize("atomic_swap", [True, False])
def test_overwrite_replaces_a_result_but_never_a_file_of_the_users(checkpoints, tmp_path, monkeypatch, atomic_swap):
    if not atomic_swap:
        monkeypatch.setattr(publish, "_exchange", lambda first, second: False)
    out = tmp_path / "out"
    trimbed.trim(checkpoints("wordpiece"), out, keep_presets="digits")
    with pytest.raises(trimbed.InputError, match="--overwrite"):
        trimbed.trim(checkpoints("unigram"), out, keep_presets="digits")
    trimbed.trim(checkpoints("unigram"), out, keep_presets="digits", overwrite=True)
    assert trimbed.TokenizerSpec.load(out).model_type == "Unigram" and list(tmp_path.iterdir()) == [out]
    (out / "notes.txt").write_text("mine")
    with pytest.raises(trimbed.InputError, match="holds notes"):
        trimbed.trim(checkpoints("unigram"), out, keep_presets="digits", overwrite=True)


def test_a_full_disk_leaves_the_old_result(cli, checkpoints, tmp_path, monkeypatch):
    trimbed.trim(checkpoints("unigram"), tmp_path / "out", keep_presets="digits")
    before = files_of(tmp_path)

    def fill_up(path, *arguments):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(writer, "fill_weights", fill_up)
    status, _, err = cli("trim", checkpoints("wordpiece"), "-o", tmp_path / "out", "--overwrite", *KEEP.split())
    assert status == 2 and "No space left" in err and files_of(tmp_path) == before


@pytest.mark.parametrize(
    ("module", "function", "family"),
    [
        ("formats.huggingface.weights.writer", "fill_weights", "Unigram"),
        ("publishing.destination", "_exchange", "Unigram"),
        ("publishing.destination", "shutil.rmtree", "WordPiece"),
    ],
)
def test_a_kill_leaves_the_old_result_or_the_new(checkpoints, tmp_path, module, function, family):
    sources = {"Unigram": checkpoints("unigram"), "WordPiece": checkpoints("wordpiece")}
    out = tmp_path / "place/out"
    trimbed.trim(sources["Unigram"], out, keep_presets="digits")
    trimbed.trim(sources[family], tmp_path / "expected", keep_presets="digits")
    script = f"""import os, trimbed, trimbed.{module} as target
target.{function} = lambda *arguments, **options: os.kill(os.getpid(), {signal.SIGKILL})
trimbed.trim({str(sources["WordPiece"])!r}, {str(out)!r}, keep_presets="digits", overwrite=True)"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == -signal.SIGKILL
    assert files_of(out) == files_of(tmp_path / "expected")
    trimbed.trim(sources["Unigram"], out, keep_presets="digits", overwrite=True)
    assert list(out.parent.iterdir()) == [out]  # the next run clears what the killed one left

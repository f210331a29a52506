"""transformers is asked in another process, which gives the answers that it gives here."""

import json
import shutil
import subprocess
import sys

import pytest

from trimbed.child import Child
from trimbed.errors import InputError
from trimbed.source import Source
from trimbed.vocab import auto_facts as module
from trimbed.vocab.auto_facts import auto_facts, loading_ahead


def extend_in_a_process(source, out):
    command = [sys.executable, "-X", "importtime", "-m", "trimbed", "extend", source, "--add-token", "gardenwater"]
    run = subprocess.run([*command, "-o", out, "--json"], capture_output=True, text=True, check=False)
    return run, {line.rpartition("|")[2].strip() for line in run.stderr.splitlines()}


def test_extend_checks_under_transformers_without_importing_it(checkpoints, tmp_path):
    run, imported = extend_in_a_process(checkpoints("byte_level"), tmp_path / "out")
    assert {check["name"]: check["passed"] for check in json.loads(run.stdout)["checks"]}["transformers"]
    assert "numpy" in imported and not imported & {"torch", "transformers"}


@pytest.fixture
def ahead(monkeypatch):
    """Starts a child, as in a program that has not imported transformers."""

    def start(source):
        with monkeypatch.context() as patch:
            patch.delitem(sys.modules, "transformers", raising=False)
            context = loading_ahead(source, False, ".")
            context.__enter__()
        started.append(context)
        assert isinstance(module._ahead.get(), Child)
        return module._ahead.get()

    started = []
    yield start
    for context in started:
        context.__exit__(None, None, None)


def test_the_child_tells_sources_apart_and_agrees_with_this_process(checkpoints, ahead, monkeypatch):
    sources = [Source.open(checkpoints(family)) for family in ("wordpiece", "unigram")]
    here = [auto_facts(source, False, ".", ["the garden"]) for source in sources]
    ahead(sources[0])
    monkeypatch.setattr(module, "load_auto_tokenizer", None)
    assert [auto_facts(source, False, ".", ["the garden"]) for source in sources] == here
    assert here[0].ids != here[1].ids


def test_a_failure_or_a_killed_child_is_left_to_this_process(checkpoints, ahead, tmp_path):
    source = Source.open(checkpoints("wordpiece"))
    broken = shutil.copytree(source.location, tmp_path / "broken")
    (broken / "tokenizer_config.json").write_text("[")
    here = auto_facts(source, False, ".")
    child = ahead(source)
    with pytest.raises(InputError, match="transformers cannot load"):
        auto_facts(Source.open(broken), False, ".")
    child.kill()
    assert auto_facts(source, False, ".") == here


def test_a_vocabulary_is_read_from_a_class_that_takes_no_plain_text(checkpoints, tmp_path):
    """LayoutLMv2's wants words with their boxes."""
    source = shutil.copytree(checkpoints("wordpiece"), tmp_path / "source")
    settings = json.loads((source / "tokenizer_config.json").read_text())
    (source / "tokenizer_config.json").write_text(json.dumps(settings | {"tokenizer_class": "LayoutLMv2Tokenizer"}))
    (source / "config.json").unlink()
    facts = auto_facts(Source.open(source), False, ".")
    stored = json.loads((source / "tokenizer.json").read_bytes())["model"]["vocab"]
    assert facts.class_name == "LayoutLMv2Tokenizer" and facts.vocab.items() >= stored.items()

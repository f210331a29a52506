"""Runs what the README, the manual, the examples and the ready recipes tell people to run."""

import re
import runpy
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from random import Random

import pytest
from tokenizers import Tokenizer

from tests import tiny
from trimbed import backends
from trimbed.presets import lookup
from trimbed.recipe import ready_recipes, resolve_recipe

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, *languages):
    found = re.findall(r"^```(\w+)\n(.*?)^```", page.read_text(encoding="utf-8"), re.S | re.M)
    return [(language, code) for language, code in found if language in languages]


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    """A working folder with a made-up corpus, and registries that the test may change."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(lookup.presets, "entries", dict(lookup.presets.entries))
    monkeypatch.setattr(backends.backends, "entries", dict(backends.backends.entries))
    random = Random(0)
    syllables = [
        "ver",
        "ge",
        "be",
        "lijk",
        "heid",
        "ing",
        "en",
        "aar",
        "schap",
        "zoek",
        "werk",
        "huis",
        "tuin",
        "water",
        "land",
        "ont",
        "sch",
        "ij",
        "oe",
        "ui",
    ]
    words = [
        "de",
        "het",
        "een",
        "van",
        *("".join(random.choices(syllables, k=random.randint(2, 3))) for _ in range(4000)),
    ]
    tiny.write_jsonl(tmp_path / "corpus.jsonl", tiny.sentences(2000, words))
    yield tmp_path
    shutil.rmtree(tmp_path, ignore_errors=True)


@pytest.mark.hub
@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "bash", "python")], ids=lambda page: page.name)
def test_a_pages_commands_and_snippets(page, cli, scratch):
    names = {}
    for language, code in blocks(page, "bash", "python"):
        if language == "python":
            exec(compile(code, page.name, "exec"), names)
        for line in code.replace("\\\n", " ").splitlines() if language == "bash" else ():
            if arguments := shlex.split(line, comments=True):
                status, _, err = cli(*arguments[1:])
                assert (arguments[0], status) == ("trimbed", 0), err


@pytest.mark.hub
def test_the_readmes_main_command_gives_the_output_shown(scratch):
    command, output = blocks(ROOT / "README.md", "sh")[0][1], blocks(ROOT / "README.md", "text")[0][1]
    arguments = shlex.split(command.partition(".venv/bin/trimbed")[2])
    printed = subprocess.check_output([sys.executable, "-m", "trimbed", *arguments], text=True)
    assert [line for line in output.splitlines() if line not in [*printed.splitlines(), "..."]] == []


def tokens_of(folder, text):
    tokenizer = Tokenizer.from_file(f"{folder}/tokenizer.json")
    tokenizer.no_padding()
    return tokenizer.encode(text, add_special_tokens=False).tokens


def example_01(names):
    found = names["found"]  # mBERT's published sizes
    assert (found.size.tokens, found.vocabulary_parameters) == (119_547, 119_547 * 769)


def example_02(names):
    text = "Καλημέρα από το Amsterdam 🎉"
    original = Tokenizer.from_pretrained(names["result"].source).encode(text, add_special_tokens=False).tokens
    assert tokens_of("out/greek", text) == original and len(tokens_of("out/greek", "understanding")) > 5


def example_03(names):
    original = Tokenizer.from_pretrained(names["MODEL"])
    assert Tokenizer.from_file("out/reviews/tokenizer.json").get_vocab_size() == names["size"] < 60_000
    for review in names["reviews"]:
        assert tokens_of("out/reviews", review) == original.encode(review, add_special_tokens=False).tokens


def example_04(names):
    assert tokens_of("out/custom", " 1999 arthritis") == ["Ġ1999", "Ġarthritis"]
    assert len(tokens_of("out/custom", " elephant")) > 1


def example_05(names):
    assert tokens_of("out/stems", "walking walked") == ["walking", "walk", "##ed"]


def example_06(names):
    assert len(tokens_of("extended", "<|note|> Sjögren atrial fibrillation")) == 3
    notes = " ".join(names["notes"])
    assert len(tokens_of("extended", notes)) < 0.8 * len(Tokenizer.from_pretrained(names["MODEL"]).encode(notes))


def example_07(names):
    assert tokens_of("dutch", "de kinderen spelen") == ["de", "kinderen", "spelen"] and min(names["cosines"]) > 0.5


def example_08(names):
    assert min((names["embeddings"] * names["original"]).sum(axis=1)) > 0.99


def example_09(names):
    ours, gpt2 = names["scorecard"].tokenizers[:2]
    assert len(names["scorecard"].tokenizers) == 4 and ours.by_source[2].tokens < gpt2.by_source[2].tokens / 3
    assert all(tokens_of("moved", text) == tokens_of("ours", text) for text in names["sentences"])
    assert names["cosines"].mean() > 0.75


@pytest.mark.hub
@pytest.mark.parametrize("script", sorted((ROOT / "examples").glob("*.py")), ids=lambda path: path.name)
def test_an_example_does_what_it_says(script, scratch, monkeypatch):
    monkeypatch.setattr(sys, "argv", [str(script)])
    judge = globals()[f"example_{script.name[:2]}"]
    judge(runpy.run_path(str(script), run_name="__main__"))


@pytest.mark.hub
@pytest.mark.parametrize("name", ready_recipes())
def test_a_ready_recipe_works_by_name(name, cli, scratch):
    arguments = ["extend", "--corpus", "corpus.jsonl", "--new-tokens", 200] if "extension" in name else ["trim"]
    status, _, err = cli(*arguments, "-c", name, "-o", "out")
    assert status == 0 and (scratch / "out/model.safetensors").exists(), err


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_recipes_are_sound(page, tmp_path):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#([^)]+)\)", page.read_text(encoding="utf-8")):
        headings = re.findall(r"^#+ (.*)", (page.parent / (target or page.name)).read_text(encoding="utf-8"), re.M)
        assert anchor in [re.sub(r"[^\w-]", "", heading.lower().replace(" ", "-")) for heading in headings], target
    for _, recipe in blocks(page, "yaml"):
        (tmp_path / "recipe.yaml").write_text(recipe, encoding="utf-8")
        resolve_recipe(tmp_path / "recipe.yaml", {})

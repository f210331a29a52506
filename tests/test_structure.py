"""Imports point one way, and heavy libraries load only where they are needed."""

import ast
import re
import subprocess
import sys
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

import trimbed

PACKAGE = Path(trimbed.__file__).parent
# A part of the package imports only from those before it.
LAYERS = """
    errors progress child threads hub source registry plugins options recipe results vocab trainers backends presets
    corpus request edits formats running calibration evaluation checks openvino llama_cpp report publishing
    pipeline api cli __main__
""".split()  # noqa: SIM905


def module_name(path):
    return ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__")


MODULES = {module_name(path): path for path in PACKAGE.rglob("*.py")}


def imports(path):
    """Wherever they stand: inside a function, or for type checking alone."""
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            names = (f"{node.module}.{alias.name}" for alias in node.names)
            yield from (name if name in MODULES else node.module for name in names)


def layer_of(path):
    return path.relative_to(PACKAGE).parts[0].removesuffix(".py")


# The top-level package only names the commands, and loads each on first use.
GRAPH = {name: MODULES.keys() & set(imports(path)) - {"trimbed"} for name, path in MODULES.items() if name != "trimbed"}


def test_imports_point_one_way():
    def height(module):
        return LAYERS.index(module.split(".")[1])

    assert [(name, other) for name in GRAPH for other in sorted(GRAPH[name]) if height(other) > height(name)] == []


def test_no_modules_import_each_other_in_a_circle():
    assert len(list(TopologicalSorter(GRAPH).static_order())) == len(GRAPH)  # it raises on a circle


def test_edits_know_no_format():
    edits = [path for path in MODULES.values() if layer_of(path) == "edits"]
    assert [path.name for path in edits if re.search("safetensors|Checkpoint|config\\.json", path.read_text())] == []


def test_tests_mirror_the_package():
    folders = {path.name for path in Path(__file__).parent.iterdir() if any(path.glob("test_*.py"))}
    assert folders - {"tools"} <= set(LAYERS)


def test_only_vocab_and_the_trainers_call_tokenizers():
    callers = {
        layer_of(path) for path in PACKAGE.rglob("*.py") if any(n.split(".")[0] == "tokenizers" for n in imports(path))
    }
    assert callers == {"vocab", "trainers"}


@pytest.mark.parametrize("command", ["--help", "trim"])
def test_heavy_libraries_stay_unimported(command, checkpoints, corpus_file, tmp_path):
    arguments, unwanted = [command], {"torch", "transformers", "skeletoken", "datasets", "pyarrow", "openvino", "dask"}
    if command == "trim":
        arguments += [checkpoints("unigram"), "--corpus", corpus_file, "-o", tmp_path / "out"]
    else:
        unwanted |= {"numpy", "tokenizers", "rich", "huggingface_hub"}
    run = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "trimbed", *arguments], capture_output=True, text=True, check=True
    )
    imported = {line.rpartition("|")[2].strip() for line in run.stderr.splitlines()}
    assert "typer" in imported and not imported & unwanted

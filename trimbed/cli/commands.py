"""The commands. A docstring is the command's `--help`, and its flags come from `trimbed.options`.

Each imports its work only when it runs, which keeps `--help` quick.
"""

from typing import TYPE_CHECKING

import typer

import trimbed
from trimbed.cli.invocation import Command, Invocation
from trimbed.errors import CheckFailed, InputError

if TYPE_CHECKING:
    from trimbed.results.base import Result

_MAY_NEED_TORCH = ("with_model", "weight_format", "separate_pooling", "llama_cpp", "trust_remote_code")  # of an export


def inspect(invocation: Invocation) -> "Result":
    """Say whether a model is worth trimming, without downloading its weights."""
    result: Result = trimbed.inspect(**invocation.keywords(needs_model=True))
    return result


def presets(invocation: Invocation) -> "Result":
    """List the presets for --keep-preset, and the ready recipes for --config."""
    from trimbed.api.presets import list_presets

    return list_presets()


def tokenize(invocation: Invocation) -> "Result":
    """Show a text at each stage of a tokenizer."""
    parsed = invocation.parsed
    if invocation.model_by_flag and parsed["text"] is None:  # the one argument is then the text
        parsed["text"] = parsed.pop("model")
    keywords = invocation.keywords(needs_model=True)
    if "text" not in keywords:
        raise InputError("No text. Give it after the model, in quotes.")
    return trimbed.tokenize(**keywords)


def count(invocation: Invocation) -> "Result":
    """Count a corpus once, to reuse with `trim --counts`.

    Files given with --counts are merged into the output.
    """
    return trimbed.count(**invocation.keywords())


def trim(invocation: Invocation) -> "Result":
    """Keep part of a vocabulary, with the weights to match.

    The --keep options say what must stay; --language, --corpus and --counts rank the rest.
    """
    return trimbed.trim(**invocation.keywords())


def extend(invocation: Invocation) -> "Result":
    """Add tokens to a vocabulary, and rows for them to the weights.

    The --add options come on top of --new-tokens.
    """
    return trimbed.extend(**invocation.keywords())


def retrain(invocation: Invocation) -> "Result":
    """Learn a new vocabulary on a model's own pipeline, or move onto another tokenizer. The weights follow."""
    return trimbed.retrain(**invocation.keywords())


def train(invocation: Invocation) -> "Result":
    """Train a tokenizer from nothing."""
    return trimbed.train(**invocation.keywords())


def verify(invocation: Invocation) -> "Result":
    """Run two models and compare them."""
    verdict = trimbed.verify(**invocation.keywords())
    if not verdict.passed:
        invocation.show(verdict)
        raise typer.Exit(CheckFailed.exit_code)
    return verdict


def compare(invocation: Invocation) -> "Result":
    """Score tokenizers on each source of a corpus, and show how two differ."""
    keywords = invocation.keywords()
    models = [keywords.pop("a"), keywords.pop("b", None), *keywords.pop("more", ())]
    result: Result = trimbed.compare(*models, **keywords)
    return result


def export(invocation: Invocation) -> "Result":
    """Convert to OpenVINO or GGUF, and check against Hugging Face.

    The saved files are compared on built-in text and on all of --corpus. A difference fails the run.
    """
    from trimbed.openvino.failures import ExportFailed, ExportRefused
    from trimbed.results.export import ExportResult
    from trimbed.vocab.auto import import_without_torch

    keywords = invocation.keywords(needs_model=True)
    if Invocation.owns_the_process and not any(map(keywords.get, _MAY_NEED_TORCH)):
        import_without_torch()
    try:
        return trimbed.export(**keywords)
    except ExportFailed as failure:
        invocation.show(failure.result)
        raise
    except ExportRefused as refusal:
        if invocation.as_json:
            invocation.show(ExportResult(source=keywords["model"], differences=[refusal.diagnosis]))
        raise


# In the order of `trimbed --help`.
COMMANDS: list[Command] = [inspect, presets, tokenize, count, trim, extend, retrain, train, verify, compare, export]

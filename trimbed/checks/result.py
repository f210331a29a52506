"""All the checks that stand between a written result and its publication."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

from trimbed.checks import gguf, huggingface, require_passed  # noqa: F401 (importing a format's checks registers them)
from trimbed.checks.graphs import check_graphs, require_runnable_graphs
from trimbed.checks.staged import check_staged
from trimbed.edits.edit import Promise, VocabEdit
from trimbed.errors import InputError
from trimbed.formats import StoredModel
from trimbed.formats.huggingface.folder import HuggingFaceFolder
from trimbed.progress import say
from trimbed.request import Request
from trimbed.results.edit import EditResult
from trimbed.results.verify import VerifyResult
from trimbed.running.planning import checkpoint_to_run, will_run_models
from trimbed.vocab.auto_facts import loading_ahead

_EXACT_TEXTS_TO_RUN = 8
_SAMPLE_TEXTS_TO_RUN = 40


def require_checkable(stored: StoredModel, request: Request) -> None:
    """Refuse now what `check_result` would refuse at the end."""
    if request.recipe.verify_model or not request.dry_run:
        will_run_models(stored, request.recipe.verify_model)
        if request.recipe.verify_model is not False:
            require_runnable_graphs(stored)


def getting_ready(stored: StoredModel, command: str, request: Request) -> AbstractContextManager[None]:
    """For the block in which an edit is made and checked. Starts what `check_result` would wait for."""
    asks_transformers = command in ("extend", "retrain") and isinstance(stored, HuggingFaceFolder)
    if request.dry_run or not asks_transformers:
        return nullcontext()
    return loading_ahead(stored.source, request.trust_remote_code, next(iter(stored.tokenizers)))


def check_result(
    stored: StoredModel,
    edit: VocabEdit,
    folder: Path,
    request: Request,
    result: EditResult,
    finish_writing: Callable[[], None],
) -> None:
    """Adds the checks to `result`, with any behaviour that they measure. Raises `CheckFailed` unless all pass."""
    say("Checking")
    checks = check_staged(stored, edit, folder, finish_writing)
    finish_writing()  # a failure to write is no verdict on the result
    result.checks = require_passed(checks)
    may_run = request.recipe.verify_model is not False
    result.checks += require_passed(check_graphs(stored, edit.rows, folder, run=may_run))
    if will_run_models(stored, request.recipe.verify_model):
        say("Running both models")
        verdict = _run_models(stored, edit, folder)
        result.checks += require_passed(verdict.checks)
        result.behaviour = result.behaviour or verdict.behaviour


def _run_models(stored: StoredModel, edit: VocabEdit, folder: Path) -> VerifyResult:
    from trimbed.checks.models import compare_models

    original, result = checkpoint_to_run(stored), checkpoint_to_run(stored.read_back(folder))
    measured = list(edit.sample_texts[:_SAMPLE_TEXTS_TO_RUN])
    only_checked = list(edit.exact_texts[:_EXACT_TEXTS_TO_RUN])
    if Promise.EXACT in edit.promises:  # a trim was chosen on the corpus, so a figure from there would flatter it
        measured, only_checked = [], only_checked + measured
    try:
        return compare_models(original, result, measured, also_check=only_checked)
    except InputError as error:
        raise InputError(f"{error} --no-verify-model relies on the static checks alone.") from None

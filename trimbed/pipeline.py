"""Takes any edit of any format through the stages: open, count, edit, fit, write, check, publish."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path

from trimbed import calibration
from trimbed.checks.result import check_result, getting_ready, require_checkable
from trimbed.corpus.sources import TextSource
from trimbed.edits.edit import Editor, VocabEdit
from trimbed.edits.initialisers import initial_rows
from trimbed.evaluation.changes import list_side_files, summarise
from trimbed.evaluation.surroundings import StoredSurroundings
from trimbed.formats import OpenOptions, StoredModel, open_stored
from trimbed.formats.huggingface.new_tokenizer import NewTokenizer
from trimbed.progress import folder_progress, say
from trimbed.publishing.destination import Destination
from trimbed.publishing.records import write_records
from trimbed.recipe import require_honoured
from trimbed.request import Request
from trimbed.results.edit import EditResult
from trimbed.source import Source
from trimbed.threads import quick_turns


def run(kind: type[Editor], request: Request) -> EditResult:
    recipe = request.recipe
    require_honoured(recipe, kind.command)
    editor = kind(request)

    # Open. All that can be refused is refused here, before the long work.
    stored, sources = _open(editor)
    given = [Source.open(recipe.training.tokenizer, tokenizer_only=True)] if recipe.training.tokenizer else []
    destination = None if request.dry_run else Destination(recipe.output_dir, recipe.overwrite, [stored.source, *given])
    stored.require_suitable(kind.command, recipe)
    stored.require_editable()
    require_checkable(stored, request)
    if recipe.openvino:
        from trimbed.openvino import preflight  # its handlers take long to import

        preflight(stored.description.spec)
    editor.surroundings = StoredSurroundings(stored)
    editor.prepare(stored.description)
    calibration.require_possible(stored, recipe.embeddings)

    with getting_ready(stored, kind.command, request):
        return _edit_and_publish(editor, stored, sources, destination)


def _edit_and_publish(
    editor: Editor, stored: StoredModel, sources: list[TextSource], destination: Destination | None
) -> EditResult:
    request, recipe = editor.request, editor.recipe

    # Count and edit.
    editor.count(sources)
    edit = editor.edit()
    stored.require_storable(edit)
    result = summarise(editor, stored, sources, edit)
    if destination is None:
        return result

    edit = _fit(editor, stored, edit, result)

    # Write, check and publish. The staged folder becomes the destination only if the block ends without an error.
    with destination.staging() as staged:
        with _writing(stored, edit, staged, destination.name, result.after.bytes or 0) as finish_writing:
            list_side_files(stored, result)
            check_result(stored, edit, staged, request, result, finish_writing)
        if recipe.openvino:
            from trimbed.openvino.exporting import export_into

            result.checks += export_into(staged, stored, edit)
            result.left_out = {file: why for file, why in result.left_out.items() if not (staged / file).is_file()}
        write_records(staged, stored, edit, recipe, result)
    result.output_dir = destination.name
    return result


def _open(editor: Editor) -> tuple[StoredModel, list[TextSource]]:
    request, recipe = editor.request, editor.recipe
    if editor.blank:
        return NewTokenizer(editor.blank), request.sources(None)
    source = request.open_model()
    sources = request.sources(source)
    corpus_files = [file for each in sources for file in each.files]
    options = OpenOptions(
        with_weights=recipe.trim_model,
        trust_remote_code=request.trust_remote_code,
        converted_from=recipe.converted_from,
        include=tuple(recipe.include),
        private_files=(*corpus_files, *map(Path, recipe.corpus.counts)),
    )
    return open_stored(source, options), sources


def _fit(editor: Editor, stored: StoredModel, edit: VocabEdit, result: EditResult) -> VocabEdit:
    """Gives the edit its new rows: estimated from the old ones, and then trained if that was asked for."""
    options = editor.recipe.embeddings
    edit = replace(edit, new_rows=editor.own_rows(edit, result))
    edit = replace(edit, new_rows=initial_rows(stored.description, edit, options.init, editor.sample.texts()))
    if not (options.calibrate and edit.new_rows):
        return edit
    outcome = calibration.calibrate(stored, edit, editor.sample, options)
    result.figures |= outcome.figures
    result.notes += outcome.notes
    return replace(edit, new_rows=edit.new_rows | outcome.trained_rows)


@contextmanager
def _writing(stored: StoredModel, edit: VocabEdit, folder: Path, name: str, size: int) -> Iterator[Callable[[], None]]:
    """`StoredModel.writing`, with its progress."""
    say("Writing")
    with quick_turns(), ExitStack() as progress:
        progress.enter_context(folder_progress("Writing", folder, size))
        with stored.writing(edit, folder, name) as wait:

            def finish() -> None:
                with progress:
                    wait()

            yield finish

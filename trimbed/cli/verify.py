from typing import Annotated

import typer
from typer import Argument, Option

import trimbed
from trimbed.cli import shared
from trimbed.errors import CheckFailed


def verify(
    context: typer.Context,
    original: Annotated[str, Argument(metavar="ORIGINAL", help="The model as it was.")],
    result: Annotated[str, Argument(metavar="RESULT", help="An edit of it, by trimbed or another tool.")],
    corpus: shared.Corpus = None,
    max_texts: Annotated[int, Option(metavar="N", help="How many of the corpus's texts to run.")] = 100,
    text_column: shared.TextColumn = None,
    encoding: shared.Encoding = None,
    format: shared.Format = None,
    split: shared.Split = None,
    dataset_config: shared.DatasetConfig = None,
    dataset_revision: shared.DatasetRevision = None,
    revision: shared.Revision = None,
    trust_remote_code: shared.Trust = False,
    as_json: shared.Json = False,
    quiet: shared.Quiet = False,
) -> None:
    """Run two models and compare them."""
    with shared.running(quiet=quiet):
        verdict = trimbed.verify(
            original,
            result,
            corpus=shared.corpus_sources(corpus),
            max_texts=max_texts,
            revision=revision,
            trust_remote_code=trust_remote_code,
            **shared.corpus_options(context),
        )
    shared.print_result(verdict, as_json)
    if not verdict.passed:
        raise typer.Exit(CheckFailed.exit_code)

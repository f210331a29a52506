from typing import Annotated

import typer
from typer import Argument, Option

import trimbed
from trimbed.cli import shared


def compare(
    context: typer.Context,
    a: Annotated[str, Argument(metavar="A", help="A Hub id, a model folder or a tokenizer.json.")],
    b: Annotated[str, Argument(metavar="B", help="Another.")],
    corpus: shared.Corpus = None,
    html: Annotated[str | None, Option("--html", "-o", metavar="FILE", help="Also write the report as a page.")] = None,
    text_column: shared.TextColumn = None,
    encoding: shared.Encoding = None,
    format: shared.Format = None,
    split: shared.Split = None,
    dataset_config: shared.DatasetConfig = None,
    dataset_revision: shared.DatasetRevision = None,
    max_samples: shared.MaxSamples = None,
    trust_remote_code: shared.Trust = False,
    as_json: shared.Json = False,
    quiet: shared.Quiet = False,
) -> None:
    """Show how two tokenizers differ, and what a corpus costs in each."""
    with shared.running(quiet=quiet):
        sources, options = shared.corpus_sources(corpus), shared.corpus_options(context)
        result = trimbed.compare(a, b, corpus=sources, html=html, trust_remote_code=trust_remote_code, **options)
    shared.print_result(result, as_json)

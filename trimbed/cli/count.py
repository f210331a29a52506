from typing import Annotated

import typer
from typer import Option

import trimbed
from trimbed.cli import shared


def count(
    context: typer.Context,
    output: Annotated[str, Option("--output", "-o", metavar="FILE", help="Where the counts go.")],
    model: shared.Model = None,
    model_option: shared.ModelOption = None,
    config: shared.Config = None,
    corpus: shared.Corpus = None,
    counts: shared.Counts = None,
    overwrite: shared.Overwrite = None,
    weights: shared.Weights = None,
    balance: shared.Balance = None,
    text_column: shared.TextColumn = None,
    encoding: shared.Encoding = None,
    format: shared.Format = None,
    split: shared.Split = None,
    dataset_config: shared.DatasetConfig = None,
    dataset_revision: shared.DatasetRevision = None,
    max_samples: shared.MaxSamples = None,
    scheduler: shared.Scheduler = None,
    reference_engine: shared.ReferenceEngine = None,
    revision: shared.Revision = None,
    trust_remote_code: shared.Trust = False,
    plugin: shared.Plugins = None,
    as_json: shared.Json = False,
    quiet: shared.Quiet = False,
) -> None:
    """Count a corpus once, to reuse with `trim --counts`.

    Files given with --counts are merged into the output.
    """
    with shared.running(plugin, quiet):
        result = trimbed.count(
            shared.one_model(model, model_option),
            shared.corpus_sources(corpus),
            output,
            config=config,
            revision=revision,
            counts=counts,
            balance=balance,
            scheduler=scheduler,
            reference_engine=reference_engine,
            overwrite=overwrite,
            trust_remote_code=trust_remote_code,
            **shared.corpus_options(context),
        )
    shared.print_result(result, as_json)

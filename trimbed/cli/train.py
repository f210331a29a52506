from typing import Annotated, Any, cast

import typer
from typer import Option

import trimbed
from trimbed.cli import growth_options as growth
from trimbed.cli import shared

Switch = bool | None


def train(
    context: typer.Context,
    output_dir: shared.OutputDir = None,
    config: shared.Config = None,
    corpus: shared.Corpus = None,
    family: Annotated[str | None, Option(metavar="NAME", help="bpe, wordpiece, unigram or wordlevel.")] = None,
    vocab_size: growth.VocabSize = None,
    lowercase: Annotated[Switch, Option("--lowercase/--no-lowercase", help="Fold case (default: keep it).")] = None,
    normalization: Annotated[str | None, Option(metavar="FORM", help="none, nfc, nfkc, nfd or nfkd.")] = None,
    split_digits: Annotated[Switch, Option("--split-digits/--no-split-digits", help="One token a digit.")] = None,
    byte_fallback: Annotated[
        Switch, Option("--byte-fallback/--no-byte-fallback", help="Learn on characters; spell rare ones in bytes.")
    ] = None,
    special_token: Annotated[
        list[str] | None,
        Option(metavar="[ROLE=]TOKEN", help="Add one, or set bos, eos, pad, unk, cls, sep or mask. Repeatable."),
    ] = None,
    openvino: shared.OpenVino = None,
    overwrite: shared.Overwrite = None,
    sample_mb: growth.SampleMb = None,
    weights: shared.Weights = None,
    balance: shared.Balance = None,
    text_column: shared.TextColumn = None,
    encoding: shared.Encoding = None,
    format: shared.Format = None,
    split: shared.Split = None,
    dataset_config: shared.DatasetConfig = None,
    dataset_revision: shared.DatasetRevision = None,
    max_samples: shared.MaxSamples = None,
    plugin: shared.Plugins = None,
    as_json: shared.Json = False,
    quiet: shared.Quiet = False,
) -> None:
    """Train a tokenizer from nothing."""
    with shared.running(plugin, quiet):
        result = trimbed.train(
            shared.corpus_sources(corpus),
            output_dir,
            config=config,
            family=cast(Any, family),
            vocab_size=vocab_size,
            lowercase=lowercase,
            normalization=cast(Any, normalization),
            split_digits=split_digits,
            byte_fallback=byte_fallback,
            special_tokens=special_token,
            balance=balance,
            sample_mb=sample_mb,
            openvino=openvino,
            overwrite=overwrite,
            **shared.corpus_options(context),
        )
    shared.print_result(result, as_json)

"""Converts a tokenizer into a folder and checks it there: for `export`, and for an edit with --openvino."""

import re
import shutil
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Any

from trimbed.corpus.sources import TextSource
from trimbed.corpus.watching import watched_texts
from trimbed.edits.edit import Promise, VocabEdit
from trimbed.errors import require_extra
from trimbed.formats import StoredModel
from trimbed.openvino.check.compare import Original
from trimbed.openvino.check.network import check_length_limit, check_network, texts_to_run
from trimbed.openvino.check.runner import Reference, Worker
from trimbed.openvino.check.verdict import check_export
from trimbed.openvino.encoder import Encoder, load_encoder, require_encoder
from trimbed.openvino.failures import ExportFailed
from trimbed.openvino.files import LENGTH_LIMIT, TOKENIZER
from trimbed.openvino.network import convert_network
from trimbed.openvino.usage import model_usage, tokenizer_usage
from trimbed.progress import say
from trimbed.results.checks import Check
from trimbed.results.export import ExportResult
from trimbed.source import Source
from trimbed.vocab import TokenizerSpec
from trimbed.vocab.auto import load_auto_tokenizer, quiet_transformers

_TEXTS_FOR_THE_MODEL = 16
_TOKENIZER_FILES = ("tokenizer.json", "tokenizer_config.json", "special_tokens_map.json")


def require_exportable(source: Source, weight_format: str | None, trust_remote_code: bool) -> None:
    if weight_format:
        with quiet_transformers():
            require_encoder(source)
    if weight_format == "int8":
        require_extra("openvino", "nncf", "--weight-format int8")
    TokenizerSpec.load(source, trust_remote_code=trust_remote_code)  # for its plain words on a missing or broken file


@dataclass(frozen=True)
class Export:
    """What `export` was asked to convert."""

    source: Source
    tokenizer: Any
    original: Original | None
    weight_format: str | None  # None for the tokenizer alone
    separate_pooling: bool
    tolerance: float
    trust_remote_code: bool

    def write_and_check(self, folder: Path, corpus: Sequence[TextSource]) -> ExportResult:
        """The verdict is in `passed`."""
        rest = watched_texts("Comparing", corpus)
        first_texts = list(islice(rest, _TEXTS_FOR_THE_MODEL))  # kept, since a corpus can be read only once
        texts = chain(first_texts, rest)
        with quiet_transformers():
            say("Converting and checking the tokenizer")
            result = _convert_and_check(self.source.name, self.tokenizer, folder, texts, self.original, self.tolerance)
            result.sources = [each.summary() for each in corpus]
            result.usage = tokenizer_usage()
            if self.weight_format and result.passed:
                say("Converting and checking the model")
                sample = texts_to_run(folder, self.tokenizer, first_texts)
                encoder = load_encoder(self.source, self.tokenizer, self.trust_remote_code, self.separate_pooling)
                _copy_settings(self.source, encoder, folder)
                result.checks += _add_model(encoder, folder, sample, self.weight_format)
                result.passed = all(check.passed for check in result.checks)
                result.usage = model_usage(encoder)
        return result


def _copy_settings(source: Source, encoder: Encoder, folder: Path) -> None:
    """The tokenizer's files let `trim` and transformers open the export."""
    files = ["config.json"] if encoder.lowercases_first else ["config.json", *_TOKENIZER_FILES]
    for file in source.files.keys() & files:
        shutil.copyfile(source.path(file), folder / file)


def _add_model(encoder: Encoder, folder: Path, texts: list[str], weight_format: str) -> list[Check]:
    limit = encoder.length_limit
    checks = [_cut_texts(encoder.tokenizer, folder, limit, texts)] if limit else []
    convert_network(encoder, folder, weight_format)
    return [*checks, check_network(folder, encoder, texts, weight_format)]


def _cut_texts(tokenizer: Any, folder: Path, limit: int, texts: list[str]) -> Check:
    """Converts the tokenizer again. It had no limit at first, so that its check could cover the whole of each text."""
    from trimbed.openvino.graph.convert import convert

    convert(tokenizer, folder, limit)
    return check_length_limit(folder, tokenizer, limit, texts)


def export_into(staged: Path, stored: StoredModel, edit: VocabEdit) -> list[Check]:
    """Add the OpenVINO tokenizer to a result that is about to be published."""
    say("Converting to OpenVINO")
    trust = stored.options.trust_remote_code
    tokenizer = load_auto_tokenizer(Source.open(staged), trust)
    original = None
    if Promise.EXACT in edit.promises:
        original = Original(Reference(load_auto_tokenizer(stored.source, trust)), edit.rows.id_map)
    with quiet_transformers():
        result = _convert_and_check(staged.name, tokenizer, staged, edit.sample_texts, original, tolerance=0.0)
        limit = _length_limit(stored.source)
        if limit and result.passed:
            result.checks.append(_cut_texts(tokenizer, staged, limit, texts_to_run(staged, tokenizer, [])))
    if not all(check.passed for check in result.checks):
        raise ExportFailed(result, "Leave out --openvino, then run `trimbed export` on the result with --tolerance.")
    return result.checks


def _length_limit(source: Source) -> int | None:
    """Where the source's OpenVINO tokenizer cuts texts, if `export` made it do so."""
    if TOKENIZER not in source.files:
        return None
    found = re.search(rf'<{LENGTH_LIMIT} value="([0-9]+)"', source.path(TOKENIZER).read_text("utf-8", "replace"))
    return int(found[1]) if found else None


def _convert_and_check(
    name: str, tokenizer: Any, folder: Path, texts: Iterable[str], original: Original | None, tolerance: float
) -> ExportResult:
    with Worker() as worker:
        from trimbed.openvino.graph.convert import convert

        convert(tokenizer, folder)
        verdict = check_export(worker, folder, tokenizer, convert, texts, original=original, tolerance=tolerance)
    notes = []
    ordinary = verdict.ordinary
    unspellable = ordinary.unspellable + verdict.stress.unspellable
    if unspellable:
        notes.append(
            f"Hugging Face cannot encode {unspellable:,} of the texts, so they were not compared. "
            "Where a tokenizer without an unknown token raises an error, OpenVINO gives the id -1."
        )
    return ExportResult(
        source=name,
        passed=verdict.passed,
        texts=ordinary.texts,
        texts_with_equal_ids=ordinary.texts - ordinary.wrong_ids,
        texts_with_equal_decoding=ordinary.texts - ordinary.wrong_decoding,
        checks=verdict.checks,
        differences=verdict.faults,
        known_limits=verdict.limits,
        notes=notes,
    )

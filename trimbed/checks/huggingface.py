"""The checks of a Hugging Face folder: its files, its settings, and its tokenizer as transformers loads it."""

import filecmp
import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from trimbed.checks import outcome
from trimbed.checks.by_format import FormatChecks, checks_for
from trimbed.checks.sentencepiece import Pieces, sentencepiece_faults
from trimbed.checks.stored_ids import IdComparison, Numbering
from trimbed.errors import InputError
from trimbed.formats.huggingface.adapters import ADAPTER_CONFIG
from trimbed.formats.huggingface.checkpoint import TOKENIZER_CONFIG, Checkpoint
from trimbed.formats.huggingface.files.weights import safetensors_name
from trimbed.formats.huggingface.folder import HuggingFaceFolder
from trimbed.formats.huggingface.settings.added_tokens import without_added_tokens
from trimbed.formats.huggingface.settings.audit import Audit
from trimbed.results.checks import Check
from trimbed.source import TOKENIZER_FILE
from trimbed.vocab import TokenizerSpec
from trimbed.vocab.auto_facts import auto_facts, load_ahead
from trimbed.vocab.meanings import respelled


@checks_for.register(HuggingFaceFolder)
class FolderChecks(FormatChecks):
    def __init__(self, source: HuggingFaceFolder, result: HuggingFaceFolder) -> None:
        self._source = source.checkpoint
        self._result = result.checkpoint
        load_ahead(result.source, next(iter(source.tokenizers)))

    def files(self) -> list[Check]:
        return [outcome("files", _file_faults(self._source, self._result), "each is carried over or listed")]

    def in_its_runtime(self) -> list[Check]:
        return _under_transformers(self._source, self._result)

    def splits_as_stored(self, texts: Sequence[str]) -> list[Check]:
        detail = "AutoTokenizer gives the stored ids, and has the source's special tokens and chat template"
        return [outcome("transformers", _faults_after_a_move(self._source, self._result, texts), detail)]

    def stored_ids(self) -> list[Check]:
        detail = "each names the same token; other settings are unchanged"
        checks = [outcome("stored ids", _id_faults(self._source, self._result), detail)]
        for file in self._source.plan.sentencepiece:
            old, new = (Pieces(side.source.path(file), side.spec) for side in (self._source, self._result))
            faults = (f"{file}: {fault}" for fault in sentencepiece_faults(old, new))
            checks.append(outcome("sentencepiece", faults, f"{file} loads, and agrees with tokenizer.json"))
        return checks


def _file_faults(source: Checkpoint, result: Checkpoint) -> Iterator[str]:
    plan, found = source.plan, result.source.files
    indexes = [safetensors_name(index) for index in plan.indexes] if source.weights else []
    expected = {*plan.copied, *plan.settings, *plan.regenerated, *plan.sentencepiece, *source.weights, *indexes}
    expected.update(file for copy in source.graphs.copies for file in copy.files)
    expected.update(source.source.inner_path(folder, TOKENIZER_FILE) for folder in source.tokenizers)
    if source.source.is_lone_file:
        expected.add(TOKENIZER_CONFIG)
    yield from (f"{file} is missing" for file in sorted(expected - found.keys()))
    yield from (f"{file} should not be there" for file in sorted(found.keys() - expected))
    for file in plan.copied:
        if not filecmp.cmp(source.source.path(file), result.source.path(file), shallow=False):
            yield f"{file} was changed"
    for file in plan.regenerated:
        if not _agrees(result.source.path(file), result.spec):
            yield f"{file} does not match tokenizer.json"
    for index in plan.indexes if source.weights else ():
        shards = source.source.read_config(index)["weight_map"]
        if result.source.read_config(safetensors_name(index))["weight_map"] != {
            name: safetensors_name(shard) for name, shard in shards.items()
        }:
            yield f"{index} lists other tensors"
    for file, weights in source.weights.items():
        if (weights.metadata or {}) != (result.weights[file].metadata or {}):
            yield f"the metadata of {file} was changed"


def _agrees(older_file: Path, spec: TokenizerSpec) -> bool:
    """Reads vocab.json, merges.txt or vocab.txt as `tokenizers` would."""
    text = older_file.read_bytes().decode(errors="replace")
    ids = {token: token_id for token_id, token in spec.model_tokens.items()}
    if older_file.name == "vocab.json":
        with suppress(ValueError):
            return bool(json.loads(text) == ids)
        return False
    lines = text.split("\n")[:-1]
    if older_file.name == "merges.txt":
        return lines[1:] == [" ".join(merge) for merge in spec.merges]
    return {token: number for number, token in enumerate(lines)} == ids


def _id_faults(source: Checkpoint, result: Checkpoint) -> Iterator[str]:
    audit = Audit(source.spec, source.known_sizes)
    was = Numbering(source.spec.tokens, source.known_sizes)
    now = Numbering(result.spec.tokens, result.known_sizes, respelled(source.spec, result.spec))
    comparison = IdComparison(was, now)
    fresh = set(result.spec.added_tokens.values()) - set(source.spec.added_tokens.values())
    for file in source.plan.settings:
        before, after = source.documents[file], result.read_document(file)
        if isinstance(after, dict) and source.is_main(file):
            after = without_added_tokens(file, after, fresh)
        if file == ADAPTER_CONFIG and after:  # its base model is now the result itself
            before = before | {key: after.get(key) for key in ("base_model_name_or_path", "revision")}
        for fault in comparison.faults(audit.mark(file, before, source.is_main(file)), after):
            yield f"{file}: {fault}"


def _under_transformers(source: Checkpoint, result: Checkpoint) -> list[Check]:
    """Tokenizer classes rebuild the vocabulary, and some append tokens or assume where theirs lie."""
    folder, trust = next(iter(source.tokenizers)), source.trust_remote_code
    try:
        was = auto_facts(source.source, trust, folder).vocab
    except InputError:  # then the stored file is the only way that anyone encodes with it
        return []
    now = auto_facts(result.source, trust, folder).vocab

    def faults() -> Iterator[str]:
        for token, token_id in result.spec.vocab.items():
            if now.get(token) != token_id and was.get(token) == source.spec.vocab.get(token):
                yield f"{token!r} has id {token_id}, and transformers gives it {now.get(token)}"
        if len(now) - len(result.spec.vocab) > max(0, len(was) - len(source.spec.vocab)):
            yield "transformers adds tokens that the model has no rows for"

    return [outcome("transformers", faults(), "AutoTokenizer loads it, and gives each token the stored id")]


def _faults_after_a_move(source: Checkpoint, result: Checkpoint, texts: Sequence[str]) -> Iterator[str]:
    folder, trust = next(iter(source.tokenizers)), source.trust_remote_code
    try:
        old = auto_facts(source.source, trust, folder, texts=[])
    except InputError:  # then the stored file is the only way that anyone encodes with it
        return
    stored = zip(texts, result.spec.encoder.encode_where_possible(texts), strict=True)
    encoded = {text: ids for text, ids in stored if ids is not None}
    new = auto_facts(result.source, trust, folder, list(encoded))
    for (text, ids), given in zip(encoded.items(), new.ids, strict=True):
        if given != ids:
            yield f"transformers loads it as {new.class_name}, which gives {text[:60]!r} other ids"
    if new.length - len(result.spec.vocab) > max(0, old.length - len(source.spec.vocab)):
        yield "transformers adds tokens that the model has no rows for"
    for setting, before in old.settings.items():
        if before != new.settings[setting]:
            yield f"{setting} was {before!r:.80} and is {new.settings[setting]!r:.80}"
    if old.frame != new.frame:
        yield f"a text was framed by {old.frame}, and is by {new.frame}"

"""`Checkpoint`: a model's files, tokenizer and vocabulary tensors, known from headers alone."""

import re
import tempfile
from collections.abc import Sequence
from functools import cached_property
from itertools import groupby
from pathlib import Path, PurePosixPath
from typing import Any

from trimbed.errors import InputError
from trimbed.formats.huggingface import architectures
from trimbed.formats.huggingface.adapters import ADAPTER_CONFIG as ADAPTER_CONFIG
from trimbed.formats.huggingface.adapters import (
    ADAPTER_WEIGHTS,
    ResizedWeights,
    trained_rows,
    with_base_model,
    with_size,
)
from trimbed.formats.huggingface.files.names import NOT_DOWNLOADED
from trimbed.formats.huggingface.files.plan import FilePlan, plan_files
from trimbed.formats.huggingface.files.weights import safetensors_name
from trimbed.formats.huggingface.graph_copies import GraphCopies
from trimbed.formats.huggingface.settings.audit import Audit
from trimbed.formats.huggingface.settings.ids import Collector, declared_sizes
from trimbed.formats.huggingface.settings.shapes import require_shallow, require_shape
from trimbed.formats.huggingface.settings.unknown_ids import other_settings, require_no_ids
from trimbed.formats.huggingface.weights.pickled import convert_pickled
from trimbed.formats.huggingface.weights.safetensors_file import WeightFile
from trimbed.formats.huggingface.weights.vocabulary_tensors import (
    VocabularyTensor,
    find_tables,
    other_dimensions,
    require_adapted_by_row,
)
from trimbed.formats.sentencepiece import SentencePieceFile
from trimbed.source import PathLike, Source
from trimbed.vocab import TokenizerSpec
from trimbed.vocab.reading import has_tokenizer, module_folders, read_folder

TOKENIZER_CONFIG = "tokenizer_config.json"
_ONE_SIDE = re.compile(r"^(text_)?(en|de)coder[._]vocab_size$|^(src|tgt|source|target)_vocab_size$")
# Tables that may end before the vocabulary does: Gemma 3n's per-layer embedding, and Apertus 1.5's head.
_SHORTER_TABLES = ("per_layer_input", "output_vocab_size")


class Checkpoint:
    def __init__(
        self, source: Source, *, with_weights: bool = True, trust_remote_code: bool = False, include: Sequence[str] = ()
    ) -> None:
        self.source = with_base_model(source)
        self.with_weights = with_weights
        self.trust_remote_code = trust_remote_code
        self.folders = module_folders(self.source)
        self.plan: FilePlan = plan_files(self.source, self.folders, include, lambda: self.spec.vocab)

    @classmethod
    def open(cls, model: PathLike, revision: str | None = None, **options: Any) -> "Checkpoint":
        return cls(Source.open(model, revision), **options)

    @cached_property
    def spec(self) -> TokenizerSpec:
        return TokenizerSpec.load(self.source, trust_remote_code=self.trust_remote_code)

    @cached_property
    def tokenizers(self) -> dict[str, TokenizerSpec]:
        """By folder. There are several in a sentence-transformers model that routes queries and documents apart."""
        specs = [self.spec]
        folders = [folder for folder in self.folders if has_tokenizer(self.source, folder)]
        specs += [TokenizerSpec(read_folder(self.source, folder, self.trust_remote_code)) for folder in folders[1:]]
        return dict(zip(folders, specs, strict=True))

    @cached_property
    def sentencepiece_files(self) -> dict[str, SentencePieceFile]:
        """Those that can follow an edit. The others are left out, since tokenizer.json does their job."""
        files = {}
        for file in list(self.plan.sentencepiece):
            try:
                files[file] = SentencePieceFile(self.source.path(file), self.spec)
            except InputError as reason:
                self.plan.leave_out(file, str(reason) if self.source.is_on_disk(file) else NOT_DOWNLOADED)
        return files

    def read_document(self, file: str) -> Any:
        """A JSON file, with the ids that its config class supplies spelled out."""
        document = self.source.read_json(file)
        require_shallow(file, document, self.source.name)
        if self.is_main(file):
            require_shape(file, document, self.source.name)
        if _name(file) == "config.json" and isinstance(document, dict):
            return architectures.with_class_defaults(document)
        return document

    @cached_property
    def stored_documents(self) -> dict[str, Any]:
        """The JSON files that can hold ids."""
        return {file: self.read_document(file) for file in self.plan.settings}

    @cached_property
    def documents(self) -> dict[str, Any]:
        """The JSON files as an edit starts from them."""
        documents = dict(self.stored_documents)
        # A result has another name, so it must state the class that transformers picks for the source by name.
        if TOKENIZER_CONFIG in documents and architectures.has_class_by_name(self.source.name):
            documents[TOKENIZER_CONFIG] = documents[TOKENIZER_CONFIG] | {"tokenizer_class": "TokenizersBackend"}
        if self._resizing:
            base_rows, adapter_rows = self._resizing
            documents["config.json"] = with_size(documents["config.json"], {base_rows}, adapter_rows)
        return documents

    @cached_property
    def settings(self) -> dict[str, dict[str, Any]]:
        """The documents that are JSON objects."""
        return {file: document for file, document in self.documents.items() if isinstance(document, dict)}

    def replace_settings(self, file: str, settings: dict[str, Any]) -> None:
        """Have an edit start from these, whether or not the source has the file."""
        self.documents[file] = self.settings[file] = settings
        if file not in self.plan.settings:
            self.plan.settings.append(file)
            self.stored_documents[file] = None

    def is_main(self, file: str) -> bool:
        """Whether a file lies with the model or one of its modules. Others may be about another vocabulary."""
        return _folder(file) in self.folders

    @cached_property
    def model_configs(self) -> dict[str, dict[str, Any]]:
        """By folder: those of transformers models, not of pooling or dense modules."""
        configs = {
            folder: self.settings.get(self.source.inner_path(folder, "config.json"), {}) for folder in self.folders
        }
        return {
            folder: config for folder, config in configs.items() if "model_type" in config or declared_sizes(config)
        }

    @property
    def config(self) -> dict[str, Any]:
        return next(iter(self.model_configs.values()), {})

    @cached_property
    def weights(self) -> dict[str, WeightFile]:
        """By their names in the result."""
        weights = dict(self._stored_weights)
        if self._resizing:
            base_rows, adapter_rows = self._resizing
            base = [file for file in weights if _folder(file) == "." and file != ADAPTER_WEIGHTS]
            tensors = [tensor for file in base for tensor in weights[file].tensors.values()]
            tables = find_tables(tensors, {base_rows}, self.config)
            weights |= {file: ResizedWeights(weights[file], tables, adapter_rows) for file in base}
        return weights

    @cached_property
    def graphs(self) -> GraphCopies:
        files = self.plan.graphs if self.with_weights else []
        return GraphCopies(self.source, self.plan, files, self.sizes, other_dimensions(self.graph_config))

    @property
    def graph_config(self) -> dict[str, Any]:
        """onnxruntime-genai's models come with a config of its own, and no other."""
        return self.config or self.settings.get("genai_config.json", {})

    @property
    def header_bytes(self) -> int:
        """What the safetensors files hold beside their tensors."""
        files = self._stored_weights.values()
        in_tensors = sum(tensor.nbytes for weights in files for tensor in weights.tensors.values())
        return sum(weights.source.files[weights.file] for weights in files) - in_tensors

    @cached_property
    def _resizing(self) -> tuple[int, int] | None:
        """The rows of a base model and of its adapter, if the model was resized before the adapter was trained."""
        if not any(safetensors_name(file) == ADAPTER_WEIGHTS for file in self.plan.weights) or not self.with_weights:
            return None
        base_sizes = {size for _, size in declared_sizes(self.stored_documents.get("config.json"))}
        adapter_rows = trained_rows(self._stored_weights[ADAPTER_WEIGHTS].tensors.values(), self._ordinary_tokens)
        if adapter_rows is None or not base_sizes or adapter_rows in base_sizes:
            return None
        if len(base_sizes) > 1:
            raise InputError(
                f"{self.source.name} is an adapter with {adapter_rows:,} tokens, and its base model has tables of "
                "several other lengths. Merge the adapter into the model, and edit that."
            )
        return base_sizes.pop(), adapter_rows

    @cached_property
    def _stored_weights(self) -> dict[str, WeightFile]:
        weights = {}
        for file in self.plan.weights if self.with_weights else ():
            if file.endswith(".safetensors"):
                weights[file] = WeightFile(self.source, file)
            else:
                folder = Path(tempfile.mkdtemp(dir=self._scratch.name))
                convert_pickled(self.source.path(file), file, folder / "converted")
                weights[safetensors_name(file)] = WeightFile(Source.open(folder), "converted")
        return weights

    @cached_property
    def including_weights(self) -> "Checkpoint":
        """The same files, opened so that their weights can be read."""
        return self if self.with_weights else Checkpoint(self.source, trust_remote_code=self.trust_remote_code)

    @cached_property
    def _scratch(self) -> tempfile.TemporaryDirectory[str]:
        return tempfile.TemporaryDirectory(prefix="trimbed-")

    @property
    def _ordinary_tokens(self) -> int:
        """The id after the last token that is not an added one."""
        return next((i for i in reversed(self.spec.model_tokens) if i not in self.spec.added_tokens), 0) + 1

    @cached_property
    def _declared(self) -> set[int]:
        """The configs' sizes that have room for every ordinary token, and so are this vocabulary's."""
        least = self._ordinary_tokens
        declared = [entry for config in self.model_configs.values() for entry in declared_sizes(config)]
        return {size for path, size in declared if size >= least or (size > 0 and path.endswith(_SHORTER_TABLES))}

    @cached_property
    def tables(self) -> dict[str, dict[str, VocabularyTensor]]:
        """The vocabulary tensors, by file and name."""
        found: dict[str, dict[str, VocabularyTensor]] = {}
        # A model's shards are judged together. An adapter is a group of its own.
        for (folder, is_adapter), group in groupby(self.weights, lambda f: (_folder(f), "adapter_" in _name(f))):
            files = list(group)
            config = self.settings.get(self.source.inner_path(folder, "config.json"), {})
            # An adapter or a static embedding declares no size of its own, and follows the tokenizer.
            declares_size = folder in self.model_configs and self._declared and not is_adapter
            sizes = self._declared if declares_size else {*self._declared, self.spec.size}
            tables = find_tables([t for file in files for t in self.weights[file].tensors.values()], sizes, config)
            for file in files:
                found[file] = {name: tables[name] for name in self.weights[file].tensors if name in tables}
        return found

    @property
    def all_tables(self) -> list[VocabularyTensor]:
        return [table for tables in self.tables.values() for table in tables.values()]

    @cached_property
    def sizes(self) -> set[int]:
        """Each length that the vocabulary has in a tensor or config."""
        sizes = self._declared | {table.rows for table in self.all_tables}
        if not sizes and self.with_weights and self.plan.graphs:
            return {size for _, size in declared_sizes(self.graph_config)} or {self.spec.size}
        return sizes

    @property
    def known_sizes(self) -> set[int]:
        """The numbers that a setting can give as this vocabulary's size: with or without added tokens, or in rows."""
        return {*self.sizes, self.spec.size, len(self.spec.model_tokens)}

    @cached_property
    def _collected(self) -> tuple[set[int], dict[str, Any]]:
        collector = Collector(self.spec, self.known_sizes)
        rest = {file: collector.rewrite(file, stored, self.is_main(file)) for file, stored in self.documents.items()}
        return collector.found, rest

    @property
    def stored_ids(self) -> set[int]:
        """The ids that its JSON files need, which leaves out lists of suppressed tokens."""
        return self._collected[0]

    @property
    def generates(self) -> bool:
        classes = " ".join(self.config.get("architectures") or [])
        return "generation_config.json" in self.settings or bool(
            re.search("CausalLM|LMHead|Generation|Seq2Seq", classes)
        )

    @property
    def needs_model_run(self) -> bool:
        """Whether static checks alone are too little, because the conformance sweep has not covered this model."""
        proven = all(map(architectures.is_shown_exact, self.model_configs.values()))
        return bool(self.weights) and not (proven and all(table.is_familiar for table in self.all_tables))

    def require_editable(self) -> None:
        """Refuse, with the reason, a model whose vocabulary cannot be changed exactly."""
        name = self.source.name
        if any(spec.tokens != self.spec.tokens for spec in self.tokenizers.values() if spec is not self.spec):
            raise InputError(f"The modules of {name} use different vocabularies. Edit each module's folder alone.")
        if self.with_weights:
            self.require_editable_architecture()
            self._require_editable_weights()
            self.graphs.require_editable()
        self._require_known_ids()

    def require_editable_architecture(self) -> None:
        """The refusals that need no weights to be read. They do not hold for a tokenizer that is edited alone."""
        name = self.source.name
        self.plan.require_readable_weights(name)
        for config in self.model_configs.values():
            reason = architectures.refusal(config)
            if reason:
                raise InputError(f"{name} cannot be edited: {reason}.")
            sides = {size for path, size in declared_sizes(config) if _ONE_SIDE.search(path)}
            if sides and len(sides | {config.get("vocab_size") or min(sides)}) > 1:
                raise InputError(f"{name} has separate source and target vocabularies, and trimbed edits one.")

    def _require_known_ids(self) -> None:
        audit = Audit(self.spec, self.known_sizes)
        movable = range(architectures.PINNED_LOW_IDS if self.config else 0, max(self.known_sizes))
        without_known_ids = self._collected[1]
        for file, document in [*without_known_ids.items(), *other_settings(self.source, self.plan.copied)]:
            require_no_ids(file, document, audit, movable, self.is_main(file))

    def _require_editable_weights(self) -> None:
        name = self.source.name
        for index in self.plan.indexes:
            require_shape(index, self.source.read_json(index), name)
        if ADAPTER_WEIGHTS in self.weights:
            require_adapted_by_row(self.weights[ADAPTER_WEIGHTS].tensors.values(), self.tables[ADAPTER_WEIGHTS])
        if any(
            table.axis and _name(table.tensor.name, ".") == "weight" and "linear" in table.tensor.name
            for table in self.all_tables
        ):
            raise InputError(f"A dense layer of {name} reads every token's score, so any edit would change its output.")
        # A tied model may store its one table under the head's name.
        is_tied = any(section.get("tie_word_embeddings") for section in architectures.sections(self.config))
        if self.weights and not any(is_tied or table.role in ("input", "other") for table in self.all_tables):
            raise InputError(
                f"{name} stores no input embedding with a row for each of the tokenizer's {self.spec.size:,} tokens. "
                "Check that the tokenizer and config belong to these weights, or pass --no-trim-model."
            )


def _folder(path: str) -> str:
    return str(PurePosixPath(path).parent)


def _name(path: str, separator: str = "/") -> str:
    return path.rpartition(separator)[2]

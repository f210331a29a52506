"""The Hugging Face folder as a format."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

from trimbed.edits.edit import VocabEdit
from trimbed.edits.model import ModelDescription
from trimbed.errors import InputError
from trimbed.formats.base import OpenOptions, Overview, SideFiles, StoredModel
from trimbed.formats.huggingface.checkpoint import Checkpoint
from trimbed.formats.huggingface.description import describe
from trimbed.formats.huggingface.given_tokenizer import require_ids_in_code, require_movable, use_plain_tokenizer_class
from trimbed.formats.huggingface.settings.added_tokens import list_added_tokens_in_config
from trimbed.formats.huggingface.settings.size_rules import require_same_behaviour
from trimbed.formats.huggingface.weights.writer import fill_all_weights, lay_out_all_weights
from trimbed.formats.huggingface.writer import write_tokenizer_and_settings
from trimbed.recipe import Recipe
from trimbed.results.edit import Size
from trimbed.source import Source
from trimbed.vocab import TokenizerSpec


class HuggingFaceFolder(StoredModel):
    def __init__(self, source: Source, options: OpenOptions) -> None:
        self.checkpoint = Checkpoint(
            source.entering(options.include),
            with_weights=options.with_weights,
            trust_remote_code=options.trust_remote_code,
            include=options.include,
        )
        super().__init__(self.checkpoint.source, options)  # which for an adapter has its base model's files too
        self.checkpoint.plan.leave_out_corpus(self.source, options.private_files)
        if options.headers_only:
            self.checkpoint.with_weights = self._has_headers()

    def _has_headers(self) -> bool:
        """A pickle or graph has no header to read, and offline only the headers of cached files can be read."""
        files = self.checkpoint.plan.weights
        if not all(file.endswith(".safetensors") for file in files):
            return False
        if not files and not all(map(self.source.is_on_disk, self.checkpoint.plan.graphs)):
            return False
        try:
            return bool(self.checkpoint.weights) or not files
        except InputError:
            if all(map(self.source.is_on_disk, files)):
                raise
            return False

    @classmethod
    def recognises(cls, source: Source) -> bool:
        return True

    def describe(self) -> ModelDescription:
        return describe(self.checkpoint)

    @property
    def tokenizers(self) -> dict[str, TokenizerSpec]:
        return self.checkpoint.tokenizers

    def overview(self) -> Overview:
        spec, config = self.checkpoint.spec, self.checkpoint.config
        tensors = [tensor for weights in self.checkpoint.weights.values() for tensor in weights.tensors.values()]
        size = Size(len(spec.tokens))
        if tensors:
            size = Size(size.tokens, sum(each.count for each in tensors), sum(each.nbytes for each in tensors))
        elif self.checkpoint.graphs.copies:
            with suppress(InputError):  # the refusal says why
                self.checkpoint.graphs.require_editable()
                size = self.description.size(size.tokens)
        architectures = config.get("architectures") or [config.get("model_type")]
        return Overview(spec, size, architectures[0])

    def require_suitable(self, command: str, recipe: Recipe) -> None:
        if recipe.training.tokenizer:
            require_movable(self.checkpoint)

    def require_editable(self) -> None:
        if self.options.headers_only:  # an edit would have the weights, even where we do without them
            self.checkpoint.require_editable_architecture()
        self.checkpoint.plan.require_no_secret(self.source)
        self.checkpoint.require_editable()

    def require_storable(self, edit: VocabEdit) -> None:
        if edit.given:
            require_ids_in_code(self.checkpoint, edit.rows)
        else:
            require_same_behaviour(self.checkpoint, edit.spec)
        self.checkpoint.graphs.require_storable(edit, self.description.read_tables)

    def needs_model_run(self) -> bool:
        return self.checkpoint.needs_model_run

    def side_files(self) -> SideFiles:
        plan = self.checkpoint.plan
        left_out = dict(plan.left_out)
        if not self.options.with_weights:
            left_out |= dict.fromkeys(plan.weights + plan.indexes + plan.graphs, "--no-trim-model was given")
        return SideFiles(left_out, plan.not_understood + plan.included, plan.cards)

    def notes(self) -> list[str]:
        if self.options.with_weights and self.checkpoint.config and not self.description.tensors:
            return ["The source has a model's config but no weights, so the result has none either."]
        return []

    def write(self, edit: VocabEdit, folder: Path, destination: str) -> None:
        with self.writing(edit, folder, destination) as wait:
            wait()

    @contextmanager
    def writing(self, edit: VocabEdit, folder: Path, destination: str) -> Iterator[Callable[[], None]]:
        checkpoint, old = self.checkpoint, self.checkpoint.spec
        checkpoint.plan.fetch(self.source, self.options.with_weights, {*checkpoint.sizes, old.size}, old.vocab)
        if edit.given:
            use_plain_tokenizer_class(checkpoint)
        elif len(edit.spec.added_tokens) > len(old.added_tokens):
            list_added_tokens_in_config(checkpoint)
        tables = self.description.read_tables()
        lay_out_all_weights(checkpoint, edit.rows, folder)
        with ThreadPoolExecutor(1) as pool:  # copying bytes lets go of the interpreter
            weights = pool.submit(fill_all_weights, checkpoint, tables, edit, folder)
            write_tokenizer_and_settings(checkpoint, edit.spec, edit.rows, folder, destination)
            checkpoint.graphs.write(edit, tables, folder)
            yield weights.result

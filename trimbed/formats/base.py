"""The one interface to a model's files. A format opens them into a description, writes an edit, and reads it back."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from trimbed.edits.edit import VocabEdit
from trimbed.edits.model import ModelDescription
from trimbed.recipe import Recipe
from trimbed.results.edit import Size
from trimbed.source import PathLike, Source
from trimbed.vocab import TokenizerSpec


@dataclass(frozen=True)
class OpenOptions:
    with_weights: bool = True
    trust_remote_code: bool = False
    include: tuple[str, ...] = ()  # globs of files to carry over that would be left out
    private_files: tuple[Path, ...] = ()  # the corpus, which stays behind if it lies in the model's folder
    converted_from: PathLike | None = None  # the model whose tokenizer supplies what a format does not store
    headers_only: bool = False  # nothing will be written, so do without weights that have no header at hand


@dataclass(frozen=True)
class SideFiles:
    """What becomes of the files that hold neither the vocabulary nor weights."""

    left_out: dict[str, str] = field(default_factory=dict)  # with the reason
    copied_unread: list[str] = field(default_factory=list)
    cards: list[str] = field(default_factory=list)  # the source's own, from which the result's are made


@dataclass(frozen=True)
class Overview:
    """What can be said even of a model that is refused, and so may have no description."""

    spec: TokenizerSpec
    size: Size
    architecture: str | None = None


class StoredModel(ABC):
    """A model in one format. A subclass gives the abstract methods, and overrides others where it has more to say."""

    def __init__(self, source: Source, options: OpenOptions) -> None:
        self.source = source
        self.options = options

    @classmethod
    @abstractmethod
    def recognises(cls, source: Source) -> bool: ...

    @abstractmethod
    def describe(self) -> ModelDescription: ...

    @abstractmethod
    def write(self, edit: VocabEdit, folder: Path, destination: str) -> None:
        """Write the edited model into an empty folder, which will be published as `destination`."""

    @contextmanager
    def writing(self, edit: VocabEdit, folder: Path, destination: str) -> Iterator[Callable[[], None]]:
        """`write`, for a format that can be checked while its tensors are still being written.

        Within the block, all but their bytes can be read back. The function waits for those, and raises any error.
        """
        self.write(edit, folder, destination)
        yield lambda: None

    @cached_property
    def description(self) -> ModelDescription:
        return self.describe()

    @property
    def tokenizers(self) -> dict[str, TokenizerSpec]:
        """Each stored copy of the vocabulary, by its place."""
        return {".": self.description.spec}

    def overview(self) -> Overview:
        model = self.description
        return Overview(model.spec, model.size(len(model.spec.tokens)))

    def read_back(self, folder: Path) -> "StoredModel":
        """What `write` wrote, known only from its files."""
        return type(self)(Source.open(folder), replace(self.options, include=(), private_files=()))

    def require_suitable(self, command: str, recipe: Recipe) -> None:  # noqa: B027
        """Refuse, with the route to take, a command or option that this format cannot serve."""

    def require_editable(self) -> None:  # noqa: B027 (a format need not refuse anything)
        """Refuse, with the reason, a model whose vocabulary cannot be changed exactly."""

    def require_storable(self, edit: VocabEdit) -> None:  # noqa: B027
        """Refuse, with the reason, an edit that this model cannot take."""

    def side_files(self) -> SideFiles:
        return SideFiles()

    def notes(self) -> list[str]:
        return []

    def needs_model_run(self) -> bool:
        """Whether the checks that read files are too little to trust an edit of this model."""
        return False

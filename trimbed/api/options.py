"""Turns a command's keyword arguments into a recipe, and a recipe's corpus into sources."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, TypedDict

import msgspec

from trimbed.corpus.sources import TextSource
from trimbed.errors import InputError, suggest
from trimbed.recipe import Format, Recipe, resolve_recipe
from trimbed.source import PathLike, Source
from trimbed.vocab.chat import chat_templates

# A path or Hub id; a mapping with a recipe's dataset keys; a list of those; or any other iterable of texts or rows.
CorpusLike = PathLike | Mapping[str, Any] | Iterable[Any]
Strings = str | Iterable[str]
Paths = PathLike | Iterable[PathLike]

_IN_MEMORY = "(Python object)"
_DATASET_FLAGS = {"text_column": "text_column", "encoding": "encoding", "format": "format"} | {
    "dataset_config": "name",
    "dataset_revision": "revision",
    "split": "split",
    "max_samples": "max_samples",
}


class CorpusOptions(TypedDict, total=False):
    """How to read the corpus. Each applies to every source."""

    text_column: str | None
    encoding: str | None
    format: Format | None
    split: str | None
    dataset_config: str | None
    dataset_revision: str | None
    max_samples: int | None
    weights: Sequence[float] | None  # one for each source


@dataclass
class Request:
    recipe: Recipe
    rows: dict[int, Iterable[Any]] = field(default_factory=dict)  # by place in `recipe.corpus.datasets`

    def open_model(self) -> Source:
        if not self.recipe.model:
            raise InputError("No model. Give a Hub id, a folder or a tokenizer.json, or `model` in the recipe.")
        return Source.open(self.recipe.model, self.recipe.revision)

    def sources(self, model: Source | None) -> list[TextSource]:
        """`model` supplies the chat template, for rows of messages."""
        template: Callable[[], Any] = cache(lambda: next(iter(chat_templates(model)), None) if model else None)
        sources = []
        for index, dataset in enumerate(self.recipe.corpus.datasets):
            if dataset.path == _IN_MEMORY and index not in self.rows:
                raise InputError("This recipe's corpus was a Python object. Give it again with --corpus.")
            sources.append(TextSource(dataset, template, self.rows.get(index)))
        return sources


def listed(values: Any) -> list[Any] | None:
    """One value or several as a list, with paths as strings; None for none, so that the recipe's value stands."""
    single = isinstance(values, str | int | os.PathLike)
    return [as_text(value) for value in ([values] if single else values or ())] or None


def as_text(value: Any) -> Any:
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def make_request(
    config: PathLike | None, flags: dict[str, Any], corpus: CorpusLike | None, options: CorpusOptions
) -> Request:
    """`flags` has a recipe's shape, less the datasets, which come from `corpus`."""
    for name in options.keys() - CorpusOptions.__annotations__.keys():
        raise TypeError(f"Unexpected keyword argument {name!r}.{suggest(name, CorpusOptions.__annotations__)}")
    datasets, rows = [], {}
    for index, entry in enumerate(_entries(corpus)):
        if isinstance(entry, str | os.PathLike):
            datasets.append({"path": os.fspath(entry)})
        elif _is_dataset_mapping(entry):
            datasets.append({key: as_text(value) for key, value in entry.items()})
        else:
            datasets.append({"path": _IN_MEMORY})
            rows[index] = _rows_of(entry, options.get("split"))
    flags = {key: as_text(value) for key, value in flags.items()}
    recipe = resolve_recipe(config, flags | {"corpus": flags.get("corpus", {}) | {"datasets": datasets or None}})

    given: dict[str, Any] = dict(options)
    overrides = {key: given[flag] for flag, key in _DATASET_FLAGS.items() if given.get(flag) is not None}
    weights = given.get("weights") or [dataset.weight for dataset in recipe.corpus.datasets]
    if len(weights) != len(recipe.corpus.datasets):
        raise InputError(f"{len(weights)} weights for {len(recipe.corpus.datasets)} sources. Give one for each.")
    pairs = zip(recipe.corpus.datasets, weights, strict=True)
    entries = [msgspec.to_builtins(dataset) | overrides | {"weight": weight} for dataset, weight in pairs]
    recipe.corpus.datasets = resolve_recipe(None, {"corpus": {"datasets": entries}}).corpus.datasets
    return Request(recipe, rows)


def _entries(corpus: CorpusLike | None) -> list[Any]:
    if corpus is None:
        return []
    if not isinstance(corpus, list | tuple):
        return [corpus]
    if corpus and all(isinstance(entry, str) for entry in corpus):
        # Texts or paths? A mistyped path must be an error, never a corpus of one line.
        first = corpus[:100]
        return list(corpus) if 2 * sum(map(_could_be_source, first)) >= len(first) else [corpus]
    is_row = [(isinstance(entry, Mapping) and not _is_dataset_mapping(entry)) or entry is None for entry in corpus]
    return [corpus] if any(is_row) or not corpus else list(corpus)


def _could_be_source(text: str) -> bool:
    from trimbed.corpus.formats import format_of

    if not text.strip(" .") or len(text) > 1000 or "\n" in text or "\0" in text:
        return False
    looks_like_path = " " not in text and (
        format_of(text) is not None or ("/" in text.strip("/") and "://" not in text)
    )
    return looks_like_path or os.path.exists(Path(text))  # noqa: PTH110 (false, not an error, for an overlong name)


def _is_dataset_mapping(entry: Any) -> bool:
    return isinstance(entry, Mapping) and "path" in entry and "text" not in entry and "messages" not in entry


def _rows_of(entry: Any, split: str | None) -> Iterable[Any]:
    if isinstance(entry, Mapping):  # a DatasetDict
        if (split := split or "train") not in entry:
            raise InputError(f"The corpus has no split {split!r}. Pick one with `split`: {', '.join(map(str, entry))}.")
        entry = entry[split]
    if hasattr(entry, "itertuples"):  # iterating a DataFrame would give its column names
        return (dict(zip(entry.columns, row, strict=True)) for row in entry.itertuples(index=False))
    if not isinstance(entry, Iterable):
        raise InputError(f"A corpus cannot be a {type(entry).__name__}. Give a path, or an iterable of texts.")
    return entry

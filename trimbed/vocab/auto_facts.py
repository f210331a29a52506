"""What transformers makes of a tokenizer, as plain data.

Importing transformers, which imports torch, takes as long as all the rest of an edit. So another process can do that
while the edit is made, and without torch.
"""

import sys
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from contextvars import ContextVar
from typing import Any, NamedTuple

from trimbed.child import Child, ChildEnded
from trimbed.source import Source
from trimbed.vocab.auto import import_without_torch, load_auto_tokenizer

_SETTINGS = ("special_tokens_map", "chat_template", "model_input_names", "padding_side", "model_max_length")
_ahead: ContextVar[Child | None] = ContextVar("ahead", default=None)
_loaded: dict[str, tuple[Any, "AutoFacts"]] = {}  # in the child, by the source's name


class AutoFacts(NamedTuple):
    class_name: str
    vocab: dict[str, int]
    length: int
    settings: dict[str, Any]
    # Only if texts were given, since some classes take no plain text:
    frame: Sequence[str] = ()  # the tokens that go around a text
    ids: Sequence[list[int]] = ()  # of each text


@contextmanager
def loading_ahead(source: Source, trust_remote_code: bool, folder: str) -> Iterator[None]:
    """For a block that will end by asking for the `auto_facts` of this source and of others."""
    # A checkpoint's own code may need torch, and a program that has transformers may have registered classes with it.
    if trust_remote_code or "transformers" in sys.modules:
        yield
        return
    with closing(Child()) as child:
        child.start(import_without_torch)
        token = _ahead.set(child)
        try:
            load_ahead(source, folder)
            yield
        finally:
            _ahead.reset(token)


def load_ahead(source: Source, folder: str) -> None:
    """Within `loading_ahead`, starts on another source."""
    child = _ahead.get()
    if child:
        child.start(_facts_in_the_child, source, folder, None)


def auto_facts(source: Source, trust_remote_code: bool, folder: str, texts: Sequence[str] | None = None) -> AutoFacts:
    """Raises `InputError` if transformers cannot load it."""
    child = _ahead.get()
    if child:
        with suppress(ChildEnded):
            facts = child.call(_facts_in_the_child, source, folder, texts)
            if facts:
                return facts
    return _with_ids(*_load(source, trust_remote_code, folder), texts)


def _facts_in_the_child(source: Source, folder: str, texts: Sequence[str] | None) -> AutoFacts | None:
    """A failure may be for want of torch, so the parent tries for itself."""
    with suppress(Exception):
        if source.name not in _loaded:
            _loaded[source.name] = _load(source, False, folder)
        return _with_ids(*_loaded[source.name], texts)
    return None


def _load(source: Source, trust_remote_code: bool, folder: str) -> tuple[Any, AutoFacts]:
    tokenizer = load_auto_tokenizer(source, trust_remote_code, folder)
    return tokenizer, AutoFacts(
        class_name=type(tokenizer).__name__,
        vocab=tokenizer.get_vocab(),
        length=len(tokenizer),
        settings={setting: getattr(tokenizer, setting) for setting in _SETTINGS},
    )


def _with_ids(tokenizer: Any, facts: AutoFacts, texts: Sequence[str] | None) -> AutoFacts:
    if texts is None:
        return facts
    return facts._replace(
        frame=tokenizer.convert_ids_to_tokens(tokenizer("").input_ids),
        ids=[tokenizer(text, add_special_tokens=False, verbose=False).input_ids for text in texts],
    )

"""The tokenizer as transformers builds it, which for some classes differs from the stored file."""

import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from trimbed.errors import InputError, first_line
from trimbed.hub import HubUnavailable
from trimbed.source import TOKENIZER_FILE, Source
from trimbed.vocab.gguf.choice import tokenizes_by_gguf

# All that a tokenizer class of transformers may read beside tokenizer.json.
_OF_A_TOKENIZER = re.compile(
    r"(config|tokenizer[^/]*|added_tokens|special_tokens_map|[^/]*vocab[^/]*|normalizer)\.json"
    r"|(vocab|merges)\.txt|[^/]*\.model|.*\.jinja"
)


@contextmanager
def quiet_transformers() -> Iterator[None]:
    """Silence transformers' advice and progress bars for a while, leaving the caller's settings as they were."""
    import logging as standard_logging

    # The advice about a missing torch is logged during the import itself.
    disabled = standard_logging.root.manager.disable
    standard_logging.disable(max(disabled, standard_logging.WARNING))
    try:
        from transformers.utils import logging

        bars = logging.is_progress_bar_enabled()
        logging.disable_progress_bar()
        try:
            yield
        finally:
            if bars:
                logging.enable_progress_bar()
    finally:
        standard_logging.disable(disabled)


def import_without_torch() -> None:
    """Loading a tokenizer then takes half the time. For good: transformers will run no model in this process."""
    if "torch" in sys.modules:
        return
    sys.modules["torch"] = None  # type: ignore[assignment]  # Python's way to say that there is no such module
    try:
        with quiet_transformers():
            from transformers import AutoTokenizer  # noqa: F401
    finally:
        del sys.modules["torch"]


def load_auto_tokenizer(source: Source, trust_remote_code: bool = False, folder: str = ".") -> Any:
    if tokenizes_by_gguf(source):
        raise InputError(f"{source.name} is a GGUF, and this needs transformers. Use the model that it was made from.")
    with quiet_transformers():
        from transformers import AutoTokenizer, PreTrainedTokenizerFast

        try:
            if source.is_lone_file:
                return PreTrainedTokenizerFast(tokenizer_file=str(source.location))
            owner = source.borrowed.get("tokenizer_config.json", source)
            return AutoTokenizer.from_pretrained(
                owner.location or owner.name,
                revision=owner.revision,
                subfolder="" if folder == "." else folder,
                trust_remote_code=trust_remote_code,
                local_files_only=not trust_remote_code and _fetch_all_that_it_reads(owner, folder),
            )
        except Exception as error:  # noqa: BLE001 (each tokenizer class fails in its own way)
            fix = "Pass --trust-remote-code if you trust it." if "trust_remote_code" in str(error) else ""
            raise InputError(
                f"transformers cannot load the tokenizer of {source.name} ({first_line(error)}). "
                + (fix or "Check its tokenizer files and config.json.")
            ) from None


def _fetch_all_that_it_reads(source: Source, folder: str) -> bool:
    """False where that is not known. Left to itself, transformers asks the Hub for each file that might exist."""
    if source.location or source.inner_path(folder, TOKENIZER_FILE) not in source.files:
        return False
    inside = "" if folder == "." else f"{folder}/"
    for file in source.files:
        if file.startswith(inside) and _OF_A_TOKENIZER.fullmatch(file.removeprefix(inside)):
            with suppress(HubUnavailable):  # transformers may do without it, as it would if it could not fetch it
                source.path(file)
    return True

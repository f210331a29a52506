"""The only calls to the Hugging Face Hub: without telemetry, retried when the fault is passing, and explained."""

import io
import logging
import os
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO, TypeVar

from trimbed.errors import InputError, first_line

_T = TypeVar("_T")

SECONDS_BETWEEN_TRIES = (0.5, 1.5, 4.0)
_PARTIAL_CONTENT = 206
_TOO_MANY_REQUESTS = 429
_BYTES_TO_A_REQUEST = 1 << 21


class HubUnavailable(InputError):
    """The Hub is busy, down or out of reach. The same request may work later."""


def opt_out_of_telemetry() -> None:
    """huggingface_hub reads its variable once, so a program that imported it first needs the constant set too."""
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    # Else transformers asks a Space to convert any pickled checkpoint that it loads.
    os.environ["DISABLE_SAFETENSORS_CONVERSION"] = "1"
    from huggingface_hub import constants

    constants.HF_HUB_DISABLE_TELEMETRY = True


def resolve_commit(name: str, revision: str | None) -> str:
    from huggingface_hub import errors, resolve_revision

    try:
        return _ask(name, "its revision", partial(resolve_revision, name, revision=revision)).resolved
    except HubUnavailable as unavailable:
        # The library falls back on the cache when the Hub is down, but not when it limits requests.
        try:
            return resolve_revision(name, revision=revision, local_files_only=True).resolved
        except errors.RevisionResolutionError:
            raise unavailable from None


def list_files(name: str, commit: str) -> dict[str, int]:
    """The size of each file of the whole repository, whatever part of it is cached."""
    from huggingface_hub import RepoFile, errors, get_cached_repo_tree, list_repo_tree, snapshot_download
    from huggingface_hub.utils.tqdm import disable_progress_bars

    def listing() -> list[Any]:
        try:
            return get_cached_repo_tree(name, revision=commit)
        except errors.CachedRepoTreeNotFoundError:
            # snapshot_download would hide a failure to list, by answering with whatever is cached.
            entries = list(list_repo_tree(name, revision=commit, recursive=True))
        logging.getLogger(snapshot_download.__module__).addFilter(_is_no_warning_of_no_files)
        with disable_progress_bars():  # which would count no files
            snapshot_download(name, revision=commit, allow_patterns=[])  # stores the listing, for use offline
        return entries

    entries = _ask_once(name, "its list of files", listing)  # the library retries this itself
    return dict(sorted((entry.path, entry.size) for entry in entries if isinstance(entry, RepoFile)))


def _is_no_warning_of_no_files(record: logging.LogRecord) -> bool:
    return "allow_patterns=[]" not in record.getMessage()


def cached_path(name: str, commit: str | None, file: str) -> Path | None:
    from huggingface_hub import try_to_load_from_cache

    found = try_to_load_from_cache(name, file, revision=commit)
    return Path(found) if isinstance(found, str) else None


def download(name: str, commit: str | None, file: str) -> Path:
    """The library retries a download itself."""
    from huggingface_hub import hf_hub_download

    return Path(_ask_once(name, file, partial(hf_hub_download, name, file, revision=commit)))


def safetensors_header(name: str, commit: str | None, file: str) -> dict[str, Any]:
    """Without downloading the tensors."""
    from huggingface_hub import parse_safetensors_file_metadata

    parsed = _ask(name, file, partial(parse_safetensors_file_metadata, name, file, revision=commit))
    tensors = {tensor_name: vars(tensor) for tensor_name, tensor in parsed.tensors.items()}
    return tensors | {"__metadata__": parsed.metadata}


def stream(name: str, commit: str | None, file: str, size: int) -> BinaryIO:
    """A file that is fetched piece by piece as it is read, and not cached."""
    return io.BufferedReader(_RemoteFile(name, commit, file, size), _BYTES_TO_A_REQUEST)


class _RemoteFile(io.RawIOBase):
    def __init__(self, name: str, commit: str | None, file: str, size: int) -> None:
        self._name = name
        self._commit = commit
        self._file = file
        self._size = size
        self._position = 0

    def readable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._position

    def readinto(self, buffer: Any) -> int:
        end = min(self._position + len(buffer), self._size)
        data = _ask(self._name, self._file, partial(self._fetch, end)) if end > self._position else b""
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)

    def _fetch(self, end: int) -> bytes:
        from huggingface_hub import get_session, hf_hub_url
        from huggingface_hub.utils import build_hf_headers, hf_raise_for_status  # type: ignore[attr-defined]

        url = hf_hub_url(self._name, self._file, revision=self._commit)
        headers = build_hf_headers() | {"Range": f"bytes={self._position}-{end - 1}"}
        with get_session().stream("GET", url, headers=headers, timeout=30) as response:
            hf_raise_for_status(response)
            if response.status_code == _PARTIAL_CONTENT:
                return response.read()
        # A mirror that serves only whole files.
        with download(self._name, self._commit, self._file).open("rb") as whole:
            whole.seek(self._position)
            return whole.read(end - self._position)


def _ask(name: str, wanted: str, request: Callable[[], _T]) -> _T:
    from huggingface_hub import is_offline_mode

    for seconds in () if is_offline_mode() else SECONDS_BETWEEN_TRIES:
        try:
            return _ask_once(name, wanted, request)
        except HubUnavailable:
            time.sleep(seconds)
    return _ask_once(name, wanted, request)


def _ask_once(name: str, wanted: str, request: Callable[[], _T]) -> _T:
    opt_out_of_telemetry()
    import httpx2
    from huggingface_hub import errors

    try:
        return request()
    except errors.GatedRepoError:
        raise InputError(f"{name} is gated. Accept its terms on the Hub, then run `hf auth login`.") from None
    except errors.RevisionNotFoundError:
        raise InputError(f"{name} has no such revision. Check --revision.") from None
    except errors.SafetensorsParsingError as error:
        raise InputError(f"{wanted} in {name} is damaged ({first_line(error)}). Try another --revision.") from None
    except (errors.RevisionResolutionError, errors.LocalEntryNotFoundError) as error:
        raise _explained(name, wanted, error.__cause__ or error) from None  # these two wrap what happened
    except (httpx2.HTTPError, errors.OfflineModeIsEnabled, errors.HFValidationError) as error:
        raise _explained(name, wanted, error) from None


def _explained(name: str, wanted: str, error: BaseException) -> InputError:
    from huggingface_hub import errors, is_offline_mode

    problem = f"{name}: {wanted} is not cached, and"
    if is_offline_mode():
        return HubUnavailable(f"{problem} HF_HUB_OFFLINE is set. Run once online.")
    status = error.response.status_code if isinstance(error, errors.HfHubHTTPError) else None
    if status == _TOO_MANY_REQUESTS:
        return HubUnavailable(f"{problem} the Hub is limiting requests (429). Wait a while, or run `hf auth login`.")
    if status and status >= 500:
        return HubUnavailable(f"{problem} the Hub is failing ({status}). Try again later.")
    if status or isinstance(error, errors.HFValidationError):
        return InputError(
            f"{name} is not a local path, and the Hub does not serve it ({first_line(error)}). "
            "Check the name; for a private or gated model, run `hf auth login`."
        )
    return HubUnavailable(f"{problem} the Hub cannot be reached ({first_line(error)}). Run once online.")

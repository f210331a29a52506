"""Where a model's files come from: a folder, a lone tokenizer.json, or a Hub repository fetched file by file."""

import json
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import Any

from trimbed.errors import InputError, first_line

PathLike = str | os.PathLike[str]

TOKENIZER_FILE = "tokenizer.json"
_HUB_ID = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?")
_PRIVATE_FOLDERS = {".git", ".cache", "__pycache__", ".ipynb_checkpoints"}


@dataclass(frozen=True)
class Source:
    """A read-only set of files, named by their POSIX paths inside the model."""

    name: str
    files: dict[str, int]  # path -> size in bytes
    location: Path | None = None  # the folder or lone file; None on the Hub
    revision: str | None = None  # the commit, on the Hub
    borrowed: dict[str, "Source"] = field(default_factory=dict)  # files that another source supplies

    @classmethod
    def open(cls, model: PathLike, revision: str | None = None) -> "Source":
        name = os.fspath(model)
        path = Path(name).expanduser()
        if name and path.exists():
            if revision:
                raise InputError(f"--revision applies to Hub models, and {name} is a local path. Leave it out.")
            files = _list_folder(path) if path.is_dir() else {TOKENIZER_FILE: path.stat().st_size}
            return cls(name, files, path.resolve())
        if not _HUB_ID.fullmatch(name) or name.endswith(".json"):
            raise InputError(f"{name!r} does not exist. Give a Hub id, a model folder or a tokenizer.json.")
        with _hub_errors(name):
            commit, files = _list_repository(name, revision)
        return cls(name, files, revision=commit)

    @property
    def is_lone_file(self) -> bool:
        return self.location is not None and self.location.is_file()

    def over(self, base: "Source", files: Iterable[str]) -> "Source":
        """This source with some files of another added, as an adapter needs those of its base model."""
        borrowed = {file: base for file in files if file not in self.files}
        return replace(self, files=self.files | {file: base.files[file] for file in borrowed}, borrowed=borrowed)

    def inner_path(self, folder: str, name: object) -> str:
        """Join a name that one of the model's own files gives, refusing one that leads elsewhere."""
        if not isinstance(name, str) or ".." in PureWindowsPath(name).parts or PureWindowsPath(name).anchor:
            raise InputError(f"{self.name} names the path {name!r}, which leads outside the model. Correct that name.")
        return str(PurePosixPath(folder, name))

    def require(self, file: str) -> None:
        if self.inner_path("", file) not in self.files:
            raise InputError(f"{self.name} lacks {file}. Download or copy the model again.")

    def links_elsewhere(self, file: str) -> bool:
        """Whether a file is a link to one outside the model, other than in the Hub cache's own layout."""
        if self.location is None or self.is_lone_file or file in self.borrowed:
            return False
        target = (self.location / file).resolve()
        return not target.is_relative_to(self.location) and "blobs" not in target.parts

    def is_on_disk(self, file: str) -> bool:
        owner = self.borrowed.get(file, self)
        if owner.location is not None:
            return True
        from huggingface_hub import try_to_load_from_cache

        return isinstance(try_to_load_from_cache(owner.name, file, revision=owner.revision), str)

    def remote_header(self, file: str) -> dict[str, Any]:
        """The header of a safetensors file on the Hub, without downloading its tensors."""
        from huggingface_hub import parse_safetensors_file_metadata

        owner = self.borrowed.get(file, self)
        with _hub_errors(owner.name, file):
            parsed = parse_safetensors_file_metadata(owner.name, file, revision=owner.revision)
        return {name: vars(tensor) for name, tensor in parsed.tensors.items()} | {"__metadata__": parsed.metadata}

    def path(self, file: str) -> Path:
        """The file on this machine, downloaded first if need be."""
        self.require(file)
        if file in self.borrowed:
            return self.borrowed[file].path(file)
        if self.location is not None:
            return self.location if self.is_lone_file else self.location / file
        from huggingface_hub import hf_hub_download

        with _hub_errors(self.name, file):
            return Path(hf_hub_download(self.name, file, revision=self.revision))

    def read_json(self, file: str) -> Any:
        """A small JSON file. The standard parser, because transformers writes `Infinity` and `NaN`."""
        try:
            return json.loads(self.path(file).read_bytes())
        except ValueError as error:
            raise InputError(f"{file} in {self.name} is not valid JSON ({error}). Restore the file.") from None

    def read_config(self, file: str) -> dict[str, Any]:
        """A JSON file of settings, which is empty when the model has no such file."""
        settings = self.read_json(file) if file in self.files else {}
        if not isinstance(settings, dict):
            raise InputError(f"{file} in {self.name} should hold a JSON object. Restore the file.")
        return settings


def _list_folder(folder: Path) -> dict[str, int]:
    files = {}
    for parent, folders, names in os.walk(folder, followlinks=True):
        folders[:] = [name for name in folders if name not in _PRIVATE_FOLDERS]
        for path in (Path(parent, name) for name in names):
            if path.is_file():
                files[path.relative_to(folder).as_posix()] = path.stat().st_size
    return dict(sorted(files.items()))


def _list_repository(name: str, revision: str | None) -> tuple[str, dict[str, int]]:
    from huggingface_hub import get_cached_repo_tree, resolve_revision, snapshot_download
    from huggingface_hub.errors import CachedRepoTreeNotFoundError

    commit = resolve_revision(name, revision=revision).resolved

    def cached_listing() -> dict[str, int] | None:
        try:
            return dict(sorted((file.path, file.size) for file in get_cached_repo_tree(name, revision=commit)))
        except CachedRepoTreeNotFoundError:
            return None

    if files := cached_listing():
        return commit, files
    # This stores the listing for later runs. Offline it stores none, and the cached files are all we can know of.
    snapshot = snapshot_download(name, revision=commit, allow_patterns=["config.json", TOKENIZER_FILE])
    return commit, cached_listing() or _list_folder(Path(snapshot))


@contextmanager
def _hub_errors(name: str, file: str = "it") -> Iterator[None]:
    import httpx2
    from huggingface_hub import errors

    try:
        yield
    except errors.GatedRepoError:
        raise InputError(f"{name} is gated. Accept its terms on the Hub, then run `hf auth login`.") from None
    except errors.RevisionNotFoundError:
        raise InputError(f"{name} has no such revision. Check --revision.") from None
    except (errors.RevisionResolutionError, errors.LocalEntryNotFoundError, errors.OfflineModeIsEnabled):
        raise InputError(f"{name}: the Hub cannot be reached and {file} is not cached. Run once online.") from None
    except (errors.HfHubHTTPError, errors.HFValidationError) as error:
        raise InputError(
            f"{name} is not a local path, and the Hub does not serve it ({first_line(error)}). "
            "Check the name; for a private or gated model, run `hf auth login`."
        ) from None
    except (httpx2.TransportError, errors.SafetensorsParsingError) as error:
        raise InputError(f"{name}: could not fetch {file} from the Hub ({first_line(error)}). Try again.") from None

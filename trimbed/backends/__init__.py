"""The registry of tokenizer families."""

from typing import TypeVar

from trimbed.backends.base import VocabBackend
from trimbed.backends.bpe import BpeBackend
from trimbed.backends.simple import UnigramBackend, WordLevelBackend, WordPieceBackend
from trimbed.errors import InputError
from trimbed.vocab import TokenizerSpec

__all__ = [
    "BpeBackend",
    "UnigramBackend",
    "VocabBackend",
    "WordLevelBackend",
    "WordPieceBackend",
    "backend_for",
    "register_backend",
    "supported_model_types",
]

_Backend = TypeVar("_Backend", bound=type[VocabBackend])
_backends: dict[str, type[VocabBackend]] = {}


def register_backend(backend: _Backend) -> _Backend:
    """Class decorator. Registering a `model_type` again replaces its backend."""
    if not getattr(backend, "model_type", None):
        raise InputError(f"{backend.__name__} needs a `model_type` that matches `model.type` in tokenizer.json.")
    _backends[backend.model_type] = backend
    return backend


def supported_model_types() -> list[str]:
    return sorted(_backends)


def backend_for(spec: TokenizerSpec) -> VocabBackend:
    if spec.model_type not in _backends:
        raise InputError(
            f"No backend handles tokenizers of type {spec.model_type!r} (supported: "
            f"{', '.join(supported_model_types())}). Register one and load it with --plugin."
        )
    return _backends[spec.model_type]()


for _built_in in (BpeBackend, UnigramBackend, WordLevelBackend, WordPieceBackend):
    register_backend(_built_in)

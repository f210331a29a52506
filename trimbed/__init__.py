"""A workbench for the vocabularies of Hugging Face models.

Each command is a function of the same name: `trimbed.trim(model, output_dir="out", keep_presets=["emoji"])`.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from trimbed.errors import CheckFailed, InputError, TrimbedError

if TYPE_CHECKING:
    from trimbed.api.compare import compare as compare
    from trimbed.api.count import count as count
    from trimbed.api.export import export as export
    from trimbed.api.extend import extend as extend
    from trimbed.api.inspect import inspect as inspect
    from trimbed.api.loaded import edit_loaded as edit_loaded
    from trimbed.api.retrain import retrain as retrain
    from trimbed.api.tokenize import tokenize as tokenize
    from trimbed.api.train import train as train
    from trimbed.api.trim import trim as trim
    from trimbed.api.verify import verify as verify
    from trimbed.vocab.spec import TokenizerSpec as TokenizerSpec

__version__ = "0.2.0"

_COMMANDS = ("compare", "count", "export", "extend", "inspect", "retrain", "tokenize", "train", "trim", "verify")
# Resolved on first use, so that `import trimbed` and `trimbed --help` load no heavy library.
_HOMES = {command: f"trimbed.api.{command}" for command in _COMMANDS}
_HOMES["edit_loaded"] = "trimbed.api.loaded"
_HOMES["TokenizerSpec"] = "trimbed.vocab.spec"

__all__ = ["CheckFailed", "InputError", "TrimbedError", "__version__"]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'trimbed' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return [*__all__, *_HOMES]

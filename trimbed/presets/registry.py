"""Registering presets and resolving their names."""

from collections.abc import Callable, Iterable
from inspect import cleandoc
from numbers import Integral
from typing import TypeVar

from trimbed.errors import InputError, first_line, suggest
from trimbed.vocab import TokenizerSpec

Preset = Callable[..., Iterable[int | str]]
_Preset = TypeVar("_Preset", bound=Preset)
_presets: dict[str, Preset] = {}


def register_preset(name: str) -> Callable[[_Preset], _Preset]:
    """Decorate a function of a `TokenizerSpec` that returns the ids or tokens to keep.

    A name that ends in `:` passes what follows the colon as a second argument.
    """

    def register(preset: _Preset) -> _Preset:
        _presets[name] = preset
        return preset

    return register


def available_presets() -> list[str]:
    return sorted(_presets)


def describe_presets() -> dict[str, str]:
    return {name: cleandoc(_presets[name].__doc__ or "") for name in available_presets()}


def check_preset_name(name: str) -> tuple[Preset, tuple[str, ...]]:
    """The preset that a name calls, with its arguments."""
    family, colon, argument = name.partition(":")
    if name in _presets and not name.endswith(":"):
        return _presets[name], ()
    if f"{family}:" in _presets:
        if not argument:
            raise InputError(f"The preset '{family}:' needs a value after the colon. See `trimbed presets`.")
        return _presets[f"{family}:"], (argument,)
    raise InputError(f"Unknown preset {name!r}.{suggest(family + colon, _presets)} `trimbed presets` lists them.")


def resolve_preset(name: str, spec: TokenizerSpec) -> set[int]:
    preset, arguments = check_preset_name(name)
    try:
        chosen = set(preset(spec, *arguments))
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"The preset {name!r} failed with {type(error).__name__}: {first_line(error)}") from error
    ids = {item for item in chosen if type(item) is int and item in spec.tokens}
    for item in chosen - ids:
        token_id = int(item) if isinstance(item, Integral) else spec.vocab.get(str(item))
        if token_id is None or token_id not in spec.tokens:
            raise InputError(f"The preset {name!r} returned {item!r}, which is not in the vocabulary. Filter it out.")
        ids.add(token_id)
    return ids

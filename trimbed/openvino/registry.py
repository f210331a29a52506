"""The table from a step's type to the handler that converts it."""

import inspect
from collections.abc import Callable, Sequence
from typing import TypeVar

from trimbed.errors import InputError, suggest
from trimbed.openvino.steps import Step
from trimbed.vocab.spec import Document, TokenizerSpec

STAGES = ("normalizer", "pre_tokenizer", "model", "post_processor", "decoder")

Handler = Callable[..., Sequence[Step]]
_H = TypeVar("_H", bound=Handler)

HANDLERS: dict[tuple[str, str], Handler] = {}


class Unsupported(Exception):
    """Raised by a handler, with the reason that its step cannot be converted exactly."""


def register_handler(stage: str, *step_types: str) -> Callable[[_H], _H]:
    """Decorates a function of the `TokenizerSpec` and the step's options, by name, that returns OpenVINO steps.

    Registering a type again replaces its handler, built-ins included.
    """
    if stage not in STAGES:
        raise InputError(f"Unknown stage {stage!r}.{suggest(stage, STAGES)} The stages are {', '.join(STAGES)}.")

    def register(handler: _H) -> _H:
        HANDLERS.update({(stage, step_type): handler for step_type in step_types})
        return handler

    return register


def convert_step(spec: TokenizerSpec, stage: str, step: Document) -> Sequence[Step]:
    """A handler must name every option that the step has, so none can be ignored by oversight."""
    handler = HANDLERS.get((stage, step["type"]))
    if handler is None:
        raise Unsupported("no handler converts this type of step")
    options = {name: value for name, value in step.items() if name != "type"}
    try:
        inspect.signature(handler).bind(spec, **options)
    except TypeError as error:
        raise Unsupported(f"its options are not those that its handler knows ({error})") from None
    return handler(spec, **options)

"""Chat templates: rendering conversations, and the text that a template adds to them."""

import json
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from datetime import date, timedelta
from functools import cached_property
from typing import Any

from trimbed.errors import InputError, first_line
from trimbed.source import Source

Messages = Sequence[Mapping[str, Any]]

# A template may print today's date. A fixed one keeps results repeatable.
_SOME_DAY = date(2026, 1, 1)
_TOOL = {"name": "f", "description": "d", "parameters": {"type": "object", "properties": {}, "required": []}}
_CALL = {"type": "function", "id": "abcdefghi", "function": {"name": "f", "arguments": {"a": "b"}}}
_TURNS: list[dict[str, Any]] = [{"role": role, "content": "a"} for role in ("system", "user", "assistant", "user")]
_TOOL_TURNS: list[dict[str, Any]] = [
    _TURNS[1],
    {"role": "assistant", "content": "", "tool_calls": [_CALL]},
    {"role": "tool", "content": "a", "tool_call_id": _CALL["id"]},
]


class ChatTemplate:
    """Runs in Jinja's sandbox with transformers' settings, without the seconds that importing transformers takes."""

    def __init__(self, text: str, special_tokens: Mapping[str, str]) -> None:
        # transformers' `generation` tag only marks the assistant's turns.
        text = re.sub(r"(\{%-?\s*)generation(\s*-?%\})", r"\1if true\2", text)
        self.text = re.sub(r"(\{%-?\s*)endgeneration(\s*-?%\})", r"\1endif\2", text)
        self._special_tokens = special_tokens
        self._date_formats: set[str] = set()

    def render(self, messages: Messages, **variables: Any) -> str:
        try:
            return self._render(messages=messages, **self._special_tokens, **variables)
        except Exception as error:  # noqa: BLE001 (a template can raise anything)
            raise InputError(f"the chat template cannot render these messages ({first_line(error)})") from None

    def own_texts(self) -> list[str]:
        """Rendered sample conversations, and every literal, which covers the branches that they do not take."""
        from jinja2 import TemplateError, nodes

        try:
            tree = self._environment.parse(self.text)
        except TemplateError as error:
            raise InputError(f"The chat template is malformed ({first_line(error)}). Correct or remove it.") from None
        texts = [node.data for node in tree.find_all(nodes.TemplateData)]
        texts += [node.value for node in tree.find_all(nodes.Const) if isinstance(node.value, str)]
        texts += ["system", "user", "assistant", "tool"]
        tools = [{"type": "function", "function": _TOOL}]
        for messages, variables in ((_TURNS, {}), (_TURNS[1:], {}), (_TOOL_TURNS, {"tools": tools})):
            with suppress(InputError):  # many templates refuse a system turn, or tools
                texts.append(self.render(messages, add_generation_prompt=True, **variables))
        days = [_SOME_DAY + timedelta(days) for days in range(0, 4000, 11)]
        texts += [day.strftime(pattern) for pattern in sorted(self._date_formats) for day in days]
        return [*texts, *(f" {text}" for text in texts)]

    @cached_property
    def _render(self) -> Callable[..., str]:
        render: Callable[..., str] = self._environment.from_string(self.text).render
        return render

    @cached_property
    def _environment(self) -> Any:
        from jinja2.sandbox import ImmutableSandboxedEnvironment

        def raise_exception(message: str) -> None:
            raise ValueError(message)

        def strftime_now(pattern: str) -> str:
            self._date_formats.add(pattern)
            return _SOME_DAY.strftime(pattern)

        environment = ImmutableSandboxedEnvironment(
            trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
        )
        environment.filters["tojson"] = lambda value, **options: json.dumps(value, **{"ensure_ascii": False} | options)
        environment.globals.update(raise_exception=raise_exception, strftime_now=strftime_now)
        return environment


def chat_templates(source: Source) -> list[ChatTemplate]:
    """All of a model's templates, its default first."""
    settings = source.read_config("special_tokens_map.json") | source.read_config("tokenizer_config.json")
    special_tokens = {
        name: value["content"] if isinstance(value, dict) else value
        for name, value in settings.items()
        if name.endswith("_token") and isinstance(value, str | dict)
    }
    files = sorted((file for file in source.files if file.endswith(".jinja")), key=lambda f: f != "chat_template.jinja")
    texts = [source.path(file).read_text(encoding="utf-8") for file in files]
    for stored in (settings.get("chat_template"), source.read_config("chat_template.json").get("chat_template")):
        if isinstance(stored, list):
            texts += [entry["template"] for entry in sorted(stored, key=lambda entry: entry["name"] != "default")]
        elif isinstance(stored, str):
            texts.append(stored)
    return [ChatTemplate(text, special_tokens) for text in texts]

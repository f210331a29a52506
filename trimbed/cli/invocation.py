"""`Invocation`: what was typed. Also the one way that a command is run and reported."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, ClassVar

import typer

from trimbed.errors import InputError, TrimbedError
from trimbed.options.outside_recipes import CommandLineOptions

if TYPE_CHECKING:
    from trimbed.results.base import Result


class Invocation(CommandLineOptions, kw_only=True):
    """The options that the command line acts on itself, and those that it passes on."""

    parsed: dict[str, Any]  # by Python keyword
    owns_the_process: ClassVar[bool] = False  # so that nothing runs after the command

    def keywords(self, *, needs_model: bool = False) -> dict[str, Any]:
        """For the command's Python function. Without `needs_model`, the model may come from a recipe."""
        keywords: dict[str, Any] = self.parsed | {"model": self._one_model()}
        if needs_model and not keywords["model"]:
            raise InputError("No model. Give a Hub id, a folder or a tokenizer.json.")
        if keywords.get("corpus"):
            # Marked as paths, since the function would also take a list of texts.
            keywords["corpus"] = [{"path": path} for path in keywords["corpus"]]
        return {name: value for name, value in keywords.items() if value is not None}

    def _one_model(self) -> str | None:
        argument = self.parsed.get("model")
        if argument and self.model_by_flag and argument != self.model_by_flag:
            raise InputError(f"Two models were given, {argument} and {self.model_by_flag}. Give one.")
        return argument or self.model_by_flag

    def show(self, result: "Result") -> None:
        if self.as_json:
            print(result.to_json())
        else:
            from trimbed.report.terminal import show

            show(result)


Command = Callable[[Invocation], "Result"]


def run(command: Command, parsed: dict[str, Any]) -> None:
    """Loads plugins, shows progress, and prints the result, or a failure as one line with an exit status."""
    from trimbed.plugins import load_installed_plugins
    from trimbed.progress import show_progress

    own = {name: parsed.pop(name) for name in CommandLineOptions.__struct_fields__ if name in parsed}
    invocation = Invocation(parsed=parsed, **own)
    show_progress(not invocation.quiet)
    if invocation.quiet or not sys.stderr.isatty():
        os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    with _reporting_errors():
        load_installed_plugins()
        load_plugins(invocation.plugins or [])
        result = command(invocation)
    invocation.show(result)


def load_plugins(files: list[str]) -> None:
    from trimbed.plugins import load_plugin_file

    with _reporting_errors():
        for file in files:
            load_plugin_file(file)


@contextmanager
def _reporting_errors() -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise
    except (TrimbedError, OSError) as error:
        from trimbed.report.blocks import printable

        print(f"Error: {printable(str(error))}", file=sys.stderr)
        raise typer.Exit(getattr(error, "exit_code", 2)) from None

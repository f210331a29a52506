"""Registers the commands. Each imports its work only when it runs, which keeps `--help` quick."""

from importlib import import_module
from typing import Annotated

import typer

from trimbed import __version__
from trimbed.cli.shared import Plugins, load_plugins

COMMANDS = (
    "inspect",
    "presets",
    "tokenize",
    "count",
    "trim",
    "extend",
    "retrain",
    "train",
    "verify",
    "compare",
    "export",
)

app = typer.Typer(
    help="Trim, extend and retrain the vocabularies of Hugging Face models, checked against the original.",
    epilog="Exit status: 0 done, 1 a check failed, 2 bad input.",
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"trimbed {__version__}")
        raise typer.Exit


@app.callback()
def _before_any_command(
    plugin: Plugins = None,
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version and exit.")
    ] = False,
) -> None:
    if plugin:
        load_plugins(plugin)


for _name in COMMANDS:
    app.command(_name)(getattr(import_module(f"trimbed.cli.{_name}"), _name))

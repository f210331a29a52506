from typing import Annotated

from typer import Argument, Option

import trimbed
from trimbed.cli import shared
from trimbed.errors import InputError


def tokenize(
    model: shared.Model = None,
    text: Annotated[str | None, Argument(metavar="TEXT", help="The text to show.")] = None,
    model_option: shared.ModelOption = None,
    merges: Annotated[bool, Option("--merges", help="Replay BPE step by step.")] = False,
    against: Annotated[str | None, Option(metavar="OTHER", help="Line the tokens up with another model's.")] = None,
    revision: shared.Revision = None,
    trust_remote_code: shared.Trust = False,
    as_json: shared.Json = False,
    quiet: shared.Quiet = False,
) -> None:
    """Show a text at each stage of a tokenizer."""
    with shared.running(quiet=quiet):
        if model_option and text is None:  # the one argument is then the text
            model, text = None, model
        name = shared.required_model(model, model_option)
        if text is None:
            raise InputError("No text. Give it after the model, in quotes.")
        result = trimbed.tokenize(
            name, text, merges=merges, against=against, revision=revision, trust_remote_code=trust_remote_code
        )
    shared.print_result(result, as_json)

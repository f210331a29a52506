from typing import Annotated

from typer import Option

import trimbed
from trimbed.cli import shared


def inspect(
    model: shared.Model = None,
    model_option: shared.ModelOption = None,
    why: Annotated[str | None, Option(metavar="TOKEN", help="On a result: why this token was kept or dropped.")] = None,
    revision: shared.Revision = None,
    trust_remote_code: shared.Trust = False,
    plugin: shared.Plugins = None,
    as_json: shared.Json = False,
    quiet: shared.Quiet = False,
) -> None:
    """Say whether a model is worth trimming, without downloading its weights."""
    with shared.running(plugin, quiet):
        name = shared.required_model(model, model_option)
        result = trimbed.inspect(name, revision=revision, why=why, trust_remote_code=trust_remote_code)
    shared.print_result(result, as_json)

"""A result's README.md: the source's card, with what was changed and how to repeat it put first."""

import html
import re
from typing import Any

import yaml

from trimbed.checkpoint.files import MODEL_CARD
from trimbed.report.blocks import megabytes, printable
from trimbed.report.edit import EditResult
from trimbed.source import Source

_FRONT_MATTER = re.compile(r"\s*---\n(.*?\n)??---(\n|$)", re.S)
# Edited as text: parsing and writing YAML would turn the language code `no` into `false`.
_BASE_MODEL_ENTRY = re.compile(r"^base_model(_relation)?:.*\n(?:[ -].*\n)*", re.M)


def model_card(source: Source | None, result: EditResult, recipe: dict[str, Any]) -> str:
    original = ""
    if source and MODEL_CARD in source.files and MODEL_CARD not in result.left_out:
        original = source.path(MODEL_CARD).read_text(encoding="utf-8-sig", errors="replace")
    front = _FRONT_MATTER.match(original)
    metadata, body = (front[1] or "", original[front.end() :]) if front else ("", original)
    if source and source.location is None:  # the Hub accepts only its own ids there
        metadata = _BASE_MODEL_ENTRY.sub("", metadata) + yaml.safe_dump({"base_model": source.name})

    before, after = result.before, result.after
    change = f"Its vocabulary has {after.tokens:,} tokens"
    if before:
        change += f" instead of {before.tokens:,}"
        if before.bytes and after.bytes:
            change += f", and its weights take {megabytes(after.bytes)} instead of {megabytes(before.bytes)}"
    origin = f" from <code>{html.escape(printable(result.source))}</code>" if result.source else ""
    stored = yaml.safe_dump(recipe, sort_keys=False, allow_unicode=True)
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", stored))])
    parts = [
        *([f"---\n{metadata}---"] if metadata else []),
        f"# A vocabulary made with `trimbed {result.command}`",
        f"This was made{origin}. {change}. `report.html` has the figures and checks, and `trimbed.json` the id map.",
        *map(html.escape, result.notes),
        f"To repeat it, save this as `recipe.yaml` and run `trimbed {result.command} -c recipe.yaml -o out`:",
        f"{fence}yaml\n{stored}{fence}",
        *(
            ["---", "The source's own card follows. Its figures are the source's.", body.strip()]
            if body.strip()
            else []
        ),
    ]
    return "\n\n".join(parts) + "\n"

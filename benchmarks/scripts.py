"""Measures the share of token occurrences that a script preset loses on text in that script.

python benchmarks/scripts.py CORPORA [MODEL]

A line of CORPORA/XX.news.jsonl is in a script when all its letters are. News also quotes names in other scripts.
"""

import argparse
import json
from pathlib import Path

import regex

from trimbed import TokenizerSpec
from trimbed.presets import resolve_preset

LANGUAGES = {"Latin": ["nl", "de", "en"], "Cyrillic": ["ru"], "Han": ["zh"], "Arabic": ["ar"], "Devanagari": ["hi"]}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", type=Path)
    parser.add_argument("model", nargs="?", default="FacebookAI/xlm-roberta-base")
    options = parser.parse_args()
    spec = TokenizerSpec.load(options.model)
    print("| preset | tokens kept | lost on lines in the script | lost on all lines |\n|---|--:|--:|--:|")
    for script, languages in LANGUAGES.items():
        kept = resolve_preset(f"script:{script}", spec) | spec.special_ids
        files = [options.corpora / f"{language}.news.jsonl" for language in languages]
        lines = [json.loads(line)["text"] for file in files for line in file.read_bytes().splitlines()]
        foreign = regex.compile(rf"(?V1)[\p{{L}}--\p{{Script_Extensions={script}}}]").search
        shares = []
        for texts in ([line for line in lines if not foreign(line)], lines):
            ids = [token_id for encoded in spec.encoder.encode(texts) for token_id in encoded]
            shares.append(f"{sum(token_id not in kept for token_id in ids) / len(ids):.3%}")
        print(f"| `script:{script}` | {len(kept):,} | {' | '.join(shares)} |")


if __name__ == "__main__":
    main()

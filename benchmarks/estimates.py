"""A trim's own estimate of the tokens lost, beside what other text then loses.

    python benchmarks/estimates.py CORPORA [--model MODEL] [--vocab-size 32000]

CORPORA holds XX.train.jsonl, which is trimmed on, XX.test.jsonl from the same sources, and XX.news.jsonl.
"""

import argparse
import json
import tempfile
from pathlib import Path

from tokenizers import Tokenizer

import trimbed


def share_lost(original: Tokenizer, kept: dict[str, int], file: Path) -> float:
    texts = [json.loads(line)["text"] for line in file.read_bytes().splitlines()]
    ids = [i for encoding in original.encode_batch_fast(texts, add_special_tokens=False) for i in encoding.ids]
    return sum(str(i) not in kept for i in ids) / len(ids)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpora", type=Path)
    parser.add_argument("--model", default="FacebookAI/xlm-roberta-base")
    parser.add_argument("--vocab-size", type=int, default=32_000)
    options = parser.parse_args()
    original = Tokenizer.from_pretrained(options.model)
    original.no_truncation()
    original.no_padding()
    print("| language | estimate | lost on other documents of the same sources | lost on news |\n|---|--:|--:|--:|")
    for train in sorted(options.corpora.glob("*.train.jsonl")):
        language = train.name.partition(".")[0]
        with tempfile.TemporaryDirectory() as scratch:
            out = Path(scratch, "out")
            result = trimbed.trim(options.model, out, corpus=train, vocab_size=options.vocab_size, trim_model=False)
            kept = json.loads((out / "trimbed.json").read_bytes())["id_map"]
        others = (train.with_name(f"{language}.{part}.jsonl") for part in ("test", "news"))
        shares = [result.estimate.tokens_lost, *(share_lost(original, kept, file) for file in others)]
        print(f"| {language} | {' | '.join(f'{share:.3%}' for share in shares)} |", flush=True)


if __name__ == "__main__":
    main()

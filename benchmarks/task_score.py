"""What trims of an embedding model cost on a task, as `trimbed verify --task` scores it.

    python benchmarks/task_score.py de.news.jsonl [--model MODEL] [--language de] [--sizes 32000 16000]

The file holds news in its own order, a sentence on each line. The task takes its lines in pairs: the first of each is a
query, which must find the second among those of all pairs. The trims see only the language's word list.
"""

import argparse
import json
import tempfile
from pathlib import Path

import trimbed

MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("news", type=Path)
    parser.add_argument("--model", default=MODEL)
    parser.add_argument("--language", default="de")
    parser.add_argument("--sizes", type=int, nargs="+", default=[32_000, 16_000, 4_000, 1_000])
    options = parser.parse_args()
    lines = [json.loads(line)["text"] for line in options.news.read_bytes().splitlines()]
    pairs = [{"query": first, "document": second} for first, second in zip(lines[::2], lines[1::2], strict=False)]
    print(f"{len(pairs):,} queries\n")
    print("| tokens | weights | nDCG@10 of the original | of the trim | agreement | mean cosine |")
    print("|--:|--:|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as scratch:
        task = Path(scratch, "task.json")
        task.write_text(json.dumps(pairs))
        for size in options.sizes:
            small = Path(scratch, str(size))
            trimmed = trimbed.trim(options.model, small, languages=options.language, vocab_size=size)
            found = trimbed.verify(options.model, small, task=task, corpus=options.news, max_texts=500)
            cosine = found.behaviour.figures["mean embedding cosine"]
            figures = [f"{each:.3f}" for each in (found.task.original, found.task.result, found.agreement, cosine)]
            print(f"| {size:,} | {trimmed.after.bytes / 1e6:.1f} MB | {' | '.join(figures)} |", flush=True)


if __name__ == "__main__":
    main()

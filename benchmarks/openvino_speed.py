"""OpenVINO's size, load time and latency, before and after a trim.

    python benchmarks/openvino_speed.py --train nl.train.jsonl --test nl.news.jsonl

Loading and latency are measured in fresh processes, through openvino-genai, on one text at a time.
Loading ends with the first result, since the operations set up lazily.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

os.environ["OPENVINO_TELEMETRY_OPTOUT"] = os.environ["ORT_DISABLE_TELEMETRY"] = "1"

MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
PARTS = {"tokenizer": "openvino_*tokenizer.*", "tokenizer and model": "openvino_*"}


def measure(folder: str, part: str, test: str) -> None:
    import openvino_genai as genai

    texts = [json.loads(line)["text"] for line in Path(test).read_bytes().splitlines()[:100]]
    started = time.perf_counter()
    if part == "tokenizer":
        run = genai.Tokenizer(folder).encode
    else:
        mean = genai.TextEmbeddingPipeline.PoolingType.MEAN
        run = genai.TextEmbeddingPipeline(folder, "CPU", pooling_type=mean, INFERENCE_PRECISION_HINT="f32").embed_query
    run(texts[0])
    loaded, latencies = time.perf_counter() - started, []
    for text in texts:
        started = time.perf_counter()
        run(text)
        latencies.append(time.perf_counter() - started)
    print(json.dumps([loaded, statistics.median(latencies)]))


def python(*arguments: object) -> str:
    return subprocess.check_output([sys.executable, *map(str, arguments)], text=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--train", required=True, help="the corpus to trim on")
    parser.add_argument("--test", required=True, help="JSON lines with a `text` field; the first 100 are timed")
    parser.add_argument("--model", default=MODEL)
    parser.add_argument("--vocab-size", type=int, default=32_000)
    parser.add_argument("--runs", type=int, default=3, help="fresh processes for each load time and latency")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        small, out = Path(scratch, "small"), Path(scratch, "out")
        size = ("--vocab-size", arguments.vocab_size)
        python("-m", "trimbed", "trim", arguments.model, "-o", small, "--corpus", arguments.train, *size, "-q")
        print("| exported | vocabulary | size | load | latency |\n|---|---|--:|--:|--:|")
        for part, pattern in PARTS.items():
            for label, model in (("original", arguments.model), (f"{arguments.vocab_size:,} tokens", small)):
                flags = ["--overwrite", "-q", *(["--with-model"] if part != "tokenizer" else [])]
                python("-m", "trimbed", "export", model, "-o", out, *flags)
                runs = [
                    json.loads(python(__file__, "measure", out, part, arguments.test)) for _ in range(arguments.runs)
                ]
                load, latency = map(statistics.median, zip(*runs, strict=True))
                megabytes = sum(file.stat().st_size for file in out.glob(pattern)) / 1e6
                figures = f"{megabytes:,.1f} MB | {load:.2f} s | {latency * 1000:.2f} ms"
                print(f"| {part} | {label} | {figures} |", flush=True)


if __name__ == "__main__":
    if sys.argv[1:2] == ["measure"]:
        measure(*sys.argv[2:])
    else:
        main()

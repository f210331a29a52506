"""Times every command through the CLI and the API, with peak memory, beside the peer or a baseline.

python benchmarks/run.py CORPORA --peer PEER_ENVIRONMENT/bin/trimbed [--only REGEX] [--runs N]

CORPORA holds mixed.jsonl, code.jsonl, and XX.train.jsonl and XX.news.jsonl for nl and zh. Run it twice: the
first run downloads the models and fills the bytecode caches.
The CLI and the reference are timed as whole processes. The API is the call alone, in a fresh process.
"""

import argparse
import json
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from functools import partial
from multiprocessing import get_context
from pathlib import Path

XLM_R, M_BERT = "FacebookAI/xlm-roberta-base", "google-bert/bert-base-multilingual-cased"
SMOL, BERT = "HuggingFaceTB/SmolLM2-135M-Instruct", "google-bert/bert-base-uncased"
MINILM, SMALL_MINILM = (
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
    "sentence-transformers/all-MiniLM-L6-v2",
)
NAMES = {
    XLM_R: "XLM-R",
    M_BERT: "mBERT",
    SMOL: "SmolLM2",
    BERT: "BERT",
    MINILM: "multilingual MiniLM",
    SMALL_MINILM: "MiniLM-L6",
}
ONNX_MINILM = "Xenova/all-MiniLM-L6-v2"
TEN_TOKENIZERS = [XLM_R, M_BERT, SMOL, BERT, "openai-community/gpt2", "google-t5/t5-small", "FacebookAI/roberta-base"]
TEN_TOKENIZERS += ["openai/whisper-tiny", "google-bert/bert-base-cased", "EleutherAI/pythia-70m"]
TWENTY_LANGUAGES = "ar bg cs de el en es fi fr he hi it ja ko nl pl pt ru tr zh"
FLAGS = {
    "keep_presets": "--keep-preset",
    "languages": "--language",
    "output": "-o",
    "add_token_files": "--add-token-file",
}
LONG_SECONDS = 22  # a longer run is not repeated
TRIMBED = str(Path(sys.executable).with_name("trimbed"))
API = """import json, sys, time, trimbed
function, (arguments, options) = getattr(trimbed, sys.argv[1]), json.loads(sys.argv[2])
started = time.perf_counter()
function(*arguments, **options)
print(time.perf_counter() - started)"""


@dataclass
class Case:
    label: str
    command: str
    arguments: list
    options: dict
    reference: tuple = ()  # its name, then its command line
    prepare: object = None

    def command_line(self):
        line = [TRIMBED, self.command, *self.arguments]
        for key, values in self.options.items():
            flag = FLAGS.get(key, "--" + key.replace("_", "-"))
            for value in values if isinstance(values, list) else [values]:
                line += [flag] if value is True else [flag, value]
        return line


def cases(corpora, peer):
    def baseline(name, *arguments):
        return (name, sys.executable, Path(__file__).with_name("baselines.py"), *arguments)

    def recipe(model, corpus):
        datasets = [{"path": "json", "data_files": corpus}]
        content = {"model": model, "corpus": {"datasets": datasets}, "selection": {"min_count": 1}}
        return lambda: Path("recipe.yaml").write_text(json.dumps(content))

    def made(name, *arguments):
        return partial(in_own_process, name, *arguments)

    def trimmed(model):
        return partial(measure, [TRIMBED, "trim", model, "--language", "nl", "--vocab-size", 16000, "-o", "made"])

    names = ("mixed", "code", "zh.train", "nl.train", "nl.news")
    mixed, code, chinese, dutch, news = (str(corpora / f"{name}.jsonl") for name in names)
    out, latin = {"output_dir": "out"}, {"keep_presets": "script:Latin"}
    yield Case("", "--help", [], {}, ("peer", peer, "--help"))
    yield Case("", "presets", [], {}, ("peer", peer, "presets"))
    for model in (XLM_R, BERT):
        yield Case(NAMES[model], "inspect", [model], {}, ("peer", peer, "inspect", "-m", model))
        reference = ("peer", peer, "trim", "-m", model, "--keep-preset", "script:Latin", "-o", "out")
        yield Case(f"{NAMES[model]}, `script:Latin`", "trim", [model], latin | out, reference)
    reference = ("peer", peer, "trim", "-c", "recipe.yaml", "-o", "out")
    yield Case("XLM-R, Dutch corpus", "trim", [XLM_R], {"corpus": dutch} | out, reference, recipe(XLM_R, dutch))
    yield Case("XLM-R, `--language nl`", "trim", [XLM_R], {"languages": "nl", "vocab_size": 32000} | out)
    yield Case("XLM-R, 20 languages", "trim", [XLM_R], {"languages": TWENTY_LANGUAGES.split()} | out)
    yield Case("MiniLM-L6 in ONNX", "trim", [ONNX_MINILM], {"languages": "en", "vocab_size": 16000} | out)
    for model, corpus in ((MINILM, dutch), (SMALL_MINILM, code)):
        label = f"{NAMES[model]}, {'code' if corpus == code else 'Dutch'}, `--min-agreement 0.99`"
        yield Case(label, "trim", [model], {"corpus": corpus, "min_agreement": 0.99} | out)
    yield Case("8 GB in shards", "trim", ["made"], latin | out, prepare=made("large_checkpoint", Path("made"), XLM_R))
    for label, corpus in (("mixed", mixed), ("code", code), ("Chinese", chinese)):
        for model in (XLM_R, M_BERT, SMOL):
            reference = ("peer", peer, "count", "-c", "recipe.yaml", "-o", "out")
            options = {"corpus": corpus, "output": "out"}
            yield Case(f"{NAMES[model]}, {label}", "count", [model], options, reference, recipe(model, corpus))
    for label, *making in (
        ("mixed, tenfold", "tenfold"),
        ("one line", "one_line", " "),
        ("one line, no spaces", "one_line", ""),
    ):
        prepare = made(making[0], Path(mixed), Path("made.jsonl"), *making[1:])
        yield Case(f"XLM-R, {label}", "count", [XLM_R], {"corpus": "made.jsonl", "output": "out"}, prepare=prepare)
    for model in (XLM_R, BERT):
        text = "Zürich lies on a lake."
        yield Case(NAMES[model], "tokenize", [model, text], {}, baseline("transformers", "tokenize", model, text))
        yield Case(NAMES[model], "export", [model], out, baseline("stock converter, unchecked", "export", model, "out"))
    for label, corpus in (("Dutch news", news), ("code", code)):
        reference = baseline("transformers", "compare", corpus, M_BERT, SMOL)
        yield Case(f"mBERT and SmolLM2, {label}", "compare", [M_BERT, SMOL], {"corpus": corpus}, reference)
        reference = baseline("transformers", "compare", corpus, *TEN_TOKENIZERS)
        yield Case(f"ten tokenizers, {label}", "compare", TEN_TOKENIZERS, {"corpus": corpus}, reference)
    for model in (MINILM, SMALL_MINILM):
        reference = baseline("embeddings alone", "verify", model, "made", news)
        yield Case(NAMES[model], "verify", [model, "made"], {"corpus": news}, reference, trimmed(model))
    for label, corpus in (("Dutch", dutch), ("code", code)):
        options = {"corpus": corpus} | out
        reference = baseline("tokenizers", "train", corpus, 32000, "out")
        yield Case(f"BPE, {label}", "train", [], options | {"family": "bpe", "vocab_size": 32000}, reference)
        superwords = {"family": "bpe", "vocab_size": 32000, "superwords": True}
        yield Case(f"BPE, {label}, `--superwords`", "train", [], options | superwords, reference)
        reference = baseline("transformers", "retrain", SMOL, corpus, 16000, "out")
        yield Case(f"SmolLM2, {label}", "retrain", [SMOL], options | {"vocab_size": 16000}, reference)
        reference = baseline("transformers", "extend", SMOL, corpus, 2000, "out")
        yield Case(f"SmolLM2, {label}", "extend", [SMOL], options | {"new_tokens": 2000}, reference)
    for model, count in ((SMOL, 100), (SMOL, 50_000), (M_BERT, 50_000), (XLM_R, 50_000)):
        reference = baseline("transformers", "add_words", model, "made.txt", "out")
        prepare = made("word_list", Path(mixed), Path("made.txt"), count)
        options = {"add_token_files": "made.txt"} | out
        yield Case(f"{NAMES[model]}, {count:,} given words", "extend", [model], options, reference, prepare)


def _make(name, *arguments):
    import synthetic

    getattr(synthetic, name)(*arguments)


def in_own_process(name, *arguments):
    """A child's peak memory starts at its parent's, so this process must stay small."""
    with get_context("spawn").Pool(1) as pool:
        pool.apply(_make, (name, *arguments))


def remove(name):
    shutil.rmtree(name) if Path(name).is_dir() else Path(name).unlink(missing_ok=True)


def measure(command):
    """Seconds, peak megabytes and stdout."""
    remove("out")
    os.sync()
    with tempfile.TemporaryFile("w+") as stdout, tempfile.TemporaryFile("w+") as stderr:
        started = time.perf_counter()
        process = subprocess.Popen(list(map(str, command)), stdout=stdout, stderr=stderr)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        stdout.seek(0), stderr.seek(0)
        if status:
            sys.exit(f"{command} failed:\n{stderr.read()[-2000:]}")
        return seconds, usage.ru_maxrss * 1024 / 1e6, stdout.read()


def typical(runs):
    return statistics.median(run[0] for run in runs), max(run[1] for run in runs)


def row(case, runs):
    if case.prepare:
        case.prepare()
    # In turns, so that a slow minute of the machine falls on both.
    ours, theirs = [], []
    for _ in range(runs):
        if not ours or ours[0][0] < LONG_SECONDS:
            ours.append(measure(case.command_line()))
        if case.reference and (not theirs or theirs[0][0] < LONG_SECONDS):
            theirs.append(measure(case.reference[1:]))
    seconds, memory = typical(ours)
    cells = [f"`{case.command}`", case.label, f"{seconds:.2f} s", "", f"{memory:,.0f} MB", "", "", "", ""]
    if case.command not in ("--help", "presets") and seconds < 60:
        call = [sys.executable, "-c", API, case.command, json.dumps([case.arguments, case.options])]
        cells[3] = f"{float(measure(call)[2]):.2f} s"
    if case.reference:
        their_seconds, their_memory = typical(theirs)
        ratio = their_seconds / seconds
        cells[5:] = [case.reference[0], f"{their_seconds:.1f} s", f"{their_memory:,.0f} MB", f"{ratio:.1f}x"]
    for name in ("made", "made.jsonl", "made.txt"):
        remove(name)
    return f"| {' | '.join(cells)} |"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpora", type=Path)
    parser.add_argument("--peer", type=Path, required=True)
    parser.add_argument("--only", default="", help="a regular expression over each case's command and input")
    parser.add_argument("--runs", type=int, default=3, help="runs of the CLI and of the reference")
    options = parser.parse_args()
    # Without cached bytecode a process spends its time compiling, and the more so the more it imports.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    wanted = [
        case
        for case in cases(options.corpora.resolve(), options.peer.absolute())
        if re.search(options.only, f"{case.command} {case.label}")
    ]
    print("| command | input | CLI | API | memory | reference | its time | its memory | speed-up |")
    print("|---|---|--:|--:|--:|---|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        for case in wanted:
            print(row(case, options.runs), flush=True)


if __name__ == "__main__":
    main()

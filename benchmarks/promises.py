"""Trims a tokenizer, paired with a tiny random model, and holds the result to its promises on whole corpora.

python benchmarks/promises.py CORPORA TOKENIZER_FOLDER...

Every line of CORPORA/*.news.jsonl and the start of CORPORA/code.jsonl is encoded by transformers with both tokenizers.
"""

import argparse
import json
import shutil
import tempfile
from pathlib import Path

import transformers

import trimbed


def texts_of(path, limit=None):
    return [json.loads(line)["text"] for line in path.read_text(encoding="utf-8").split("\n")[:limit] if line]


def judge(source, result, texts):
    old, new = map(transformers.AutoTokenizer.from_pretrained, (source, result))
    kept = new.get_vocab().keys()
    before, after = (side(texts, add_special_tokens=False) for side in (old, new))
    surviving = [at for at in range(len(texts)) if kept >= set(before.tokens(at))]
    changed = sum(before.tokens(at) != after.tokens(at) for at in surviving)
    decoded = zip(old.batch_decode(before.input_ids), new.batch_decode(after.input_ids), strict=True)
    return len(surviving), changed, sum(one != other for one, other in decoded)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", type=Path)
    parser.add_argument("tokenizers", type=Path, nargs="+")
    options = parser.parse_args()
    texts = [text for path in sorted(options.corpora.glob("*.news.jsonl")) for text in texts_of(path)]
    texts += [text[:4000] for text in texts_of(options.corpora / "code.jsonl", 300)]
    trims = {
        "script:Latin": {"keep_presets": "script:Latin"},
        "ru, 16,000": {"corpus": options.corpora / "ru.train.jsonl", "languages": "ru", "vocab_size": 16_000},
    }
    print(
        f"| tokenizer | trim | tokens | of {len(texts):,} texts, surviving | of those, changed | decoded differently |"
    )
    print("|---|---|--:|--:|--:|--:|")
    for folder in options.tokenizers:
        with tempfile.TemporaryDirectory() as scratch:
            source, out = shutil.copytree(folder, Path(scratch, "source")), Path(scratch, "out")
            tokenizer = transformers.AutoTokenizer.from_pretrained(source)
            shape = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
            config = transformers.LlamaConfig(vocab_size=len(tokenizer), eos_token_id=tokenizer.eos_token_id, **shape)
            transformers.LlamaForCausalLM(config).save_pretrained(source)
            for name, selection in trims.items():
                result = trimbed.trim(source, out, verify_model=True, overwrite=True, **selection)
                figures = " | ".join(f"{figure:,}" for figure in (result.after.tokens, *judge(source, out, texts)))
                print(f"| {folder.name} | {name} | {figures} |", flush=True)


if __name__ == "__main__":
    main()

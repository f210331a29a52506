"""What a user would write with the usual libraries, for the commands that the peer lacks.

python benchmarks/baselines.py NAME ARGUMENT...
"""

import json
import os
import sys
from pathlib import Path

os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"


def batches(corpus, size=1000):
    batch = []
    with open(corpus, encoding="utf-8") as lines:  # noqa: PTH123
        for line in lines:
            batch.append(json.loads(line)["text"])
            if len(batch) == size:
                yield batch
                batch = []
    yield from [batch] * bool(batch)


def tokenize(model, text):
    from transformers import AutoTokenizer

    print(AutoTokenizer.from_pretrained(model)(text, return_offsets_mapping=True))


def compare(corpus, *models):
    from transformers import AutoTokenizer

    tokenizers = [AutoTokenizer.from_pretrained(model) for model in models]
    print(len(tokenizers[0].get_vocab().keys() & tokenizers[1].get_vocab().keys()))
    for tokenizer in tokenizers:
        print(sum(len(ids) for batch in batches(corpus) for ids in tokenizer(batch, verbose=False).input_ids))


def verify(original, result, corpus):
    from sentence_transformers import SentenceTransformer

    texts = next(batches(corpus, 100))
    print(abs(SentenceTransformer(original).encode(texts) - SentenceTransformer(result).encode(texts)).max())


def export(model, out):
    import openvino
    from openvino_tokenizers import convert_tokenizer
    from transformers import AutoTokenizer

    for index, part in enumerate(convert_tokenizer(AutoTokenizer.from_pretrained(model), with_detokenizer=True)):
        openvino.save_model(part, f"{out}/{index}.xml", compress_to_fp16=False)


def train(corpus, size, out):
    from tokenizers import ByteLevelBPETokenizer

    tokenizer = ByteLevelBPETokenizer()
    tokenizer.train_from_iterator(batches(corpus), int(size), show_progress=False)
    tokenizer.save(out)


def retrain(model, corpus, size, out):
    from transformers import AutoModel, AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(model).train_new_from_iterator(batches(corpus), int(size))
    _save_resized(AutoModel.from_pretrained(model), tokenizer, out)


def extend(model, corpus, count, out):
    """The usual recipe: train anew, and add the tokens that the model lacks."""
    from transformers import AutoModel, AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(model)
    known, trained = (
        tokenizer.get_vocab(),
        tokenizer.train_new_from_iterator(batches(corpus), 3 * int(count)).get_vocab(),
    )
    tokenizer.add_tokens([token for token in sorted(trained, key=trained.get) if token not in known][: int(count)])
    _save_resized(AutoModel.from_pretrained(model), tokenizer, out)


def add_words(model, file, out):
    from transformers import AutoModel, AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(model)
    tokenizer.add_tokens(Path(file).read_text(encoding="utf-8").split())
    _save_resized(AutoModel.from_pretrained(model), tokenizer, out)


def _save_resized(model, tokenizer, out):
    model.resize_token_embeddings(len(tokenizer))
    model.save_pretrained(out)
    tokenizer.save_pretrained(out)


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])

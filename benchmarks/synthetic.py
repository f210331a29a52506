"""Large inputs, made on the spot, for seeing that memory does not grow with them."""

import json
import shutil
from collections import Counter
from itertools import islice

import gguf
import numpy as np

from trimbed.formats.huggingface.weights.safetensors_file import TensorInfo, fill_weights, lay_out_weights
from trimbed.source import Source


def large_checkpoint(folder, tokenizer_from):
    """8 GB in four shards: a 2 GB embedding table and head for that tokenizer's 250,002 tokens, and 4 GB of layers."""
    folder.mkdir()
    shutil.copy(Source.open(tokenizer_from).path("tokenizer.json"), folder)
    config = {"model_type": "llama", "vocab_size": 250_002, "hidden_size": 4096, "eos_token_id": 2}
    shards = [{name: (250_002, 4096)} for name in ("model.embed_tokens.weight", "lm_head.weight")]
    shards += [
        {f"model.layers.{n}.mlp.up_proj.weight": (16_384, 4096) for n in range(first, first + 15)} for first in (0, 15)
    ]
    noise, weight_map = np.random.default_rng(0).integers(0, 256, (1 << 24) + 1, np.uint8), {}
    for number, shapes in enumerate(shards):
        tensors = [TensorInfo(name, "BF16", shape, 2 * shape[0] * shape[1]) for name, shape in shapes.items()]
        size = sum(tensor.nbytes for tensor in tensors)
        blocks = (noise[: size - start] for start in range(0, size, len(noise)))
        shard = folder / f"model-{number}.safetensors"
        lay_out_weights(shard, tensors, {"format": "pt"})
        fill_weights(shard, blocks)
        weight_map |= dict.fromkeys(shapes, f"model-{number}.safetensors")
    (folder / "model.safetensors.index.json").write_text(json.dumps({"weight_map": weight_map}))
    (folder / "config.json").write_text(json.dumps(config))


def tenfold(corpus, target):
    """Ten copies, each with its vowels and some consonants rotated, so that the words are new."""
    with target.open("w", encoding="utf-8") as out:
        for copy in range(10):
            rings = (("aeiou", copy % 5), ("rst", copy // 5), ("аеиоу", copy % 5))
            table = {ord(a): b for ring, by in rings for a, b in zip(ring, ring[by:] + ring[:by], strict=True)}
            with corpus.open(encoding="utf-8") as lines:
                for line in lines:
                    out.write(
                        json.dumps({"text": json.loads(line)["text"].translate(table)}, ensure_ascii=False) + "\n"
                    )


def one_line(corpus, target, separator):
    words, size = [], 0
    with corpus.open(encoding="utf-8") as lines:
        while size < 20_000_000:
            words.append(separator.join(json.loads(next(lines))["text"].split()))
            size += len(words[-1].encode())
    target.write_text(json.dumps({"text": separator.join(words)}, ensure_ascii=False) + "\n", encoding="utf-8")


def large_gguf(small, path):
    """4 GB with the metadata of `small`: an embedding of 1.6 GB, and 18 other tensors."""
    reader = gguf.GGUFReader(small)
    writer = gguf.GGUFWriter(path, reader.fields["general.architecture"].contents())
    for key, field in reader.fields.items():
        if not key.startswith(("GGUF.", "general.")):
            writer.add_key_value(key, field.contents(), *field.types)
    shapes = {"token_embd.weight": (len(reader.fields["tokenizer.ggml.tokens"].data), 16_384)}
    shapes |= {f"blk.{layer}.ffn_up.weight": (4096, 16_384) for layer in range(18)}
    for name, shape in shapes.items():
        writer.add_tensor_info(name, shape, np.dtype(np.float16), 2 * shape[0] * shape[1])
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_ti_data_to_file()
    for shape in shapes.values():
        writer.write_tensor_data(np.ones(shape, np.float16))
    writer.close()


def word_list(corpus, target, count):
    """The commonest words of eight letters or more, one on each line."""
    with corpus.open(encoding="utf-8") as lines:
        words = Counter(word for line in lines for word in json.loads(line)["text"].split())
    long_words = (word for word, _ in words.most_common() if len(word) >= 8 and word.isalpha())
    target.write_text("\n".join(islice(long_words, count)), encoding="utf-8")

"""A tokenizer.json as lossless data, its renumbering, and the only calls into `tokenizers`."""

from trimbed.vocab.spec import TokenizerSpec

__all__ = ["TokenizerSpec"]

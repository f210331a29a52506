"""The built-in handlers. Importing a module registers those in it."""

from trimbed.openvino.handlers import (
    bpe,
    decoders,
    normalizers,
    post_processors,
    pre_tokenizers,
    precompiled,
    unigram,
    words,
)

__all__ = ["bpe", "decoders", "normalizers", "post_processors", "pre_tokenizers", "precompiled", "unigram", "words"]

"""The handler for `Precompiled`, SentencePiece's table of replacements.

OpenVINO applies the table as SentencePiece does, longest key first. `tokenizers` goes grapheme by grapheme: one of
under six bytes is replaced whole by the value of the shortest key that it starts with, and any other character by
character. So short graphemes are bracketed, and the table gets one key for use inside brackets and one for outside.
"""

import base64
from functools import cache

from trimbed.openvino.registry import Unsupported, register_handler
from trimbed.openvino.steps import CLOSE, DIVIDE, OPEN, Later, Replace, Step, Table
from trimbed.vocab.spec import TokenizerSpec

_SHORT_BYTES = 5
_JOINS = r"[\p{Grapheme_Extend}\p{Mc}\x{200d}\x{e33}\x{eb3}\x{1f3fb}-\x{1f3ff}]"
_STANDS_ALONE = (
    r"\p{Cc}\p{Zl}\p{Zp}\x{ad}\x{61c}\x{180e}\x{200b}\x{200e}\x{200f}\x{202a}-\x{202e}\x{2060}-\x{206f}\x{feff}"
)
_ONE, _TWO, _THREE = r"[\x00-\x7f]", r"[\x{80}-\x{7ff}]", r"[\x{800}-\x{ffff}]"  # by length in UTF-8
_MARK_OF_TWO = f"(?={_JOINS}){_TWO}"
_SHORT_GRAPHEME = (
    rf"\r\n|(?=[^{_STANDS_ALONE}]{_JOINS})(?:(?!{_JOINS})|(?<![^{_STANDS_ALONE}]))"
    f"(?:{_ONE}{_TWO}{_MARK_OF_TWO}|{_ONE}.|{_TWO}(?:{_TWO}|{_THREE})|{_THREE}{_TWO})(?!{_JOINS})"
)
_BRACKETS = f"(?|{DIVIDE}()[^{OPEN}{CLOSE}]*{CLOSE}|{OPEN}([^{OPEN}{DIVIDE}{CLOSE}]*){CLOSE})"


@register_handler("normalizer", "Precompiled")
def precompiled(spec: TokenizerSpec, precompiled_charsmap: str | None) -> list[Step]:
    if not precompiled_charsmap:
        raise Unsupported("its table is empty")
    return [
        Replace(_SHORT_GRAPHEME, f"{OPEN}$0{CLOSE}"),
        Later(lambda: [Table(_rules(precompiled_charsmap))]),
        Replace(_BRACKETS, "$1"),
    ]


@cache
def _rules(charsmap: str) -> dict[str, str]:
    short = _short_entries(base64.b64decode(charsmap))
    shortest = {key: value for key, value in short.items() if not any(key[:end] in short for end in range(len(key)))}
    alone = {key: value for key, value in shortest.items() if len(key) == 1}
    return alone | {OPEN + key: value + DIVIDE for key, value in shortest.items()}


def _short_entries(charsmap: bytes) -> dict[str, str]:
    from sentencepiece import SentencePieceNormalizer
    from sentencepiece.sentencepiece_model_pb2 import NormalizerSpec

    stored = SentencePieceNormalizer(normalizer_spec=NormalizerSpec(precompiled_charsmap=charsmap))
    return {key: value for key, value in stored.decompile() if len(key.encode()) <= _SHORT_BYTES}

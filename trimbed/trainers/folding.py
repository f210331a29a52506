"""Shortens text whose words are only to be counted, by putting each repeat in once.

Text is cut before each space that a letter follows. The chunks can be put together in any order, and each still has
the same kind of neighbour. So those that occur equally often are joined into one text, which counts that many times:

>>> list(folded(["To be or not to be or not."]))
[('To not.', 1), ('a be or a', 2), ('a a', -2), ('a not to a', 1), ('a a', -1)]

The frame keeps the chunks from the two ends of a text, which a pipeline may treat differently. It is then taken off.
This holds only for a tokenizer that starts afresh at such a space.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain

from trimbed.vocab import TokenizerSpec

_SPACE_BEFORE_A_LETTER = re.compile(r" (?=[^\W\d_])")
_CHUNKS_IN_A_TEXT = 200


def folded(texts: Iterable[str]) -> Iterator[tuple[str, int]]:
    """Texts, and how many times each counts."""
    ends = Counter[str]()

    def middle_of(text: str) -> list[str]:
        chunks = _SPACE_BEFORE_A_LETTER.split(text)
        ends[text if len(chunks) < 3 else f"{chunks[0]} {chunks[-1]}"] += 1
        return chunks[1:-1]

    middles = Counter(chain.from_iterable(map(middle_of, texts)))
    yield from ends.items()

    by_times = defaultdict(list)
    for chunk, times in middles.items():
        by_times[times].append(chunk)
    for times, chunks in by_times.items():
        starts = range(0, len(chunks), _CHUNKS_IN_A_TEXT)
        for start in starts:
            yield " ".join(["a", *chunks[start : start + _CHUNKS_IN_A_TEXT], "a"]), times
        yield "a a", -times * len(starts)


def has_phrases(spec: TokenizerSpec) -> bool:
    """Whether one of its tokens reaches across a place where `folded` cuts."""
    return any(form and _SPACE_BEFORE_A_LETTER.search(form, 1) for form in spec.surface_forms.values())

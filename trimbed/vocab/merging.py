"""Replays BPE on one word, as `tokenizers` does it: always the best-ranked pair, leftmost first.

With the merges (l, o) and (lo, w), `l o w e r` becomes `lo w e r`, then `low e r`.
"""

from collections.abc import Iterator
from typing import NamedTuple

from trimbed.vocab.spec import TokenizerSpec


class Merge(NamedTuple):
    rank: int
    left: str
    right: str


class Merger:
    def __init__(self, spec: TokenizerSpec) -> None:
        self._spec = spec
        self._ranks = {pair: rank for rank, pair in enumerate(spec.merges)}

    def replay(self, symbols: list[str]) -> Iterator[Merge]:
        """Merge `symbols` in place, yielding after each merge."""
        rank_of, never = self._ranks.get, len(self._spec.merges)
        ranks = [rank_of(pair, never) for pair in zip(symbols, symbols[1:], strict=False)]  # noqa: RUF007
        while ranks and (best := min(ranks)) < never:
            at = ranks.index(best)
            left, right = symbols[at], symbols.pop(at + 1)
            merged = symbols[at] = self._spec.merge_result(left, right)
            del ranks[at]
            if at > 0:
                ranks[at - 1] = rank_of((symbols[at - 1], merged), never)
            if at < len(ranks):
                ranks[at] = rank_of((merged, symbols[at + 1]), never)
            yield Merge(best, left, right)

    def last_merges(self, token: str) -> list[Merge]:
        """The merge that completes `token` when its own text is encoded; none if merging never arrives at it.

        No merge crosses the edges of a token that encoding produces, so it is built this way in every context.
        There are several only when the token reads in several ways: `###` is a marked `#`, or three of them.
        """
        spec, found = self._spec, []
        for starts in (True, False) if spec.prefix and token.startswith(spec.prefix) else (True,):
            for ends in (False, True) if spec.suffix and token.endswith(spec.suffix) else (False,):
                text = token.removeprefix("" if starts else spec.prefix).removesuffix(spec.suffix if ends else "")
                symbols = characters_as_tokens(spec, text, starts_word=starts, ends_word=ends)
                applied = list(self.replay(symbols))
                if applied and symbols == [token]:
                    found.append(applied[-1])
        return found


def characters_as_tokens(spec: TokenizerSpec, text: str, starts_word: bool = True, ends_word: bool = True) -> list[str]:
    """One token per character, marked for its place in the word. They need not be in the vocabulary."""
    symbols = [spec.prefix + character for character in text] if spec.prefix else list(text)
    if symbols and starts_word:
        symbols[0] = text[0]
    if symbols and ends_word:
        symbols[-1] += spec.suffix
    return symbols

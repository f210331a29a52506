"""What a corpus costs in tokens: the scorecard of `compare`."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from operator import add

import numpy as np
from numpy.typing import NDArray

from trimbed.corpus.counting.engine import CountingEngine
from trimbed.corpus.counting.shards import Sample, Shard, batches_of, count_batches, shards
from trimbed.corpus.sources import TextSource
from trimbed.evaluation.words import whole_words
from trimbed.progress import byte_progress
from trimbed.results.compare import Cost, ScorecardResult, TokenizerScore
from trimbed.trainers.patterns import keeps_phrases
from trimbed.vocab import TokenizerSpec
from trimbed.vocab.meanings import matching_ids

# Finding whole words takes offsets, which only the slow engine has. So each shard gives it a sample.
_SAMPLED_CHARACTERS = 60_000


@dataclass(frozen=True)
class _Usage:
    """Of one tokenizer, on some text."""

    counts: NDArray[np.float64]  # by id
    size: int  # of the text, in bytes
    words: int
    whole_words: float  # out of `judged_words`; both are scaled up from the sample
    judged_words: float

    def __add__(self, other: "_Usage") -> "_Usage":
        return _Usage(*map(add, vars(self).values(), vars(other).values()))

    def cost(self, spec: TokenizerSpec) -> Cost:
        tokens = int(self.counts.sum())
        unknown = 0 if spec.unk_id is None else int(self.counts[spec.unk_id])
        return Cost(
            tokens=tokens,
            tokens_per_word=tokens / self.words,
            bytes_per_token=self.size / max(tokens, 1),
            unknown_rate=unknown / max(tokens, 1),
            whole_words=self.whole_words / self.judged_words if self.judged_words else None,
            vocabulary_used=int((self.counts > 0).sum()) / len(spec.tokens),
        )


def scorecard(names: Sequence[str], specs: Sequence[TokenizerSpec], sources: Sequence[TextSource]) -> ScorecardResult:
    """For all the tokenizers in one pass, since stdin and iterators cannot be read twice."""
    engines = [CountingEngine(spec) for spec in specs]
    by_source = [_usages(specs, engines, source) for source in sources]
    result = ScorecardResult(sources=[source.summary() for source in sources])
    for index, (name, spec) in enumerate(zip(names, specs, strict=True)):
        usages = [each[index] for each in by_source]
        costs = [usage.cost(spec) for usage in usages]
        shared = len(matching_ids(specs[0], spec))
        result.tokenizers.append(TokenizerScore(name, len(spec.tokens), shared, costs, _evenness(costs)))
        if usages:
            result.costs.append(reduce(add, usages).cost(spec))
    return result


def _evenness(costs: Sequence[Cost]) -> float | None:
    if len(costs) < 2 or any(cost.is_flattered for cost in costs):
        return None
    lengths = [cost.bytes_per_token for cost in costs]
    return min(lengths) / max(lengths)


def _usages(specs: Sequence[TokenizerSpec], engines: Sequence[CountingEngine], source: TextSource) -> list[_Usage]:
    totals = [_Usage(np.zeros(spec.size), 0, 0, 0, 0) for spec in specs]
    with byte_progress("Counting", source.total_bytes) as advance:
        for shard in shards(source.windows(whole_lines=any(map(keeps_phrases, specs))), Sample()):
            totals = list(map(add, totals, _shard_usages(specs, engines, shard)))
            advance(source.bytes_read or totals[0].size)
    return totals


def _shard_usages(specs: Sequence[TokenizerSpec], engines: Sequence[CountingEngine], shard: Shard) -> list[_Usage]:
    # A window of a long text starts with the end of the one before, which must not count twice.
    windows = shard.main + shard.held_out
    words = sum(len(text.split()) - len(text[:shared].split()) for text, shared in windows)
    texts = [text[shared:] for text, shared in windows]
    size = sum(len(text.encode()) for text in texts)
    stride = max(1, math.ceil(sum(map(len, texts)) / _SAMPLED_CHARACTERS))

    batches = batches_of(shard)
    usages = []
    for spec, engine in zip(specs, engines, strict=True):
        counts = np.zeros(spec.size)
        for part in count_batches(engine, batches):
            counts[part.ids] += part.counts
        whole, judged = whole_words(spec, texts[::stride])
        usages.append(_Usage(counts, size, words, whole * stride, judged * stride))
    return usages

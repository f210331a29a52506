"""Counts a corpus's sources: hands out the work, and adds up what comes back.

Workers read their own shares. A share that one cannot read, because it lacks the file or meets a bad row, is read
by the client, which sends out its text. The client takes the shares in order, so it fails where one reader would.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from itertools import groupby
from typing import Any

from trimbed.corpus.counting.counts import SourceCounts
from trimbed.corpus.counting.engine import CountingEngine
from trimbed.corpus.counting.machine import default_workers
from trimbed.corpus.counting.plan import Share, plan
from trimbed.corpus.counting.shards import (
    SHARD_CHARACTERS,
    Sample,
    Totals,
    WeightedBatch,
    batches_of,
    count_batches,
    shards,
)
from trimbed.corpus.counting.token_ids import IdCounter
from trimbed.corpus.counting.worker import Counted, Outcome, Workers, pack_job
from trimbed.corpus.sources import TextSource, documents_of, windows_of
from trimbed.errors import InputError
from trimbed.progress import byte_progress, say
from trimbed.recipe import Corpus
from trimbed.threads import quick_turns
from trimbed.trainers.patterns import keeps_phrases
from trimbed.vocab import TokenizerSpec

_SHARES_AHEAD_PER_WORKER = 4


def count_sources(
    spec: TokenizerSpec, corpus: Corpus, sources: Sequence[TextSource], engine: CountingEngine, sample: Sample
) -> list[SourceCounts]:
    """`engine` counts if this process works alone. Otherwise it only collects the workers' logs."""
    for source in sources:
        source.start_reading(whole_lines=keeps_phrases(spec))
    others = _other_processes(spec, corpus, sources)
    results = []
    with others or _one_thread(engine) as workers:
        shares = plan(sources, workers.how_many()) if others else map(Share, range(len(sources)))
        client = _Client(spec, workers, engine, sample)
        for place, handed_out in groupby(_handed_out(shares, workers), lambda pair: pair[0].source):
            source = sources[place]
            with byte_progress(f"Counting source {place + 1} of {len(sources)}", source.total_bytes) as advance:
                main, held_out = client.count(source, handed_out, advance).tallies()
            results.append(SourceCounts(source.name, source.dataset.weight, source.documents_read, main, held_out))
    return results


def _other_processes(
    spec: TokenizerSpec, corpus: Corpus, sources: Sequence[TextSource]
) -> AbstractContextManager[Workers] | None:
    if corpus.scheduler and corpus.workers:
        raise InputError("--workers is for this machine, and --scheduler counts on a cluster. Give one of them.")
    count = corpus.workers or default_workers(sum(source.total_bytes or 0 for source in sources))
    if count == 1 and not corpus.scheduler:
        return None
    job = pack_job(spec, corpus.reference_engine, [source.reading for source in sources])
    if corpus.scheduler:
        from trimbed.corpus.counting.cluster import cluster_workers

        return cluster_workers(corpus.scheduler, job)
    from trimbed.corpus.counting.processes import process_workers

    return process_workers(count, job)


@contextmanager
def _one_thread(engine: CountingEngine) -> Iterator[Workers]:
    """So that reading overlaps counting. The engine itself uses every core."""

    def count(batches: list[WeightedBatch]) -> Counted:
        return Counted(count_batches(engine, batches))

    def submit(shard: Any) -> Any:
        return thread.submit(count, batches_of(shard))

    with quick_turns(), ThreadPoolExecutor(1) as thread:
        yield Workers(submit=submit, how_many=lambda: 1)


def _handed_out(shares: Iterable[Share], workers: Workers) -> Iterator[tuple[Share, Any]]:
    """Each share in order, with its future if a worker has it. Later ones, of any source, are under way by then."""
    ahead: deque[tuple[Share, Any]] = deque()
    for share in shares:
        ahead.append((share, workers.submit(share) if share.is_for_a_worker else None))
        while len(ahead) > _SHARES_AHEAD_PER_WORKER * workers.how_many():
            yield ahead.popleft()
    while ahead:
        yield ahead.popleft()


class _Client:
    def __init__(self, spec: TokenizerSpec, workers: Workers, engine: CountingEngine, sample: Sample) -> None:
        self._spec = spec
        self._workers = workers
        self._engine = engine
        self._sample = sample
        self._has_stood_in = False

    def count(
        self, source: TextSource, handed_out: Iterable[tuple[Share, Any]], advance: Callable[[int], None]
    ) -> Totals:
        totals = Totals(self._spec.size)
        tokenized = IdCounter(self._spec)
        futures = self._futures(source, handed_out, tokenized)
        for done, outcome in enumerate(self._outcomes(futures), 1):
            if isinstance(outcome, InputError):
                raise outcome
            totals.add(outcome.parts)
            if outcome.log:
                self._engine.log.add(outcome.log)
            advance(source.bytes_read or done * SHARD_CHARACTERS)
        source.require_text()
        totals.add(tokenized.parts())
        return totals

    def _futures(
        self, source: TextSource, handed_out: Iterable[tuple[Share, Any]], tokenized: IdCounter
    ) -> Iterator[Any]:
        """Of each share that a worker has read, and of each shard of the others."""
        for share, future in handed_out:
            outcome = future.result() if future else None
            if isinstance(outcome, Counted):
                assert outcome.reading and outcome.sample
                source.reading.add(outcome.reading)
                self._sample.add(outcome.sample)
                yield future
                continue
            documents = documents_of(share.spans, source.reading) if share.spans else source.documents()
            for shard in shards(windows_of(documents, source.reading, tokenized.add), self._sample):
                yield self._workers.submit(shard)
            if outcome and not self._has_stood_in:
                self._has_stood_in = True
                say("A worker could not read its share of the files, so this machine reads such shares for it")

    def _outcomes(self, futures: Iterator[Any]) -> Iterator[Outcome]:
        """In order. Only a few shards are sent ahead, which bounds the memory."""
        pending: deque[Any] = deque()
        for future in futures:
            pending.append(future)
            while pending and (pending[0].done() or len(pending) >= 2 * self._workers.how_many()):
                yield pending.popleft().result()
        yield from (future.result() for future in pending)

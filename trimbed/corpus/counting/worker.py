"""What a worker does, in a process on this machine or on a cluster: count a share of files, or a shard of text."""

import pickle
import zlib
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import msgspec

from trimbed.corpus.counting.engine import CountingEngine
from trimbed.corpus.counting.log import EngineLog
from trimbed.corpus.counting.plan import Share
from trimbed.corpus.counting.shards import PartCounts, Sample, Shard, Totals, batches_of, count_batches, shards
from trimbed.corpus.counting.token_ids import IdCounter
from trimbed.corpus.reading.state import Reading
from trimbed.corpus.sources import documents_of, windows_of
from trimbed.errors import InputError
from trimbed.vocab import TokenizerSpec
from trimbed.vocab.chat import ChatTemplate

Task = Share | Shard


class Counted(NamedTuple):
    parts: list[PartCounts]
    log: EngineLog | None = None  # if the engine is not the client's own
    # For a share, which the worker read:
    reading: Reading | None = None
    sample: Sample | None = None


Outcome = Counted | InputError


class Workers(NamedTuple):
    submit: Callable[[Task], Any]  # gives a future of the task's `Outcome`
    how_many: Callable[[], int]  # there are now; at least 1


def pack_job(spec: TokenizerSpec, reference_only: bool, readings: Sequence[Reading]) -> bytes:
    """All that the tasks of one run have in common. `readings` say how each source is read."""
    portable = [replace(reading.afresh(), chat_templates=_portable_templates(reading)) for reading in readings]
    return zlib.compress(pickle.dumps((spec.to_json(), reference_only, portable)), level=1)


def pack_task(task: Task) -> bytes:
    if isinstance(task, Share):
        return pickle.dumps(task)
    return pickle.dumps([list(map(tuple, windows)) for windows in task])  # plain tuples pickle several times as fast


class Worker:
    def __init__(self, packed_job: bytes) -> None:
        tokenizer_json, reference_only, self._readings = pickle.loads(zlib.decompress(packed_job))
        self._spec = TokenizerSpec(msgspec.json.decode(tokenizer_json))
        self._engine = CountingEngine(self._spec, reference_only=reference_only, is_one_of_many=True)

    def run(self, packed_task: bytes) -> Outcome:
        task = pickle.loads(packed_task)
        self._engine.log = self._engine.log.restarted()
        try:
            if isinstance(task, Share):
                return self._count_share(task)
            return Counted(count_batches(self._engine, batches_of(task)), self._engine.log)
        except (InputError, OSError) as error:
            return InputError(str(error))

    def _count_share(self, share: Share) -> Counted:
        assert share.spans is not None
        for span in share.spans:
            span.file.require_same_here()
        reading = self._readings[share.source].afresh()
        totals = Totals(self._spec.size)
        tokenized = IdCounter(self._spec)
        sample = Sample()
        for shard in shards(windows_of(documents_of(share.spans, reading), reading, tokenized.add), sample):
            totals.add(count_batches(self._engine, batches_of(shard)))
        totals.add(tokenized.parts())
        return Counted(totals.parts(), self._engine.log, replace(reading, chat_templates=list), sample)


def _portable_templates(reading: Reading) -> Callable[[], Sequence[ChatTemplate]]:
    try:
        return partial(list, reading.chat_templates())
    except InputError as error:  # which matters only if a row holds a conversation
        return partial(_fail, error)


def _fail(error: InputError) -> Sequence[ChatTemplate]:
    raise error

"""Measures trims that were never written: a trimmed model is its original on re-segmented text."""

from collections.abc import Collection, Sequence
from typing import Any

from trimbed.errors import InputError
from trimbed.evaluation.behaviour import Baseline, Comparison
from trimbed.evaluation.tasks.kinds import Unmeasurable
from trimbed.formats.huggingface.checkpoint import Checkpoint
from trimbed.results.verify import Behaviour
from trimbed.running.pair import Pair
from trimbed.running.runner import Runner
from trimbed.running.trimmed import trimmed
from trimbed.vocab.auto import quiet_transformers


class TrimTrial:
    """Loads the model and runs it on `texts` once, for any number of trims."""

    def __init__(self, checkpoint: Checkpoint, texts: Sequence[str]) -> None:
        self._known: dict[Any, Any] = {}
        with quiet_transformers():
            self._original = Runner(checkpoint)
            try:
                if not getattr(self._original.tokenizer, "is_fast", True):
                    raise Unmeasurable("transformers runs its tokenizer in Python, where no trim can be tried")
                self._baseline = Baseline(self._original, texts, "corpus text held out of the ranking")
            except Unmeasurable as reason:
                raise InputError(f"The agreement of {checkpoint.source.name} cannot be measured. {reason}.") from None

    def behaviour(self, kept_ids: Collection[int]) -> Behaviour:
        """What `verify` would report for the trim that keeps these ids of the original. An id map will do."""
        with quiet_transformers(), trimmed(self._original, set(kept_ids)) as stand_in:
            return Comparison(self._baseline, Pair(self._original, stand_in), known=self._known).behaviour

"""Measures how closely a result does what its original does. `verify` and a search over trims both come here."""

import math
from collections.abc import Sequence
from typing import Any

from trimbed.corpus.passages import PASSAGE_CHARACTERS
from trimbed.errors import InputError
from trimbed.evaluation.tasks.kinds import Unmeasurable, measure_for
from trimbed.evaluation.tasks.measure import CORPUS, Compared, Sample, Score
from trimbed.results.verify import Behaviour, Part, WorstText
from trimbed.running.pair import Pair, blaming_result
from trimbed.running.runner import Runner

_SPOT_CHECKS = 4
_AS_GOOD_AS_EQUAL = 0.9999
_FEWEST_USUAL = 10
_USUAL_FOR_ONE_TEXT = 100
_WORST_TEXTS = 5
_DIGITS = 6  # the rest is rounding, which must not keep an equal result from 1


def measured_texts(texts: Sequence[str]) -> list[str]:
    """The start of each, once."""
    starts = (text[:PASSAGE_CHARACTERS] for text in texts)
    return list(dict.fromkeys(start for start in starts if start.strip()))


class Baseline:
    """What the original makes of some texts, worked out once. Raises `Unmeasurable`."""

    def __init__(self, original: Runner, texts: Sequence[str], name_of_texts: str = "the corpus") -> None:
        self.name_of_texts = name_of_texts
        self.measure = measure_for(original)
        try:
            samples = self.measure.samples(measured_texts(texts))
            sequences = {sample: self.measure.sequences(original, sample) for sample in samples}
            self.sequences = {sample: found for sample, found in sequences.items() if all(found)}
            self.samples = list(self.sequences)
            self.outputs = dict(zip(self.samples, self.measure.observe(original, self.samples), strict=True))
        except InputError:
            raise
        except Exception as error:  # each architecture fails in its own way
            raise Unmeasurable(f"It does not run as other such models do ({type(error).__name__})") from error
        self.weights = self._weights()

    def usual(self, part: str) -> list[Any]:
        """The original's outputs for a part. A few texts cannot show how outputs vary, so the others then help."""
        own = [output for sample, output in self.outputs.items() if sample.part == part]
        return own if len(own) >= _FEWEST_USUAL else list(self.outputs.values())

    def _weights(self) -> dict[str, float]:
        parts = list(dict.fromkeys(sample.part for sample in self.samples))
        built_in = [part for part in parts if part != CORPUS]
        if CORPUS not in parts:
            return dict.fromkeys(built_in, 1 / len(built_in))
        built_in_share = 0.5 if self.measure.counts_built_in_text else 0.0
        return {CORPUS: 1 - built_in_share} | dict.fromkeys(built_in, built_in_share / len(built_in))


class Comparison:
    """A result against a baseline. Only `pair.new` is run."""

    def __init__(
        self, baseline: Baseline, pair: Pair, *, may_skip_exact: bool = True, known: dict[Any, Any] | None = None
    ) -> None:
        """`known` is shared by trims of one model, which give the same output for a text that they split alike."""
        self._baseline = baseline
        self._measure = baseline.measure
        self._pair = pair
        # Scores over the vocabulary also depend on which other tokens were kept.
        self._known = {} if known is None or self._measure.scores_tokens else known
        with blaming_result():
            self._sequences = {sample: self._measure.sequences(pair.new, sample) for sample in baseline.samples}
            self._exact = {sample for sample in baseline.samples if self._keeps_its_tokens(sample)}
            can_skip = may_skip_exact and not self._measure.scores_tokens and self._exact_samples_are_equal()
            to_run = [sample for sample in baseline.samples if not (can_skip and sample in self._exact)]
            ran = {each.sample: each for each in self._run(to_run)}
            self._compared = [
                ran.get(sample) or Compared(sample, before, before) for sample, before in baseline.outputs.items()
            ]
            self.behaviour = self._behaviour()

    def worst_texts(self) -> list[WorstText]:
        usual = {part: self._baseline.usual(part)[:_USUAL_FOR_ONE_TEXT] for part in self._baseline.weights}
        changed = [each for each in self._counted() if each.after is not each.before]
        scored = [(self._score([each], usual[each.sample.part]).agreement, each) for each in changed]
        worst = []
        for agreement, each in sorted(scored, key=lambda entry: entry[0])[:_WORST_TEXTS]:
            if agreement < _AS_GOOD_AS_EQUAL:
                change = self._measure.describe(self._pair, each)
                worst.append(
                    WorstText(part=each.sample.part, text=each.sample.text, agreement=agreement, change=change)
                )
        return worst

    def figures(self, *, exact: bool) -> dict[str, float]:
        """Over the samples of any part that keep their tokens, or over those that do not."""
        members = [each for each in self._compared if (each.sample in self._exact) == exact]
        return self._score(members, list(self._baseline.outputs.values())).figures if members else {}

    def _keeps_its_tokens(self, sample: Sample) -> bool:
        return all(map(self._pair.is_exact, self._baseline.sequences[sample], self._sequences[sample]))

    def _is_overlong(self, sample: Sample) -> bool:
        before = max(map(len, self._baseline.sequences[sample]))
        after = max(map(len, self._sequences[sample]))
        return before < self._pair.new.limit <= after

    def _exact_samples_are_equal(self) -> bool:
        """Tries the longest few. Equal weights do not show that pooling and the like are equal too."""
        exact = [sample for sample in self._baseline.samples if sample in self._exact]
        longest = sorted(exact, key=lambda sample: -len(self._sequences[sample][0]))[:_SPOT_CHECKS]
        scores = (self._score([each], self._baseline.usual(each.sample.part)) for each in self._run(longest))
        return all(score.agreement >= _AS_GOOD_AS_EQUAL for score in scores)

    def _run(self, samples: list[Sample]) -> list[Compared]:
        known = self._known
        keys = {sample: (sample, *map(tuple, self._sequences[sample])) for sample in samples}
        fresh = [sample for sample in samples if keys[sample] not in known]
        if fresh:
            known.update(zip(map(keys.get, fresh), self._measure.observe(self._pair.new, fresh), strict=True))
        return [Compared(sample, self._baseline.outputs[sample], known[keys[sample]]) for sample in samples]

    def _counted(self) -> list[Compared]:
        return [each for each in self._compared if self._baseline.weights[each.sample.part]]

    def _score(self, compared: list[Compared], usual: list[Any]) -> Score:
        """A broken result can give NaN, which JSON cannot hold."""
        agreement, figures = self._measure.score(self._pair, compared, usual)
        finite = {name: round(value, _DIGITS) for name, value in figures.items() if math.isfinite(value)}
        return Score(round(agreement, _DIGITS) if math.isfinite(agreement) else 0.0, finite)

    def _behaviour(self) -> Behaviour:
        parts = [self._part(name, weight) for name, weight in self._baseline.weights.items()]
        counted = self._counted()
        where = " and ".join(dict.fromkeys(self._where(part) for part in parts if part.weight))
        return Behaviour(
            kind=self._measure.kind,
            agreement=round(sum(part.weight * part.agreement for part in parts), _DIGITS),
            statement=f"{self._measure.meaning}. Measured on {where}.",
            texts=len(counted),
            figures=self._score(counted, self._baseline.usual(parts[0].name)).figures,
            parts=parts,
        )

    def _part(self, name: str, weight: float) -> Part:
        members = [each for each in self._compared if each.sample.part == name]
        score = self._score(members, self._baseline.usual(name))
        return Part(
            name=name,
            weight=weight,
            agreement=score.agreement,
            texts=len(members),
            resegmented_texts=sum(each.sample not in self._exact for each in members),
            overlong_texts=sum(self._is_overlong(each.sample) for each in members),
            figures=score.figures,
        )

    def _where(self, part: Part) -> str:
        return self._baseline.name_of_texts if part.name == CORPUS else "built-in English text"


def unmeasured(original: Runner, reason: Unmeasurable) -> Behaviour:
    model = original.model if original.model is not None else original.sentence_model
    return Behaviour(kind=type(model).__name__, agreement=None, statement=f"{reason}.")

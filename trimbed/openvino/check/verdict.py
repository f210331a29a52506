"""The whole check of an exported folder, and whether it passes."""

import tempfile
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

from trimbed.openvino.check.compare import Agreement, Comparison, Difference, Original
from trimbed.openvino.check.diagnose import Converter, Diagnoser
from trimbed.openvino.check.runner import CRASHED, Exported, Reference, Worker
from trimbed.openvino.handlers.post_processors import FIRST, SECOND
from trimbed.openvino.plan import Plan
from trimbed.openvino.steps import Template
from trimbed.results.checks import Check
from trimbed.results.export import Cause, Diagnosis
from trimbed.vocab.probes import AWKWARD, ORDINARY, added_token_probes
from trimbed.vocab.spec import TokenizerSpec

# Aimed at the places where the operations and `tokenizers` part ways.
_STRESS = (
    "x\u180ey",
    "x\ue000y",
    "人々 ⺀",
    "भाषा",
    "أَحَّد",
    "ª\u0301",
    "a\u0316\u0301",
    "<0x41>",
    "x ' y n't",
    "$1 \\1",
    "\tx\t",
    "z\u0345\u0301\u0323\u0327\u05b0\u0334",
    "-" * 41,
    "0" * 11,
    "ab" * 20,
    " " * 40 + "x",
)
_RUN_ALONE = 128
_DIAGNOSES = 8


@dataclass
class Verdict:
    ordinary: Agreement  # built-in sentences and the corpus
    stress: Agreement
    checks: list[Check]
    faults: list[Diagnosis]  # these fail the check, unless a tolerance covers them
    limits: list[Diagnosis]  # in OpenVINO's operations, and seen on stress probes only

    @property
    def passed(self) -> bool:
        return all(check.passed for check in self.checks)


def check_export(
    worker: Worker,
    folder: Path,
    tokenizer: Any,
    convert: Converter,
    corpus: Iterable[str] = (),
    *,
    original: Original | None = None,
    tolerance: float = 0.0,
) -> Verdict:
    """`convert` is what wrote the folder. A diagnosis uses it on parts of the tokenizer."""
    spec = TokenizerSpec.load(tokenizer)
    with_pairs = _can_make_pairs(Plan(spec, complete=False).template)
    with tempfile.TemporaryDirectory(prefix="trimbed-") as scratch:
        comparison = Comparison(Exported(worker, folder), Reference(tokenizer), original, with_pairs)
        ordinary = comparison.run(chain(ORDINARY, corpus), alone=_RUN_ALONE)
        probes = [*AWKWARD, *_STRESS, *added_token_probes(list(spec.added_tokens.values()))]
        stress = comparison.run(probes, alone=len(probes))
        faults, limits, excused = _diagnose(Diagnoser(comparison, spec, convert, Path(scratch)), ordinary, stress)
    checks = [_tokenizer_check(ordinary, stress, excused, with_pairs, tolerance)]
    if original:
        checks.append(_original_check(ordinary, stress))
    return Verdict(ordinary, stress, checks, faults, limits)


def _can_make_pairs(template: Template) -> bool:
    """OpenVINO makes a pair by adding to the ids of the first text, so it can do no other kind."""
    single = [token_id for token_id, _ in template.single]
    pair = [token_id for token_id, _ in template.pair]
    has_each_text_once = sorted(token_id for token_id in pair if token_id < 0) == [SECOND, FIRST]
    return has_each_text_once and pair[: len(single)] == single


def _tokenizer_check(ordinary: Agreement, stress: Agreement, excused: int, with_pairs: bool, tolerance: float) -> Check:
    name = "OpenVINO tokenizer"
    texts = ordinary.texts + stress.texts
    if not texts:
        return Check(name, False, "Hugging Face encodes none of the texts, so nothing could be compared")
    failing = ordinary.differing + stress.differing - excused
    pairs = f"{ordinary.pairs + stress.pairs:,} pairs" if with_pairs else "no pairs (OpenVINO cannot use this template)"
    detail = _count(failing, "difference") if failing else "equal ids, masks, type ids and decoded text"
    detail += f" on {texts - excused:,} texts and {pairs}"
    if failing and tolerance:
        detail += f", with a tolerance of {tolerance:g}"
    if excused:
        detail += f"; a limit of OpenVINO's operations shows on {_count(excused, 'stress probe')}"
    return Check(name, failing <= tolerance * texts, detail)


def _original_check(ordinary: Agreement, stress: Agreement) -> Check:
    name = "OpenVINO against the original"
    unlike = ordinary.unlike_original + stress.unlike_original
    if unlike:
        fault = f"{len(unlike):,} texts keep all their tokens but get other ids, such as {unlike[0][:60]!r}"
        return Check(name, False, fault)
    whole = ordinary.kept_whole + stress.kept_whole
    return Check(name, True, f"the original's ids, through the id map, on the {whole:,} texts whose tokens all survive")


def _count(number: int, noun: str) -> str:
    return f"1 {noun}" if number == 1 else f"{number:,} {noun}s"


def _diagnose(
    diagnoser: Diagnoser, ordinary: Agreement, stress: Agreement
) -> tuple[list[Diagnosis], list[Diagnosis], int]:
    """The faults, the limits, and how many stress probes the limits explain. One not looked into is a fault."""
    known: dict[Difference, Diagnosis] = {}

    def diagnose(difference: Difference) -> Diagnosis:
        shortest = diagnoser.shortest(difference)
        if shortest not in known:
            known[shortest] = diagnoser.diagnose(shortest)
        return known[shortest]

    faults = [diagnose(difference) for difference in ordinary.differences[:_DIAGNOSES]]
    stress_faults: list[Diagnosis] = []
    limits: list[Diagnosis] = []
    for difference in stress.differences:
        if len(stress_faults) == _DIAGNOSES:
            break
        found = diagnose(difference)
        if found.root_cause_location is Cause.OPERATION and CRASHED not in found.description:
            limits.append(found)
        else:
            stress_faults.append(found)
    return _distinct(faults + stress_faults), _distinct(limits), len(limits)


def _distinct(diagnoses: list[Diagnosis]) -> list[Diagnosis]:
    """Differences that shrink to the same text share one diagnosis."""
    return list({id(found): found for found in diagnoses}.values())

"""Runs each step of a tokenizer through its handler. No OpenVINO is needed for that."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from trimbed.openvino.decoding import Decoding
from trimbed.openvino.handlers.added_tokens import find_added_tokens
from trimbed.openvino.handlers.decoders import SPACES_BETWEEN
from trimbed.openvino.handlers.post_processors import NO_TEMPLATE
from trimbed.openvino.registry import STAGES, Unsupported, convert_step
from trimbed.openvino.steps import AddedTokens, Later, Step, Template
from trimbed.vocab.encoder import Encoder
from trimbed.vocab.spec import Document, TokenizerSpec, flatten


@dataclass
class PlannedStep:
    stage: str
    type: str
    steps: list[Step] = field(default_factory=list)
    refusal: str | None = None


class Plan:
    """With `complete=False` the slow parts are left as `Later`, which is enough to say what converts."""

    def __init__(self, spec: TokenizerSpec, *, complete: bool = True, split_special_tokens: bool = False) -> None:
        self.spec, self._complete = spec, complete
        self.entries: list[PlannedStep] = []
        self.template = NO_TEMPLATE
        self.decoding = Decoding()
        stored = stored_steps(spec)
        for stage in STAGES:
            if complete and stage in ("normalizer", "pre_tokenizer"):
                self._add_tokens(stage == "pre_tokenizer", split_special_tokens)
            for step in stored[stage]:
                with self._entry(stage, step["type"]) as entry:
                    entry.steps = list(self._expand(convert_step(spec, stage, step)))
                    self._absorb(entry)
        if spec.document.get("decoder") is None:
            self.decoding.add([SPACES_BETWEEN])

    @property
    def encoding(self) -> list[Step]:
        """The steps from raw text to ids."""
        return [step for entry in self.entries if entry.stage not in STAGES[-2:] for step in entry.steps]

    @contextmanager
    def _entry(self, stage: str, step_type: str) -> Iterator[PlannedStep]:
        self.entries.append(entry := PlannedStep(stage, step_type))
        try:
            yield entry
        except Unsupported as reason:
            entry.refusal = str(reason)

    def _expand(self, steps: Iterable[Step]) -> Iterator[Step]:
        for step in steps:
            if not isinstance(step, Later):
                yield step
            elif self._complete:
                yield from self._expand(step.build())

    def _absorb(self, entry: PlannedStep) -> None:
        if entry.stage == "decoder":
            self.decoding.add(entry.steps)
        for step in entry.steps:
            if isinstance(step, Template):
                if self.template is not NO_TEMPLATE:
                    raise Unsupported("an earlier post-processor already adds tokens")
                self.template = step

    def _add_tokens(self, normalized: bool, split_special_tokens: bool) -> None:
        earlier = {text for step in self.encoding if isinstance(step, AddedTokens) for text in step.ids}
        with self._entry("added_tokens", "AddedToken") as entry:
            entry.steps = find_added_tokens(self.spec, normalized=normalized, split_special_tokens=split_special_tokens)
            for step in entry.steps:
                if isinstance(step, AddedTokens) and (shared := earlier & step.ids.keys()):
                    raise Unsupported(f"{min(shared)!r} is one added token as written and another once normalized")


def stored_steps(spec: TokenizerSpec) -> dict[str, list[Document]]:
    """Each stage's steps as today's `tokenizers` reads them: old option names replaced, defaults filled in."""
    stages = {stage: spec.document.get(stage) for stage in STAGES if stage != "model"}
    stub = stages | {"model": {"type": "WordLevel", "vocab": {}, "unk_token": ""}}
    current = json.loads(Encoder.canonical_json(json.dumps(stub).encode()))
    steps = {stage: list(flatten(current[stage], stage)) for stage in stages}
    return steps | {"model": [spec.model | {"type": spec.model_type}]}

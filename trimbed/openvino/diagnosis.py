"""Why an export is refused, or differs from Hugging Face."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from trimbed.errors import InputError


class Cause(StrEnum):
    UNSUPPORTED = "unsupported_step_type"
    PARAMETER = "wrongly_mapped_parameter"
    SPLIT_MERGE = "wrong_merge_of_split_steps"
    FINALISATION = "finalisation"
    OPERATION = "cpp_operation"


@dataclass(frozen=True)
class Diagnosis:
    root_cause_location: Cause
    affected_stages: list[str]  # the first is where the two sides part
    description: str
    unsupported_types: list[str]
    text: str | None = None  # the shortest failing text found; for the terminal only, never for a result folder
    expected: Any = None
    actual: Any = None


class ExportRefused(InputError):
    """Some steps cannot be converted exactly."""

    def __init__(self, refusals: Sequence[tuple[str, str, str]]) -> None:
        reasons = "; ".join(f"the {stage} {step_type}: {reason}" for stage, step_type, reason in refusals)
        super().__init__(
            f"This tokenizer cannot be exported to OpenVINO exactly, because of {reasons}. "
            "Change that step, or add a handler for it with --plugin (see docs/openvino.md)."
        )
        stages, types, _ = (list(dict.fromkeys(column)) for column in zip(*refusals, strict=True))
        self.diagnosis = Diagnosis(Cause.UNSUPPORTED, stages, str(self), types)

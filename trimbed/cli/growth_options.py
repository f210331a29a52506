"""Options that `train`, `retrain` and `extend` share."""

from typing import Annotated

from typer import Option

VocabSize = Annotated[int | None, Option(metavar="N", help="Exactly N tokens, special ones included.")]
SampleMb = Annotated[float | None, Option(metavar="MB", help="Learn from at most this much text, drawn at random.")]
Init = Annotated[
    str | None, Option(metavar="NAME", help="How new rows are made: composed (the default), mean or mean-of-all.")
]
Calibrate = Annotated[
    bool | None, Option("--calibrate/--no-calibrate", help="Train the new rows on the corpus. Needs torch.")
]
CalibrateSteps = Annotated[int | None, Option(metavar="N", help="Calibrate for N steps.")]
CalibrateSeconds = Annotated[float | None, Option(metavar="S", help="Calibrate for about S seconds.")]
Device = Annotated[str | None, Option(metavar="NAME", help="Where to calibrate: cpu (the default), cuda, mps.")]

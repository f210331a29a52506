"""Fits the weights of the `composed` initialiser to one model, by gradient descent through the frozen model.

    python benchmarks/extension_weights.py MODEL TRAIN.jsonl [--steps 60]

A causal model is extended by 2,000 tokens and an encoder is retrained to 16,000. The weights are fitted on TRAIN too,
so extension_quality.py reports on text that no fit has seen. The shipped weights are rounded compromises between fits.
"""

import argparse
import random
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from extension_quality import read_texts

import trimbed
from trimbed.calibration.decoder import Decoder
from trimbed.calibration.encoder import MatchSource
from trimbed.calibration.precision import speed_up
from trimbed.calibration.rows import TrainableRows
from trimbed.edits.initialisers import NewTokens, composed
from trimbed.edits.rowmap import NEW
from trimbed.formats.huggingface.checkpoint import Checkpoint
from trimbed.formats.huggingface.description import describe
from trimbed.running.runner import Runner

TEXTS_IN_A_BATCH, CHARACTERS_OF_A_TEXT, HELD_OUT_BATCHES = 5, 200, 5


def loss_function(source: Checkpoint, runner: Runner) -> Callable[[list[str]], torch.Tensor]:
    if not runner.model.can_generate():
        return MatchSource(runner, Runner(source)).loss
    decoder = Decoder(runner, runner.start_ids)

    def next_token_loss(texts: list[str]) -> torch.Tensor:
        ids = decoder.encode([" ".join(texts)], runner.longest_input).ids
        return torch.nn.functional.cross_entropy(decoder.logits(ids[:, :-1], {})[0], ids[0, 1:])

    return next_token_loss


def fit(source: Checkpoint, result: Checkpoint, corpus: list[str], steps: int) -> None:
    random.Random(0).shuffle(corpus)
    runner = Runner(result)
    speed_up(runner.model.requires_grad_(False), result.sizes)
    loss = loss_function(source, runner)
    sources = np.array([source.spec.vocab.get(result.spec.tokens[i], NEW) for i in range(result.spec.size)])
    new = NewTokens.of(source.spec, result.spec, sources, min(source.sizes), corpus)
    rows = TrainableRows(runner.model, torch.tensor(np.flatnonzero(sources == NEW)))
    by_use = {table.use: table for table in describe(source).read_tables().values()}
    tables = [by_use[use] for use in composed.WEIGHTS if use in by_use]
    composers = [composed.Composer(table, new) for table in tables]
    terms = [torch.tensor(np.stack([composer.blend({term: 1}) for term in composed.TERMS])) for composer in composers]
    rarities = [composed.Rarity(*map(torch.tensor, composer.rarity())) for composer in composers]
    weights = [torch.tensor(composed.WEIGHTS[table.use], requires_grad=True) for table in tables]
    is_composed = torch.tensor([[len(pieces) > 1] for pieces in new.pieces])

    def apply_weights() -> None:
        for at, (composer, weight, rarity) in enumerate(zip(composers, weights, rarities, strict=True)):
            blend = torch.einsum("k,knd->nd", weight[: len(composed.TERMS)], terms[at])
            blend = rarity.adjust(blend, torch.tensor(new.log_uses), weight[len(composed.TERMS) :])
            rows.deltas[at] = (blend + torch.tensor(composer.centre) - rows.initial[at]) * is_composed

    def batch(number: int) -> list[str]:
        return [text[:CHARACTERS_OF_A_TEXT] for text in corpus[number * TEXTS_IN_A_BATCH :][:TEXTS_IN_A_BATCH]]

    @torch.no_grad()
    def held_out_loss() -> float:
        return sum(float(loss(batch(number))) for number in range(HELD_OUT_BATCHES)) / HELD_OUT_BATCHES

    print("held-out loss with the shipped weights", held_out_loss())
    optimiser = torch.optim.Adam(weights, betas=(0.8, 0.95))
    for step in range(steps):
        optimiser.param_groups[0]["lr"] = 0.03 * (1 - step / steps)
        apply_weights()
        loss(batch(HELD_OUT_BATCHES + step)).backward()
        optimiser.step()
        optimiser.zero_grad()
    apply_weights()
    print("held-out loss with the fitted weights", held_out_loss())
    for table, weight in zip(tables, weights, strict=True):
        print(table.use, [round(value, 2) for value in weight.tolist()])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("train")
    parser.add_argument("--steps", type=int, default=60)
    arguments = parser.parse_args()
    source = Checkpoint.open(arguments.model)
    with tempfile.TemporaryDirectory() as scratch:
        options = {"output_dir": Path(scratch, "out"), "corpus": arguments.train, "verify_model": False}
        if source.generates:
            trimbed.extend(arguments.model, new_tokens=2000, **options)
        else:
            trimbed.retrain(arguments.model, vocab_size=16_000, **options)
        fit(source, Checkpoint.open(options["output_dir"]), read_texts(arguments.train), arguments.steps)


if __name__ == "__main__":
    main()

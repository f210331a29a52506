"""Unigram, which cuts a word into the pieces whose scores add up highest."""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence

from trimbed.backends.base import by_rank
from trimbed.backends.pieces import add_most_used_pieces
from trimbed.backends.trainable import TrainableBackend, ordinary_tokens
from trimbed.backends.unigram.scores import MARGIN, lift_trained_scores, score_new_pieces
from trimbed.backends.unigram.shortcuts import lowest_scoring_id, maybe_outscored, narrowed_to_words
from trimbed.recipe import Training
from trimbed.trainers import blank
from trimbed.trainers.libraries import Trained, train_bpe, train_unigram
from trimbed.trainers.pruning import (
    SEED_SURPLUS,
    has_nearly_equal_scores,
    log_probabilities,
    nearly_equal_scores,
    pruned,
)
from trimbed.trainers.superwords import with_superwords
from trimbed.trainers.text import TrainingText
from trimbed.vocab import TokenizerSpec
from trimbed.vocab.additions import Additions
from trimbed.vocab.bytelevel import BYTE_OF_FALLBACK_TOKEN

_MANY_PIECES = 50_000
_MOST_CHARACTERS_TO_NARROW_TO = 50_000
_BYTE_NAME = "<0x20>"


class UnigramBackend(TrainableBackend):
    model_type = "Unigram"
    uses_scores = True
    takes_byte_fallback = True
    takes_patterns = True
    takes_fewest_tokens = True
    sample_mb = 30.0

    def structural_tokens(self, spec: TokenizerSpec) -> set[str]:
        return super().structural_tokens(spec) | {spec.model_tokens[spec.derived(lowest_scoring_id)]}

    def stand_ins(self, spec: TokenizerSpec, missing: set[str]) -> set[str]:
        in_longer_pieces = re.escape("".join(missing & spec.characters))
        if not in_longer_pieces:
            return set()
        return set(filter(re.compile(f"[{in_longer_pieces}]").search, spec.model_tokens.values()))

    def prior(self, spec: TokenizerSpec) -> dict[int, float]:
        if has_nearly_equal_scores(spec):  # they say little of use, and `train` lists the most used piece first
            return by_rank([i for i in spec.model_tokens if i not in spec.control_ids], spec)
        # A score of zero marks a control or user-defined piece, not a certain one.
        return {i: math.exp(score) if score < 0 else 0.0 for i, (_, score) in enumerate(spec.model["vocab"])}

    def reachability(self, spec: TokenizerSpec) -> Callable[[str], bool]:
        return spec.encodes_to_itself

    def unreachable_tokens(self, spec: TokenizerSpec) -> list[str]:
        if not self.is_slow_to_load(spec):
            return super().unreachable_tokens(spec)
        suspects = [spec.tokens[i] for i in maybe_outscored(spec) if i not in spec.control_ids]
        narrow = narrowed_to_words(spec, suspects)
        return [piece for piece in suspects if not narrow.encodes_to_itself(piece)]

    def maybe_unreachable(self, spec: TokenizerSpec) -> Iterable[int]:
        return spec.encoder.split_when_alone(spec.model_tokens)

    def is_slow_to_load(self, spec: TokenizerSpec) -> bool:
        return len(spec.model["vocab"]) >= _MANY_PIECES

    def narrowed_to_texts(self, spec: TokenizerSpec, texts: Sequence[str]) -> TokenizerSpec:
        is_loaded = "encoder" in vars(spec)
        if is_loaded or not self.is_slow_to_load(spec) or sum(map(len, texts)) > _MOST_CHARACTERS_TO_NARROW_TO:
            return spec
        return narrowed_to_words(spec, {word.text for text in texts for word in spec.pipeline.pieces(text)})

    def add_learned(self, spec: TokenizerSpec, additions: Additions, words: Counter[str], count: int) -> None:
        add_most_used_pieces(self, spec, additions, words, count)

    def add_scores(self, spec: TokenizerSpec, additions: Additions, *, is_trial: bool = False) -> None:
        score_new_pieces(spec, additions, spare_old_pieces=not is_trial)

    def blank_tokenizer(self, options: Training) -> blank.BlankTokenizer:
        special = blank.special_tokens(options, pad="<pad>", eos="</s>", unk="<unk>")
        # A pattern must see line ends and runs of spaces, which only the lossless pipeline keeps.
        byte_fallback = options.byte_fallback or options.has_pattern
        model = {
            "type": self.model_type,
            "unk_id": special.ids[special.roles["unk"]],
            "byte_fallback": byte_fallback,
            "vocab": [[token, 0.0] for token in special.ids],
        }
        if byte_fallback:
            normalizers = blank.unicode_steps(options, "none")
            pre_tokenizers, decoder = blank.byte_fallback_splitting(options)
        else:
            single_spaces = {"type": "Replace", "pattern": {"Regex": r"\s+"}, "content": " "}
            normalizers = [*blank.unicode_steps(options, "nfkc"), single_spaces]
            decoder = {"type": "Metaspace", "replacement": "▁", "prepend_scheme": "always", "split": True}
            pre_tokenizers = [decoder, *blank.digit_steps(options)]
        normalizers += blank.case_steps(options)
        return blank.assemble(
            special, model=model, normalizers=normalizers, pre_tokenizers=pre_tokenizers, decoder=decoder
        )

    def extra_alphabet(self, spec: TokenizerSpec) -> list[str]:
        """The text `<0x20>` is read as a space, unless its letters outscore that piece. Those letters, if they do."""
        if _BYTE_NAME not in spec.vocab or spec.vocab[_BYTE_NAME] in spec.encoder.encode_word(_BYTE_NAME):
            return []
        return sorted(set("".join(BYTE_OF_FALLBACK_TOKEN)))

    def train(self, spec: TokenizerSpec, texts: Iterable[str], reserved: Sequence[str], size: int) -> Trained:
        return train_unigram(spec, texts, size)

    def train_for(
        self, options: Training, spec: TokenizerSpec, text: TrainingText, reserved: Sequence[str], size: int
    ) -> Trained:
        if not (options.superwords or options.fewest_tokens):
            return self.train(spec, text.parts(), reserved, size)
        room = size - len(reserved)
        surplus = round(room * SEED_SURPLUS)
        words = train_bpe(spec, text.parts(), reserved, size + surplus)
        seeds = dict.fromkeys(words.tokens)
        if options.superwords:
            joined = with_superwords(spec, words, text, reserved, room, surplus).tokens
            # BPE uses a superword that ends in a space only before a number. Unigram would take any word's space.
            seeds |= dict.fromkeys(token for token in joined if not token.endswith(" "))
        scoring = nearly_equal_scores if options.fewest_tokens else log_probabilities
        return pruned(spec, list(seeds), text, set(reserved), room, scoring)

    def connect(self, spec: TokenizerSpec, additions: Additions, trained: Trained, kept: Mapping[str, int]) -> None:
        lowest = min(trained.scores.values(), default=-1.0)
        unscored = {piece for piece, score in spec.model["vocab"] if score == 0} | BYTE_OF_FALLBACK_TOKEN.keys()
        scores = {
            piece: trained.scores.get(piece, lowest)
            for piece in (*ordinary_tokens(spec, kept), *additions.tokens)
            if piece in trained.scores or piece not in unscored
        }
        # The letters of a byte's name must still outscore that byte together.
        for letter in self.extra_alphabet(spec):
            best_byte = max(spec.model["vocab"][token_id][1] for token_id in spec.fallback_bytes)
            least = math.ceil(best_byte / len(_BYTE_NAME)) + MARGIN
            scores[letter] = max(scores.get(letter, least), least)
        lift_trained_scores(scores)
        additions.scores = scores

"""Byte-pair encoding, where a token can be produced only if its parts can."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence

from trimbed.backends.base import by_rank
from trimbed.backends.bpe.merging import Merger
from trimbed.backends.bpe.new_merges import merge_towards
from trimbed.backends.trainable import TrainableBackend, ordinary_tokens
from trimbed.errors import InputError
from trimbed.recipe import Training
from trimbed.trainers import blank
from trimbed.trainers.byte_level import portable_pattern, train_byte_level
from trimbed.trainers.continued import continued_merges
from trimbed.trainers.libraries import Trained, train_bpe
from trimbed.trainers.superwords import with_superwords
from trimbed.trainers.text import TrainingText
from trimbed.vocab import TokenizerSpec
from trimbed.vocab.additions import Additions, with_additions
from trimbed.vocab.reasons import GIVEN, LEARNED, STEP
from trimbed.vocab.trace import MergeTracer


class BpeBackend(TrainableBackend):
    model_type = "BPE"
    uses_merges = True
    takes_byte_fallback = True
    takes_patterns = True

    def dependencies(self, spec: TokenizerSpec) -> dict[int, tuple[int, ...]]:
        """The parts of the merge that encoding really applies, which need not be the first one listed."""
        candidates: dict[str, list[str]] = {}
        for left, right in spec.merges:
            candidates.setdefault(spec.merge_result(left, right), []).extend((left, right))
        merger = Merger(spec)
        vocab = spec.model["vocab"]
        dependencies = {}
        for token, parts in candidates.items():
            applied = merger.last_merges(token) if len(parts) > 2 else []
            # With nothing applied, the token is unreachable or built from fallback bytes: every route is kept.
            needed = [part for merge in applied for part in (merge.left, merge.right)] or parts
            try:
                dependencies[vocab[token]] = tuple([vocab[part] for part in needed])
            except KeyError as error:
                raise InputError(
                    f"tokenizer.json is malformed: a merge uses {error}, which is not in the vocabulary. "
                    "Restore or export it again."
                ) from None
        return dependencies

    def prior(self, spec: TokenizerSpec) -> dict[int, float]:
        # Training merges the most frequent pair first.
        return by_rank(list(dict.fromkeys(spec.vocab[spec.merge_result(*merge)] for merge in spec.merges)), spec)

    def reachability(self, spec: TokenizerSpec) -> Callable[[str], bool]:
        return Merger(spec).can_build if _has_marks(spec) else spec.encodes_to_itself

    def maybe_unreachable(self, spec: TokenizerSpec) -> Iterable[int]:
        return spec.model_tokens if _has_marks(spec) else spec.encoder.split_when_alone(spec.model_tokens)

    def merge_tracer(self, spec: TokenizerSpec) -> MergeTracer:
        return Merger(spec).steps

    def add_given(self, spec: TokenizerSpec, additions: Additions, tokens: Iterable[str]) -> None:
        merge_towards(with_additions(spec, additions), additions, tokens, GIVEN)

    def add_learned(self, spec: TokenizerSpec, additions: Additions, words: Counter[str], count: int) -> None:
        base = with_additions(spec, additions) if additions.tokens else spec
        additions.merges = continued_merges(base, words, count)
        additions.tokens |= {spec.merge_result(*merge): LEARNED for merge in additions.merges}

    def speller(self, spec: TokenizerSpec) -> Callable[[str], Sequence[int]]:
        return Merger(spec).spell if _has_marks(spec) else spec.encoder.encode_word

    def blank_tokenizer(self, options: Training) -> blank.BlankTokenizer:
        special = blank.special_tokens(options, eos="<|endoftext|>")
        model = {
            "type": self.model_type,
            "byte_fallback": options.byte_fallback,
            "unk_token": special.roles.get("unk"),
            "vocab": special.ids,
            "merges": [],
        }
        splitting = blank.byte_fallback_splitting if options.byte_fallback else blank.byte_level_splitting
        pre_tokenizers, decoder = splitting(options)
        return blank.assemble(
            special,
            model=model,
            normalizers=[*blank.unicode_steps(options, "none"), *blank.case_steps(options)],
            pre_tokenizers=pre_tokenizers,
            decoder=decoder,
            appends_eos=False,  # a language model writes it itself
        )

    def train(self, spec: TokenizerSpec, texts: Iterable[str], reserved: Sequence[str], size: int) -> Trained:
        pattern = portable_pattern(spec)
        if pattern and not _has_marks(spec):
            return train_byte_level(spec, texts, pattern, size)
        return train_bpe(spec, texts, reserved, size)

    def train_for(
        self, options: Training, spec: TokenizerSpec, text: TrainingText, reserved: Sequence[str], size: int
    ) -> Trained:
        words = self.train(spec, text.parts(), reserved, size)
        return with_superwords(spec, words, text, reserved, size - len(reserved)) if options.superwords else words

    def connect(self, spec: TokenizerSpec, additions: Additions, trained: Trained, kept: Mapping[str, int]) -> None:
        present = {*kept, *additions.tokens}
        additions.merges = [pair for pair in trained.merges if present.issuperset((*pair, spec.merge_result(*pair)))]
        ordinary = ordinary_tokens(spec, kept)
        if any(len(token) > 1 for token in ordinary):
            same_ids = {token_id: token_id for token_id, token in spec.tokens.items() if token in kept}
            merge_towards(with_additions(spec, additions, same_ids, keep_merges=False), additions, ordinary, STEP)


def _has_marks(spec: TokenizerSpec) -> bool:
    """`tokenizers` cannot be asked about a token such as `##ing`, since it would take the mark for text."""
    return bool(spec.prefix or spec.suffix)

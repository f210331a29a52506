"""Loads a model as its users would, and runs it on token ids whatever its architecture."""

import inspect
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from importlib.util import find_spec
from typing import Any, TypeVar

from trimbed.errors import InputError
from trimbed.formats.huggingface.checkpoint import Checkpoint
from trimbed.progress import step_progress
from trimbed.running.loading import explaining_failure, load_model, model_class
from trimbed.running.sentence_settings import Pooling, load_sentence_model, plain_pooling
from trimbed.vocab.auto import load_auto_tokenizer

Inputs = Mapping[str, Any]  # for one sequence: `input_ids` and its like, as lists
Outputs = dict[str, Any]  # for one sequence: each floating-point tensor that the model returns
_T = TypeVar("_T")

_ID_INPUTS = ("input_ids", "token_type_ids", "decoder_input_ids")
_LONGEST_INPUT = 256
_LONGEST_TEXT = 2048
_TOKENS_IN_A_BATCH = 512  # bounds the memory of the logits
# Encoders whose states do not depend on masked padding at the end. Those of some others do.
_IGNORE_PADDING = ("bert", "camembert", "distilbert", "electra", "modernbert", "mpnet", "roberta", "xlm-roberta")


class Runner:
    """In float32, so that a difference between two models is theirs and not rounding's."""

    def __init__(self, checkpoint: Checkpoint) -> None:
        source = checkpoint.source
        trust = checkpoint.trust_remote_code
        self.checkpoint = checkpoint
        self.model: Any = None
        self.sentence_model: Any = None
        self.pooling: Pooling | None = None  # of a sentence-transformers model that runs without that library
        self.dropped: Any = None  # by id, whether to mask its logits as if a trim had removed it
        self.missing: set[str] = set()  # weights that the model has and its files lack
        config = checkpoint.model_configs.get(".", {})
        is_transformer = config.get("model_type") not in (None, "model2vec")
        with explaining_failure(source):
            if is_transformer:
                self.model, self.missing = load_model(model_class(config), source, trust)
                self.pooling = plain_pooling(checkpoint)
            has_modules = "modules.json" in source.files and not self.pooling
            # A transformer can be run without its sentence-transformers modules, where that library is missing.
            if has_modules and (not is_transformer or find_spec("sentence_transformers")):
                self.sentence_model = load_sentence_model(checkpoint)
        if self.model is None and self.sentence_model is None:
            raise InputError(f"{source.name} is no transformers or sentence-transformers model, so it cannot be run.")
        self.tokenizer: Any = load_auto_tokenizer(source, trust) if is_transformer else None

    @cached_property
    def tokens(self) -> dict[int, str]:
        vocab = self.tokenizer.get_vocab() if self.tokenizer else self.checkpoint.spec.vocab
        return {token_id: token for token, token_id in vocab.items()}

    @cached_property
    def limit(self) -> int:
        """The tokens after which a text is cut."""
        if self.sentence_model is not None:
            return int(min(_LONGEST_TEXT, self.sentence_model.max_seq_length or _LONGEST_TEXT))
        stated = (self.pooling and self.pooling.limit) or self.tokenizer.model_max_length
        return int(min(_LONGEST_TEXT, stated, self._positions))

    @cached_property
    def longest_input(self) -> int:
        """For sequences that we make up."""
        return min(_LONGEST_INPUT, self._positions)

    @cached_property
    def _positions(self) -> int:
        if self.model is None:
            return _LONGEST_TEXT
        config = self.model.config.get_text_config(decoder=True)
        limits = [getattr(config, key, None) for key in ("max_position_embeddings", "max_target_positions")]
        usable = [limit for limit in limits if isinstance(limit, int) and limit > 8]
        # RoBERTa's positions start after the padding id.
        tables = [module for name, module in self.model.named_modules() if name.endswith("position_embeddings")]
        reserved = [table.padding_idx + 1 for table in tables if getattr(table, "padding_idx", None) is not None]
        return min(usable) - max(reserved, default=0) if usable else _LONGEST_TEXT

    @property
    def reads_text(self) -> bool:
        """False for a speech or image model, whose only text is what it writes."""
        return not self.model.config.is_encoder_decoder or self.model.main_input_name == "input_ids"

    @property
    def is_sentence_model(self) -> bool:
        return self.sentence_model is not None or self.pooling is not None

    @property
    def start_ids(self) -> list[int]:
        """What a language model predicts a text's first token from: its start token, its end token, or nothing."""
        for token_id in (self.tokenizer.bos_token_id, self.tokenizer.eos_token_id):
            if token_id is not None:
                return [token_id]
        return []

    def encode(self, text: str) -> list[int]:
        if self.tokenizer is None:
            return self.checkpoint.spec.encoder.encode([text], special_tokens=True)[0]
        return list(self.tokenizer(text, verbose=False)["input_ids"])

    def tokenize(self, text: str, second: str | None = None, *, offsets: bool = False) -> Any:
        """One text or a pair, cut to the model's limit."""
        return self.tokenizer(text, second, truncation=True, max_length=self.limit, return_offsets_mapping=offsets)

    def outputs(self, ids: list[int]) -> Outputs:
        """For one sequence, as a batch of one. An encoder-decoder gets it on both sides."""
        return self._call([{"input_ids": ids}], self.model)

    def run(
        self, inputs: Sequence[Inputs], keep: Callable[[int, Outputs], _T], *, without_head: bool = False
    ) -> list[_T]:
        """What `keep` makes of each input's place and outputs. All the logits at once would not fit in memory."""
        model = self.model.base_model if without_head and not self.is_dual_encoder else self.model
        may_pad = without_head and self.checkpoint.config.get("model_type") in _IGNORE_PADDING
        kept = {}
        with step_progress("Running", len(inputs)) as report:
            for places in _of_like_lengths(inputs) if may_pad else self._batches(inputs):
                batch = self._call([inputs[place] for place in places], model)
                for row, place in enumerate(places):
                    own = {name: value[row] for name, value in batch.items() if _has_rows(value, places)}
                    if may_pad:
                        own["last_hidden_state"] = own["last_hidden_state"][: len(inputs[place]["input_ids"])]
                    kept[place] = keep(place, own)
                report(len(kept))
        return [kept[place] for place in range(len(inputs))]

    def _batches(self, inputs: Sequence[Inputs]) -> Iterator[list[int]]:
        """Only inputs of one length run together. Padding changes the outputs of some architectures."""
        by_lengths = defaultdict(list)
        for place, each in enumerate(inputs):
            by_lengths[len(each["input_ids"]), len(each.get("decoder_input_ids", ()))].append(place)
        # A decoder that classifies refuses a batch unless it has a padding id.
        takes_batches = self.model.can_generate() or getattr(self.model.config, "pad_token_id", 0) is not None
        for lengths, places in by_lengths.items():
            size = max(1, _TOKENS_IN_A_BATCH // max(lengths)) if takes_batches else 1
            for start in range(0, len(places), size):
                yield places[start : start + size]

    def _call(self, rows: list[Inputs], model: Any) -> Outputs:
        import torch

        def padded(sequences: list[list[int]]) -> Any:
            width = max(map(len, sequences))
            return torch.tensor([[*ids, *[0] * (width - len(ids))] for ids in sequences])

        batch = {name: padded([row[name] for row in rows]) for name in _ID_INPUTS if name in rows[0]}
        if "token_type_ids" not in inspect.signature(model.forward).parameters:
            batch.pop("token_type_ids", None)
        batch["attention_mask"] = padded([[1] * len(row["input_ids"]) for row in rows])
        if self.model.config.is_encoder_decoder:
            batch.setdefault("decoder_input_ids", batch["input_ids"])
        if not self.reads_text:
            batch = {"decoder_input_ids": batch["decoder_input_ids"]} | self._signal()
        run = model.get_text_features if self.is_dual_encoder else model
        with torch.inference_mode():
            returned = run(**batch)
            logits = getattr(returned, "logits", None)
            if self.dropped is not None and logits is not None and self.scores_tokens(logits):
                logits.masked_fill_(self.dropped[: logits.shape[-1]], -torch.inf)
        named = returned.items() if hasattr(returned, "items") else [("output", returned)]
        return {name: value for name, value in named if torch.is_tensor(value) and value.is_floating_point()}

    def scores_tokens(self, scores: Any) -> bool:
        """Whether a tensor has a column for each token."""
        return scores.ndim > 0 and scores.shape[-1] in self.checkpoint.sizes

    @property
    def is_dual_encoder(self) -> bool:
        return hasattr(self.model, "get_text_features") and not self.model.can_generate()

    def _signal(self) -> dict[str, Any]:
        """Seeded noise in the shape of a sound or a picture."""
        import torch

        name = self.model.main_input_name
        config = self.model.config
        encoder = getattr(config, "encoder", None) or config
        if name == "pixel_values":
            size = encoder.image_size
            sides = (size, size) if isinstance(size, int) else size
            shape = (1, 3, *sides)
        elif name == "input_features":
            shape = (1, config.num_mel_bins, 2 * config.max_source_positions)
        else:
            shape = (1, 16_000)
        return {name: torch.randn(shape, generator=torch.Generator().manual_seed(0))}


def _of_like_lengths(inputs: Sequence[Inputs]) -> Iterator[list[int]]:
    """Few texts have the very same length, and a model is faster on full batches."""
    places = sorted(range(len(inputs)), key=lambda place: -len(inputs[place]["input_ids"]))
    while places:
        size = max(1, _TOKENS_IN_A_BATCH // max(1, len(inputs[places[0]]["input_ids"])))
        yield places[:size]
        del places[:size]


def _has_rows(value: Any, places: list[int]) -> bool:
    """False for what belongs to the whole batch, such as a router's loss."""
    return bool(value.shape[:1] == (len(places),))

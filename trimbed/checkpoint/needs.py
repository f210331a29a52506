"""The ids and text that a checkpoint relies on, beyond what its tokenizer needs."""

import re

from trimbed.checkpoint import architectures
from trimbed.checkpoint.model import Checkpoint
from trimbed.checkpoint.stored_ids import Rewriter, token_names
from trimbed.errors import InputError
from trimbed.vocab.chat import chat_templates

# More spare rows than padding would explain probably stand for something, such as timestamps or audio codes.
_MOST_PADDING_ROWS = 1024
_ID_IN_TEMPLATE = re.compile(r"(token_id|_ids?)\b\s*(==?|!=|in)\s*\[?\s*\d")


def rewriter_input(file: str, settings: dict[str, object]) -> dict[str, object]:
    """added_tokens.json is a bare map of ids, so it is given a key that marks it as one."""
    return {"added_tokens": settings} if file.endswith("added_tokens.json") else settings


def stored_ids(checkpoint: Checkpoint) -> set[int]:
    """The ids that its JSON files name, other than in lists of suppressed tokens."""
    found: set[int] = set()
    collect = Rewriter(
        checkpoint.sizes, lambda token_id, optional: None if optional else found.add(token_id), lambda size: size
    )
    for file, settings in checkpoint.settings.items():
        collect.rewrite(rewriter_input(file, settings))
    return found


def named_ids(checkpoint: Checkpoint) -> set[int]:
    """The tokens that its JSON files name, by id or by text."""
    spec = checkpoint.spec
    names = {name for settings in checkpoint.settings.values() for name in token_names(settings)}
    ids = (stored_ids(checkpoint) & spec.tokens.keys()) | {spec.vocab[name] for name in names & spec.vocab.keys()}
    if spec.model_type == "Unigram" and checkpoint.config:
        # Tokenizer classes look up control pieces, such as mBART's language codes, that no file lists.
        ids.update(token_id for token_id, (_, score) in enumerate(spec.model["vocab"]) if score == 0)
    return ids


def pinned_count(checkpoint: Checkpoint) -> int:
    """How many of the lowest ids must keep their numbers."""
    pinned = architectures.PINNED_LOW_IDS if checkpoint.config else 0
    spec = checkpoint.spec
    if spec.model_type == "Unigram" and (spec.unk_id or 0) < architectures.PINNED_LOW_IDS:
        pinned = max(pinned, spec.unk_id or 0)
    for config in checkpoint.model_configs.values():
        if architectures.model_types(config) & architectures.POSITIONS_FROM_PAD_ID:
            pad_ids = [section.get("pad_token_id") for section in architectures.sections(config)]
            pinned = max([pinned, *(pad_id + 1 for pad_id in pad_ids if isinstance(pad_id, int))])
    return pinned


def tail_rows(checkpoint: Checkpoint) -> range:
    """The ids at the end that must stay together: those that only some tensors have, and spare rows in use."""
    spec, sizes = checkpoint.spec, checkpoint.sizes
    start, rows = min(spec.size, *sizes, spec.size), max(sizes, default=spec.size)
    by_distance = architectures.model_types(checkpoint.config) & architectures.ARITHMETIC_AFTER_EOS
    if by_distance and isinstance(eos := checkpoint.config.get("eos_token_id"), int):
        start = min(start, eos)
    if by_distance or len(sizes) > 1 or rows - spec.size > _MOST_PADDING_ROWS:
        return range(start, max(rows, spec.size))
    # transformers appends the special tokens that tokenizer.json lacks, and they then use spare rows.
    names = {name for settings in checkpoint.settings.values() for name in token_names(settings)}
    stop = spec.size + len(names - spec.vocab.keys())
    declared = [int(i) for s in checkpoint.settings.values() for i in s.get("added_tokens_decoder") or ()]
    in_use = [token_id + 1 for token_id in stored_ids(checkpoint) if token_id < rows or token_id in declared]
    return range(start, max(min(stop, max(rows, spec.size)), *in_use, 0))


def own_texts(checkpoint: Checkpoint) -> list[str]:
    """Text that is put around the user's: chat templates, sentence-transformers prompts and T5's task prefixes."""
    texts: list[object] = []
    for template in chat_templates(checkpoint.source):
        if _ID_IN_TEMPLATE.search(template.text):
            raise InputError("The chat template holds token ids as numbers. Make it name those tokens by their text.")
        texts += template.own_texts()
    prompts = checkpoint.settings.get("config_sentence_transformers.json", {}).get("prompts") or {}
    tasks = checkpoint.config.get("task_specific_params") or {}
    texts += [*prompts.values(), *(task.get("prefix") for task in tasks.values() if isinstance(task, dict))]
    return [text for text in texts if text and isinstance(text, str)]

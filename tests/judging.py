"""Compares a result with its source through transformers, as a user would."""

import torch
from transformers import AutoTokenizer


def files_of(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def load(auto_class, folder):
    model, report = auto_class.from_pretrained(folder, dtype=torch.float32, output_loading_info=True)
    return model.eval(), AutoTokenizer.from_pretrained(folder), set(report["missing_keys"])


def assert_same_logits(auto_class, source, result, texts):
    """Gives both (model, tokenizer) pairs, for further checks."""
    (old, old_tokenizer, old_missing), (new, new_tokenizer, new_missing) = (
        load(auto_class, source),
        load(auto_class, result),
    )
    assert new_missing == old_missing
    assert type(new_tokenizer) is type(old_tokenizer)
    assert len(new_tokenizer) < len(old_tokenizer)
    old_vocab = old_tokenizer.get_vocab()
    columns = [old_vocab[token] for token in new_tokenizer.convert_ids_to_tokens(range(len(new_tokenizer)))]
    for text in texts:
        before, after = (tokenizer(text, return_tensors="pt") for tokenizer in (old_tokenizer, new_tokenizer))
        assert after.tokens() == before.tokens()
        assert new_tokenizer.decode(after.input_ids[0]) == old_tokenizer.decode(before.input_ids[0])
        if old.config.is_encoder_decoder:
            before["decoder_input_ids"], after["decoder_input_ids"] = before.input_ids, after.input_ids
        with torch.no_grad():
            expected, found = old(**before).logits, new(**after).logits
        with_rows = [column for column in columns if column < expected.shape[-1]]
        torch.testing.assert_close(found[..., : len(with_rows)], expected[..., with_rows], rtol=1e-4, atol=2e-4)
    return (old, old_tokenizer), (new, new_tokenizer)

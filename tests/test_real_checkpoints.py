"""Real checkpoints, trimmed and then loaded by transformers as a user would."""

import json
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
import torch
import transformers
from huggingface_hub import hf_hub_download
from safetensors import safe_open
from tokenizers import Tokenizer

import trimbed
from tests.judging import assert_same_logits, load
from trimbed import TokenizerSpec
from trimbed.presets import resolve_preset
from trimbed.vocab.probes import ORDINARY

pytestmark = pytest.mark.hub

XLM_R, M_BERT = "FacebookAI/xlm-roberta-base", "google-bert/bert-base-multilingual-cased"
ENGLISH = ["The committee will meet again on Monday, after the vote.", "She paid 20 dollars for 3 books."]
LATIN = [*ENGLISH, "Die Straße nach Zürich ist gesperrt.", "¿Dónde está el baño? Tiếng Việt rất đẹp."]


@pytest.fixture
def out(tmp_path):
    yield tmp_path / "out"
    shutil.rmtree(tmp_path / "out", ignore_errors=True)


def stored(model, out):
    """Both tokenizer.json files, once it is seen that all but the vocabulary is as it was."""
    with open(hf_hub_download(model, "tokenizer.json"), "rb") as file:  # noqa: PTH123
        before, after = json.load(file), json.loads((out / "tokenizer.json").read_bytes())
    for stage in ("normalizer", "pre_tokenizer", "decoder", "truncation"):
        assert after[stage] == before[stage]
    return before, after


def tensor_names(path):
    with safe_open(path, "pt") as file:
        return set(file.keys())


def test_minilm_gives_the_same_embeddings(cli, out):
    from sentence_transformers import SentenceTransformer

    model = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
    assert cli("trim", model, "--keep-preset", "script:Latin", "--keep-preset", "emoji", "-o", out)[0] == 0
    texts = [*LATIN, "Well done 👍🏽🎉"]
    np.testing.assert_array_equal(SentenceTransformer(str(out)).encode(texts), SentenceTransformer(model).encode(texts))
    stored(model, out)
    assert "license: apache-2.0" in (card := (out / "README.md").read_text()) and f"base_model: {model}" in card


@pytest.mark.parametrize("model", [XLM_R, M_BERT])
def test_a_multilingual_encoder_trimmed_to_english(model, out):
    trimbed.trim(model, out, corpus=ENGLISH)
    _, (_, tokenizer) = assert_same_logits(transformers.AutoModelForMaskedLM, model, out, ENGLISH)
    assert tensor_names(out / "model.safetensors") == tensor_names(
        hf_hub_download(model, "model.safetensors")
    )  # pooler too
    before, after = stored(model, out)
    assert after["truncation"] is None
    assert tokenizer.unk_token_id not in tokenizer("Zürich costs $5, or €4, «naïvely».").input_ids
    if model == XLM_R:
        assert dict(after["model"]["vocab"]).items() <= dict(before["model"]["vocab"]).items()  # to the last digit


def test_a_script_keeps_its_text_and_no_other_script():
    spec, tokenizer = TokenizerSpec.load(XLM_R), Tokenizer.from_pretrained(XLM_R)
    samples = {
        "Latin": ORDINARY[:8],
        "Cyrillic": ORDINARY[8:9],
        "Arabic": ORDINARY[10:11],
        "Devanagari": ORDINARY[12:13],
    }
    for script, texts in (samples | {"Han": ORDINARY[14:15]}).items():
        kept = resolve_preset(f"script:{script}", spec)
        assert kept >= {
            token_id
            for encoding in tokenizer.encode_batch(texts, add_special_tokens=False)
            for token_id in encoding.ids
        }
        assert not any("가" <= character <= "힣" for token_id in kept for character in spec.tokens[token_id])


def test_modernbert_decodes_as_before(out):
    model, command = "answerdotai/ModernBERT-base", "cd .. && ls .git"
    trimbed.trim(model, out, corpus=[*ENGLISH, command])
    _, (_, tokenizer) = assert_same_logits(transformers.AutoModelForMaskedLM, model, out, [*ENGLISH, command])
    assert tokenizer.decode(tokenizer(command).input_ids, skip_special_tokens=True) == command


def reply(model, tokenizer, prompt, **options):
    inputs = tokenizer(prompt, return_tensors="pt")
    return tokenizer.decode(model.generate(**inputs, **{"do_sample": False, "max_new_tokens": 16} | options)[0])


def test_gpt2_stays_lossless(out):
    model = "openai-community/gpt2"
    trimbed.trim(model, out, corpus=ENGLISH, pad_to_multiple_of=128)
    _, (trimmed, tokenizer) = assert_same_logits(transformers.AutoModelForCausalLM, model, out, ENGLISH)
    assert [tokenizer.decode(tokenizer(text).input_ids) for text in ORDINARY] == list(ORDINARY)
    assert (
        trimmed(**tokenizer(ENGLISH[0], return_tensors="pt")).logits.argmax(-1).max()
        < len(tokenizer)
        < trimmed.config.vocab_size
    )


def test_smollm2_chats_as_before(out):
    model = "HuggingFaceTB/SmolLM2-135M-Instruct"
    trimbed.trim(model, out, languages="en", vocab_size=30_000, keep_texts="x =    1")
    sides = assert_same_logits(transformers.AutoModelForCausalLM, model, out, [*ENGLISH, "x =    1"])
    messages = [{"role": "user", "content": "What is the capital of France?"}]
    prompts = [
        tokenizer.apply_chat_template(messages, add_generation_prompt=True, tokenize=False) for _, tokenizer in sides
    ]
    assert sides[0][1].tokenize(prompts[0]) == sides[1][1].tokenize(prompts[1])
    assert "Paris" in (expected := reply(*sides[0], prompts[0])) and reply(*sides[1], prompts[1]) == expected
    stored(model, out)


def test_flan_t5_keeps_its_head_and_sentinels(out):
    model, prompts = (
        "google/flan-t5-small",
        ["Answer the question: what colour is the sky?", "The <extra_id_0> walks in <extra_id_1> park"],
    )
    trimbed.trim(model, out, languages="en", keep_texts=prompts, vocab_size=20_000)
    old, new = assert_same_logits(transformers.AutoModelForSeq2SeqLM, model, out, prompts)
    assert not torch.equal(new[0].lm_head.weight, new[0].shared.weight)
    assert new[0].config.vocab_size == len(new[1]) == new[1].convert_tokens_to_ids("<extra_id_0>") + 1 == 20_000
    assert [reply(*new, prompt) for prompt in prompts] == [reply(*old, prompt) for prompt in prompts]


def test_ner_from_vocab_txt_finds_the_same_entities(out):
    model, text = "dslim/bert-base-NER", "José Müller flew from Zürich to São Paulo."
    trimbed.trim(model, out, keep_presets="script:Latin")
    expected, found = (transformers.pipeline("ner", str(m), aggregation_strategy="simple")(text) for m in (model, out))
    assert found == expected and "Zürich" in [entity["word"] for entity in found]


def test_bart_whose_mask_has_no_row_writes_the_same_summary(out):
    model, auto_class = "facebook/bart-large-cnn", transformers.AutoModelForSeq2SeqLM
    article = (
        "The city council voted on Monday to close the old bridge for repairs. Work starts in May and will take a year."
    )
    options = {"min_length": 0, "num_beams": 1}  # beams are ranked by probabilities, which shift as rows go
    expected = reply(*load(auto_class, model)[:2], article, **options)
    trimbed.trim(model, out, corpus=[article, expected])
    trimmed, tokenizer, _ = load(auto_class, out)
    assert reply(trimmed, tokenizer, article, **options) == expected
    assert tokenizer.mask_token_id == trimmed.config.vocab_size


@pytest.mark.skipif(not shutil.which("espeak-ng"), reason="needs espeak-ng on the PATH")
def test_whisper_gives_the_same_transcript_and_timestamps(out):
    sentence = "The weather is very nice today. We are going to walk in the park this afternoon."
    sound = (
        np.frombuffer(subprocess.check_output(["espeak-ng", "-s", "130", "--stdout", sentence])[44:], np.int16) / 32768
    )
    sound = np.interp(np.arange(0, len(sound), 22_050 / 16_000), np.arange(len(sound)), sound)

    def transcript(name):
        processor = transformers.AutoProcessor.from_pretrained(name)
        model = transformers.AutoModelForSpeechSeq2Seq.from_pretrained(name)
        ids = model.generate(**processor(sound, sampling_rate=16_000, return_tensors="pt"), return_timestamps=True)
        return processor.tokenizer.decode(ids[0], skip_special_tokens=True, output_offsets=True)

    expected = transcript("openai/whisper-tiny")
    trimbed.trim("openai/whisper-tiny", out, languages="en", vocab_size=16_000)
    assert expected["offsets"] and "today" in expected["text"]
    assert transcript(out) == expected


def test_inspect_downloads_no_weights_and_then_works_offline(tmp_path):
    def run(*arguments, **environment):
        command = [sys.executable, "-m", "trimbed", *arguments, "google/flan-t5-small", "--json"]
        return json.loads(
            subprocess.check_output(command, env=os.environ | {"HF_HUB_CACHE": str(tmp_path)} | environment)
        )

    assert run("inspect")["vocabulary_parameters"] == 2 * 32_128 * 512
    assert not list(tmp_path.rglob("*.safetensors"))
    assert run("inspect", HF_HUB_OFFLINE="1")["size"]["tokens"] == 32_100

import json
import math
import shutil

import msgspec
import pytest
import torch
import transformers
from sentence_transformers import SentenceTransformer, SparseEncoder
from sentence_transformers.sentence_transformer import modules
from transformers import AutoModelForCausalLM, AutoTokenizer, WhisperConfig, WhisperForConditionalGeneration

import trimbed
from tests import tiny
from tests.checks.damage import tensors
from tests.evaluation.kinds import KINDS, TAGS, save
from trimbed.evaluation.tasks.entities import Entities
from trimbed.evaluation.trial import TrimTrial
from trimbed.formats.huggingface.checkpoint import Checkpoint
from trimbed.running import runner
from trimbed.running.embedding import embed
from trimbed.running.runner import Runner

TEXTS = tiny.sentences(24, seed=5)


def trim_hard(source, folder):
    trimbed.trim(source, folder, keep_texts=["The river and the house"], verify_model=False)
    return folder


def assert_trial_matches(source, result, found):
    old, new = (trimbed.TokenizerSpec.load(folder) for folder in (source, result))
    trial = TrimTrial(Checkpoint.open(source), TEXTS)
    kept = [old.vocab[token] for token in new.vocab]
    trial.behaviour({*kept, *list(old.tokens)[::2]})  # what is remembered of another trim must not count
    tried = trial.behaviour(kept)
    assert tried.agreement == pytest.approx(found.agreement, abs=1e-4)
    for one, other in zip(tried.parts, found.behaviour.parts, strict=True):
        assert one.figures == pytest.approx(other.figures, abs=1e-4)
        assert one.resegmented_texts == other.resegmented_texts
    assert trial.behaviour(old.tokens).agreement == 1  # which shows that the first trim left nothing behind


@pytest.mark.parametrize("kind", KINDS)
def test_an_equal_model_scores_1(kind, models):
    found = trimbed.verify(models(kind), models(kind), corpus=TEXTS[:12], min_agreement=1)
    assert (found.behaviour.kind, found.agreement, found.worst_texts, found.passed) == (kind, 1, [], True)


@pytest.mark.parametrize("kind", KINDS)
def test_a_ruinous_trim_scores_low_and_a_trial_says_the_same(kind, models, tmp_path):
    result = trim_hard(models(kind), tmp_path / "out")
    found = trimbed.verify(models(kind), result, corpus=TEXTS)
    assert found.passed and found.agreement < 0.7
    assert found.worst_texts[0].agreement <= found.agreement
    assert not any(text in msgspec.json.encode(found.behaviour).decode() for text in TEXTS)
    assert_trial_matches(models(kind), result, found)


@pytest.mark.parametrize("kind", KINDS)
def test_shifted_rows_score_low_though_every_text_keeps_its_tokens(kind, models, tmp_path):
    def shift(weights):
        size = max(map(len, weights.values()))
        weights.update({name: rows.roll(7, 0) for name, rows in weights.items() if len(rows) == size})

    damaged = shutil.copytree(models(kind), tmp_path / "damaged")
    tensors(shift)(damaged)
    found = trimbed.verify(models(kind), damaged, corpus=TEXTS)
    assert not found.passed and found.agreement < 0.4


def changed(source, folder, change):
    tensors(change)(shutil.copytree(source, folder))
    return folder


def test_high_cosines_do_not_hide_a_ruined_embedding(models, tmp_path):
    offset = "encoder.layer.0.output.LayerNorm.bias"
    source = changed(models("embedding model"), tmp_path / "source", lambda weights: weights[offset].add_(10))
    found = trimbed.verify(source, trim_hard(source, tmp_path / "out"), corpus=TEXTS)
    assert found.behaviour.figures["lowest embedding cosine"] > 0.99 and found.agreement < 0.5


def test_a_dominant_label_does_not_hide_a_ruined_classifier(models, tmp_path):
    source = changed(models("classifier"), tmp_path / "source", lambda weights: weights["classifier.bias"][0].add_(20))
    deaf = changed(source, tmp_path / "deaf", lambda weights: weights["classifier.weight"].zero_())
    found = trimbed.verify(source, deaf, corpus=TEXTS)
    assert (found.behaviour.figures["label agreement"], found.agreement) == (1, 0)


@pytest.mark.parametrize("kind", [kind for kind in KINDS if "generator" not in kind])
def test_a_result_that_gives_nan_scores_0(kind, models, tmp_path):
    def spoil(weights):
        next(rows for name, rows in weights.items() if "position" in name).fill_(float("nan"))

    found = trimbed.verify(models(kind), changed(models(kind), tmp_path / "nan", spoil), corpus=TEXTS[:5])
    assert found.agreement == 0 and "NaN" not in found.to_json()


def test_a_generators_figures_match_transformers(models, tmp_path):
    source = models("generator")
    texts = tiny.sentences(12, tiny.ENGLISH)
    trimbed.trim(source, tmp_path / "out", keep_texts=texts, verify_model=False)
    tokenizer, model = AutoTokenizer.from_pretrained(source), AutoModelForCausalLM.from_pretrained(source)
    kept = torch.tensor(tokenizer.convert_tokens_to_ids(list(trimbed.TokenizerSpec.load(tmp_path / "out").vocab)))
    encoded = [torch.tensor([tokenizer(text).input_ids[:-1]]) for text in texts]
    with torch.no_grad():
        outputs = [model(ids, labels=ids) for ids in encoded]
    nats = sum(float(output.loss) * (ids.shape[1] - 1) for output, ids in zip(outputs, encoded, strict=True))
    probabilities = torch.cat([output.logits[0, :-1] for output in outputs]).softmax(-1)

    parts = trimbed.verify(source, tmp_path / "out", corpus=texts).behaviour.parts
    figures = parts[0].figures
    assert [part.name for part in parts] == ["corpus", "chat", "code", "JSON"]
    assert figures["bits per byte, original"] == pytest.approx(nats / math.log(2) / len("".join(texts)), rel=1e-4)
    assert figures["probability lost"] == pytest.approx(1 - float(probabilities[:, kept].sum(-1).mean()), abs=1e-3)
    is_kept = torch.isin(probabilities.argmax(-1), kept)
    assert figures["same next token"] == pytest.approx(float(is_kept.float().mean()), abs=1e-5)


def test_entities_are_joined_by_their_tags(models):
    tags = ["B-PER", "I-PER", "B-PER", "O", "I-LOC", "I-LOC", "I-PER"]
    ids = {name: label for label, name in TAGS.items()}
    words = {(2 * at, 2 * at + 1): torch.eye(len(TAGS))[ids[tag]] for at, tag in enumerate(tags)}
    measure = Entities(Runner(Checkpoint.open(models("token classifier"))))
    assert measure._entities(words) == {(0, 3, "PER"), (4, 5, "PER"), (8, 11, "LOC"), (12, 13, "PER")}


@pytest.mark.parametrize("kind", ["embedding model", "token classifier", "generator"])
def test_texts_that_grow_past_the_limit_are_cut_and_still_count(kind, tmp_path):
    source = save(kind, tmp_path / "source", max_position_embeddings=40)
    texts = [" ".join(tiny.ENGLISH[start : start + 12]) for start in range(12, 22)]
    [corpus, *_] = trimbed.verify(source, trim_hard(source, tmp_path / "out"), corpus=texts).behaviour.parts
    assert (corpus.texts, corpus.overlong_texts) == (10, 10) and corpus.agreement < 0.5


def test_the_inside_of_a_new_token_is_no_place_to_disagree(models, tmp_path):
    source = models("generator")
    trimbed.extend(source, tmp_path / "out", add_tokens=["kwijlebabbel"], verify_model=False)
    found = trimbed.verify(source, tmp_path / "out", corpus=["The house of kwijlebabbel"])
    assert found.passed and found.behaviour.parts[0].resegmented_texts == 1 and found.agreement > 0.9


@pytest.mark.parametrize("pooling", ["mean", "cls", "max"])
@pytest.mark.parametrize("prompts", [{}, {"query": "Zürich café: "}])
def test_a_sentence_model_is_measured_as_its_library_runs_it(pooling, prompts, models, tmp_path):
    body = modules.Transformer(str(models("embedding model")), max_seq_length=12)
    source = tmp_path / "source"
    SentenceTransformer(modules=[body, modules.Pooling(16, pooling)], prompts=prompts).save(str(source))
    result = trim_hard(source, tmp_path / "out")
    found = trimbed.verify(source, result, corpus=TEXTS)
    old, new = (SentenceTransformer(str(folder)) for folder in (source, result))
    routes = [
        old.similarity_pairwise(getattr(old, route)(TEXTS), getattr(new, route)(TEXTS))
        for route in ("encode_query", "encode_document")
    ]
    assert found.behaviour.figures["mean embedding cosine"] == pytest.approx(float(torch.cat(routes).mean()), abs=1e-5)
    assert (Runner(Checkpoint.open(source)).sentence_model is None) == (pooling != "max" and not prompts)
    assert_trial_matches(source, result, found)


@pytest.mark.parametrize("kind", ["static", "sparse"])
def test_static_and_sparse_embeddings(kind, models, tmp_path):
    if kind == "static":
        model = SentenceTransformer(modules=[modules.StaticEmbedding(tiny.tokenizer("unigram"), embedding_dim=16)])
    else:
        model = SparseEncoder(str(models("masked language model")))
    model.save(str(tmp_path / "source"))
    result = trim_hard(tmp_path / "source", tmp_path / "out")
    found = trimbed.verify(tmp_path / "source", result, corpus=TEXTS)
    assert found.passed and found.agreement < 0.7
    assert_trial_matches(tmp_path / "source", result, found)


def test_other_pooling_is_caught_though_the_weights_are_equal(models, tmp_path):
    for pooling in ("mean", "cls"):
        body = modules.Transformer(str(models("embedding model")))
        SentenceTransformer(modules=[body, modules.Pooling(16, pooling)]).save(str(tmp_path / pooling))
    found = trimbed.verify(tmp_path / "mean", tmp_path / "cls", corpus=TEXTS)
    assert not found.passed and found.agreement < 0.7


def test_a_speech_model_says_that_it_is_not_measured(tmp_path):
    built = tiny.tokenizer("byte_level")
    shape = {"d_model": 16, "encoder_layers": 1, "decoder_layers": 1, "max_source_positions": 8, "pad_token_id": 1}
    shape |= {"encoder_attention_heads": 2, "decoder_attention_heads": 2, "bos_token_id": 0, "eos_token_id": 2}
    config = WhisperConfig(vocab_size=built.get_vocab_size(), decoder_start_token_id=0, **shape)
    WhisperForConditionalGeneration(config).save_pretrained(tmp_path)
    tiny.wrapped(built).save_pretrained(tmp_path)
    found = trimbed.verify(tmp_path, tmp_path)
    assert found.passed and found.agreement is None and "sound" in found.behaviour.statement
    assert not trimbed.verify(tmp_path, tmp_path, min_agreement=0).passed


def test_the_command_fails_below_the_bound_and_still_writes_its_page(models, cli, corpus_file, tmp_path):
    command = ["verify", models("reranker"), trim_hard(models("reranker"), tmp_path / "out")]
    command += ["--corpus", corpus_file, "--max-texts", 12]
    status, out, _ = cli(*command, "--min-agreement", 0.98, "--html", tmp_path / "page.html")
    assert status == 1 and out.startswith("FAILED") and "is below 0.98" in (tmp_path / "page.html").read_text()
    status, out, _ = cli(*command)
    assert status == 0 and "agrees" not in out and "Worst texts" in out
    assert cli(*command, "--min-agreement", 98)[0] == 2


@pytest.mark.hub
def test_a_real_reranker_fails_at_1000_tokens(cli, tmp_path):
    model = "cross-encoder/ms-marco-MiniLM-L6-v2"
    trimbed.trim(model, tmp_path / "out", languages="en", vocab_size=1000)
    status, out, _ = cli("verify", model, tmp_path / "out", "--min-agreement", 0.98, "--json")
    assert status == 1 and json.loads(out)["agreement"] < 0.9


@pytest.mark.parametrize("model_type", runner._IGNORE_PADDING)
def test_texts_that_are_padded_together_embed_as_they_do_alone(model_type, tmp_path):
    built = tiny.tokenizer("wordpiece")
    shape = {"hidden_size": 16, "intermediate_size": 24, "num_hidden_layers": 2, "num_attention_heads": 2}
    ids = {"vocab_size": built.get_vocab_size(), "pad_token_id": 1, "bos_token_id": 0, "eos_token_id": 2}
    config = transformers.AutoConfig.for_model(model_type, **shape, **ids, initializer_range=0.5)
    torch.manual_seed(0)
    model = transformers.AutoModel.from_config(config).eval()
    model.save_pretrained(tmp_path)
    tokenizer = tiny.wrapped(built)
    tokenizer.save_pretrained(tmp_path)
    texts = tiny.sentences(12)
    alone = [model(torch.tensor([tokenizer(text).input_ids])).last_hidden_state[0].mean(0) for text in texts]
    together = embed(Runner(Checkpoint.open(tmp_path)), texts)
    torch.testing.assert_close(together, torch.stack(alone), atol=1e-4, rtol=0)

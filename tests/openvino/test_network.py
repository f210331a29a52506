"""`--with-model`, and that none of it sends telemetry."""

import os
import subprocess
import sys

import numpy as np
import openvino as ov
import openvino_genai
import pytest
import torch

import trimbed
from tests import tiny
from trimbed.openvino import network

# Loaded by every Python process of a run, the check's worker too. It notes and stops each use of the network, and
# each import of OpenVINO without the opt-out, so not even a failing test can send anything.
WATCHER = """
import os, sys
def watch(event, arguments):
    opted_out = os.environ.get("OPENVINO_TELEMETRY_OPTOUT") == "1" if event == "import" else None
    too_early = opted_out is False and arguments[0].startswith("openvino")
    if too_early or event in ("socket.connect", "socket.getaddrinfo", "socket.sendto", "urllib.Request"):
        open(os.path.join(os.environ["HOME"], event), "w").close()
        raise OSError("not in this test")
sys.addaudithook(watch)
"""


def traces_left_by(script, folder):
    """What was stopped, and any other file in a fresh home folder, where the consent file would go."""
    (home := folder / "home").mkdir(parents=True)
    (folder / "sitecustomize.py").write_text(WATCHER)
    # OpenVINO also keeps quiet where it sees the variables of a CI system, so almost none are passed on.
    environment = {name: os.environ[name] for name in ("PATH", "SYSTEMROOT") if name in os.environ}
    environment |= {"HOME": home, "LOCALAPPDATA": home, "PYTHONPATH": folder}
    subprocess.run([sys.executable, "-c", script], env=environment, check=True, capture_output=True)
    return {path.name for path in home.rglob("*") if path.is_file()}


def test_the_watcher_notices_both(tmp_path):
    script = """
import contextlib, sys
with contextlib.suppress(OSError):
    import openvino_stand_in
with contextlib.suppress(OSError):
    sys.audit("socket.connect", None, None)
"""
    assert traces_left_by(script, tmp_path) == {"import", "socket.connect"}


def test_a_fill_mask_model_is_exported_without_telemetry_or_consent_file(checkpoints, tmp_path):
    from transformers import AutoModelForMaskedLM

    source, out = checkpoints("wordpiece"), tmp_path / "out"
    script = f"import trimbed; trimbed.export({str(source)!r}, {str(out)!r}, with_model=True)"
    assert traces_left_by(script, tmp_path / "run") == set()

    compiled = ov.Core().compile_model(out / "openvino_model.xml", "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    batch = tiny.wrapped(tiny.tokenizer("wordpiece"))(tiny.sentences(3), padding=True, return_tensors="pt")
    [logits] = compiled({name: tensor.numpy() for name, tensor in batch.items()}).to_tuple()
    with torch.no_grad():
        np.testing.assert_allclose(logits, AutoModelForMaskedLM.from_pretrained(source)(**batch).logits, atol=1e-4)


def test_the_comparison_fails_for_other_outputs(tmp_path):
    ids, mask = (ov.opset15.parameter([-1, -1], ov.Type.i64) for _ in range(2))
    ov.save_model(ov.Model([ov.opset15.convert(ids, "f32")], [ids, mask]), saved := tmp_path / "model.xml")
    batches = [[torch.tensor([[100, 200]]), torch.tensor([[1, 1]])]]
    assert network._compare(lambda ids, mask: ids.float(), saved, batches, "logits").passed
    assert not network._compare(lambda ids, mask: ids.float() + 1, saved, batches, "logits").passed
    assert not network._compare(lambda ids, mask: ids * torch.nan, saved, batches, "logits").passed


@pytest.mark.hub
def test_a_trimmed_minilm_gives_the_originals_embeddings_through_genai(tmp_path):
    from sentence_transformers import SentenceTransformer

    name, texts = "sentence-transformers/all-MiniLM-L6-v2", tiny.sentences(40, tiny.ENGLISH)
    trimbed.trim(name, output_dir=tmp_path / "small", corpus=texts)
    trimbed.export(tmp_path / "small", tmp_path / "out", with_model=True)
    mean = openvino_genai.TextEmbeddingPipeline.PoolingType.MEAN
    pipeline = openvino_genai.TextEmbeddingPipeline(
        tmp_path / "out", "CPU", pooling_type=mean, INFERENCE_PRECISION_HINT="f32"
    )
    cosines = (np.array(pipeline.embed_documents(texts)) * SentenceTransformer(name, device="cpu").encode(texts)).sum(1)
    assert cosines.min() > 0.9999


@pytest.mark.hub
@pytest.mark.parametrize("name", ["google/flan-t5-small", "answerdotai/ModernBERT-base", "openai/whisper-tiny"])
def test_real_tokenizers(name, tmp_path):
    result = trimbed.export(name, tmp_path / "out", corpus=iter(["a<|0.00|>b", "_" * 16, "か\u3099 أَ"]))
    assert result.texts == result.texts_with_equal_ids == result.texts_with_equal_decoding

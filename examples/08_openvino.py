"""Trim an embedding model, export it to OpenVINO, and embed raw strings with openvino-genai.

Needs the `openvino` and `torch` extras, and `pip install openvino-genai`.
"""

import os
import tempfile
from pathlib import Path

os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"  # before OpenVINO is imported

import numpy as np
from openvino_genai import TextEmbeddingPipeline
from sentence_transformers import SentenceTransformer

import trimbed

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
TEXTS = ["The train to Utrecht leaves from platform five.", "Water the tomatoes early in the morning."]

with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
    small, exported = Path(scratch, "small"), Path(scratch, "openvino")
    trimbed.trim(MODEL, output_dir=small, keep_texts=TEXTS, languages=["en"], vocab_size=8000)
    for check in trimbed.export(small, exported, with_model=True).checks:
        print(f"{check.name}: {check.detail}")

    # genai pools by the first token unless told otherwise, and this model was trained with the mean.
    mean = TextEmbeddingPipeline.PoolingType.MEAN
    pipeline = TextEmbeddingPipeline(exported, "CPU", pooling_type=mean, INFERENCE_PRECISION_HINT="f32")
    embeddings = np.array(pipeline.embed_documents(TEXTS))

original = SentenceTransformer(MODEL, device="cpu").encode(TEXTS)
print("Cosine with the original model's embeddings:", (embeddings * original).sum(axis=1))

"""How far each model's outputs move in 8 bits, by the check of `trimbed export` on its built-in texts.

python benchmarks/openvino_int8.py [MODEL ...]
"""

import os
import sys
import tempfile
from pathlib import Path

os.environ["OPENVINO_TELEMETRY_OPTOUT"] = os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import trimbed
from trimbed.openvino import ExportFailed

MODELS = [
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
    "sentence-transformers/all-mpnet-base-v2",
    "FacebookAI/roberta-base",
    "answerdotai/ModernBERT-base",
]

if __name__ == "__main__":
    for model in sys.argv[1:] or MODELS:
        with tempfile.TemporaryDirectory() as scratch:
            try:
                result = trimbed.export(model, Path(scratch, "out"), weight_format="int8")
            except ExportFailed as failure:
                result = failure.result
        print(f"{model} {'passes' if result.passed else 'fails'}: {result.checks[-1].detail}", flush=True)

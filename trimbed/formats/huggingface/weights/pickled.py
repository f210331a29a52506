"""Turns `pytorch_model.bin` into safetensors, so that the writer and the checks know one format."""

import zipfile
from pathlib import Path

from trimbed.errors import InputError, require_extra
from trimbed.formats.huggingface.weights.safetensors_file import NUMPY_NAMES, TensorInfo, fill_weights, lay_out_weights

_DTYPES = {torch_name: name for name, torch_name in NUMPY_NAMES.items()}


def convert_pickled(pickled: Path, name: str, target: Path) -> None:
    require_extra("torch", "torch", f"Reading {name}")
    import torch

    try:
        # `weights_only` admits tensors and plain containers, and runs no code from the file.
        state = torch.load(pickled, map_location="cpu", weights_only=True, mmap=zipfile.is_zipfile(pickled))
        tensors = [
            TensorInfo(key, _DTYPES[str(value.dtype).removeprefix("torch.")], tuple(value.shape), value.nbytes)
            for key, value in state.items()
        ]
    except Exception:  # noqa: BLE001 (torch's own message advises unpickling freely)
        raise InputError(
            f"{name} is cut off, or holds more than plain tensors, which trimbed will not unpickle. "
            "Download it again, or save the model as safetensors."
        ) from None
    blocks = (value.detach().contiguous().view(-1).view(torch.uint8).numpy() for value in state.values())
    lay_out_weights(target, tensors, {"format": "pt"})
    fill_weights(target, blocks)

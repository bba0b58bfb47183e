"""Choosing where a model runs, and in what precision."""

import torch

from playground.errors import SpecError
from playground.spec import Dtype


def choose_device(asked: str | None) -> str:
    present = ["cuda"] * torch.cuda.is_available() + ["mps"] * torch.backends.mps.is_available()
    numbered = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    if asked in (None, "auto"):
        return [*present, "cpu"][0]
    if asked not in (*present, *numbered, "cpu"):
        choices = ", ".join([*present, *numbered, "cpu"])
        raise SpecError.about("device", asked, f"this machine has no such device. It has: {choices}.")
    return str(asked)


def choose_dtype(asked: Dtype | None, device: str) -> Dtype:
    has_bfloat16 = device.startswith("cuda") and torch.cuda.is_bf16_supported(including_emulation=False)
    return asked or ("bfloat16" if has_bfloat16 else "float32")

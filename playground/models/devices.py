"""Choosing where a model runs, and in what precision."""

from pathlib import Path

import psutil
import torch

from playground.errors import SpecError
from playground.spec import Dtype

_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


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


def free_memory() -> int:
    """In bytes, swap included. In a container, such as a Space, the system's own figure is the whole host's."""
    free = psutil.virtual_memory().available + psutil.swap_memory().free
    limit = _CONTAINER_LIMIT.read_text().strip() if _CONTAINER_LIMIT.exists() else ""
    return min(free, int(limit) - psutil.Process().memory_info().rss) if limit.isdigit() else free

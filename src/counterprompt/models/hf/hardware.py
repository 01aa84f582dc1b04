"""The device that a local model runs on, its memory, and the number format that suits it."""

import platform
import re
from functools import cache
from pathlib import Path
from typing import Any

import psutil
import torch
from torch.nn.attention import SDPBackend

BFLOAT16 = {"avx512_bf16", "amx_bf16", "bf16", "sve_bf16"}  # the instructions' names on x86 and ARM
LEAST_SPARE = 2**30
# Not cuDNN's, which plans each new shape for longer than a pass takes.
ATTENTION = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]


def best_device() -> str:
    if torch.cuda.is_available():
        return "cuda"
    return "mps" if torch.backends.mps.is_available() else "cpu"


def hardware(device: str) -> str:
    if device == "cuda":
        return str(torch.cuda.get_device_name(device))
    info = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.+)", info.read_text()) if info.exists() else None
    return f"{named[1] if named else platform.machine()} ({device}, {torch.get_num_threads()} threads)"


def fastest_precision(device: str) -> str:
    """bfloat16 where the hardware has instructions for it. Emulated, it is many times slower than float32."""
    if device == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:  # on a Mac, the processor stands for its GPU
        listed = any(map(torch.cpu.get_capabilities().get, BFLOAT16))
        native = listed and (device == "mps" or onednn_multiplies(torch.bfloat16))
    return "bfloat16" if native else "float32"


@cache
def onednn_multiplies(dtype: Any) -> bool:
    """Not every build of torch has oneDNN, and oneDNN does not take every format on every processor."""
    try:
        weight = torch.ops.mkldnn._reorder_linear_weight(torch.eye(4, dtype=dtype), 256)
        inputs = torch.ones(2, 4, dtype=dtype)
        return bool(torch.ops.mkldnn._linear_pointwise(inputs, weight, None, "none", [], "").equal(inputs))
    except (AttributeError, RuntimeError):
        return False


def memory(device: str, root: Path = Path("/")) -> int:
    """The device's bytes. A GPU may be shared, and a container or a job may have fewer than its machine."""
    if device == "cuda":
        return int(torch.cuda.mem_get_info()[0] + torch.cuda.memory_reserved())
    limits, groups = [psutil.virtual_memory().total], root / "proc/self/cgroup"
    listed = groups.read_text() if groups.exists() else ""
    for version_1, own in re.findall(r"^\d+:(memory)?:/(.*)", listed, re.MULTILINE):
        name = "memory.limit_in_bytes" if version_1 else "memory.max"
        for group in (Path(own), *Path(own).parents):  # SLURM limits a job, and runs its steps below it
            file = root / "sys/fs/cgroup" / version_1 / group / name
            if file.exists() and (limit := file.read_text().strip()).isdecimal():
                limits.append(int(limit))
    return int(min(limits))


def cache_room(config: Any, weights: int, dtype: Any, device: str) -> int:
    """How many tokens' keys and values fit beside the bytes of `weights`."""
    config = config.get_text_config()
    heads = getattr(config, "num_key_value_heads", None) or config.num_attention_heads
    width = getattr(config, "head_dim", None) or config.hidden_size // config.num_attention_heads
    # Main memory must leave room for other work.
    free = 0.85 * memory(device) - weights if device == "cuda" else (memory(device) - weights) / 2
    spare = max(free, LEAST_SPARE)
    return int(spare // (2 * config.num_hidden_layers * heads * width * dtype.itemsize))

"""Devices and number formats for local models.

The output layer is always in float32, because a bfloat16 logit moves in steps as large as the effects that we
measure. On the fast path "bfloat16" rounds the inner matrix products alone.
"""

import math
import platform
import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import psutil
import torch
import torch.nn.functional as F

PRECISIONS = {"float32": torch.float32, "bfloat16": torch.bfloat16}
BFLOAT16 = {"avx512_bf16", "amx_bf16"}
MEMORY_SHARE = 0.55
LEAST_SPARE = 2**30
Product = Callable[[Any], Any]


def best_device() -> str:
    if torch.cuda.is_available():
        return "cuda"
    return "mps" if torch.backends.mps.is_available() else "cpu"


def hardware(device: str) -> str:
    if device.startswith("cuda"):
        return str(torch.cuda.get_device_name(device))
    info = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.+)", info.read_text()) if info.exists() else None
    return f"{named[1] if named else platform.machine()} ({device}, {torch.get_num_threads()} threads)"


class Linear(torch.nn.Module):  # type: ignore[misc]
    """A linear layer that multiplies in `dtype` and answers in float32.

    A `wide` one rounds the same numbers to `dtype`, but holds and multiplies them as float32.
    """

    def __init__(self, layer: Any, dtype: Any, device: str, *, wide: bool = False) -> None:
        super().__init__()
        self.rounding, held = dtype, torch.float32 if wide else dtype
        weight = layer.weight.detach().to(device, dtype).to(held)
        bias = None if layer.bias is None else layer.bias.detach().to(device, dtype).to(held, copy=True)
        halved = _halved(weight, bias)
        self.multiply = halved or _prepacked(weight, bias) or partial(F.linear, weight=weight, bias=bias)
        self.held, self.bytes = held, weight.nbytes // (2 if halved else 1)

    def forward(self, inputs: Any) -> Any:
        return self.multiply(inputs.to(self.rounding).to(self.held)).to(self.rounding).float()


def _halved(weight: Any, bias: Any) -> Product | None:
    """Most checkpoints have 16 bits a weight. Held so, and summed in float32, they take half the memory and
    write up to twice as fast. A power of two moves them into float16's range unrounded."""
    if not weight.is_cpu or weight.dtype != torch.float32:
        return None
    scale = 2.0 ** (15 - math.frexp(float(weight.norm(math.inf)))[1])
    scaled = weight * scale
    if torch.dist(scaled.half().float(), scaled, math.inf) > 2**-24:
        return None
    try:
        packed = torch.ops.quantized.linear_prepack_fp16(scaled, None if bias is None else bias * scale)
    except (AttributeError, RuntimeError):  # not every build of torch has FBGEMM
        return None
    return lambda inputs: torch.ops.quantized.linear_dynamic_fp16(inputs, packed).div_(scale)


def _prepacked(weight: Any, bias: Any) -> Product | None:
    """oneDNN otherwise rearranges the weights on every call, which costs as much as the product."""
    if not (weight.is_cpu and _can_pack(weight.dtype)):
        return None
    packed = torch.ops.mkldnn._reorder_linear_weight(weight, 256)
    return lambda inputs: torch.ops.mkldnn._linear_pointwise(inputs, packed, bias, "none", [], "")


class Embedding(torch.nn.Module):  # type: ignore[misc]
    """Held as the checkpoint has it, and answers in float32."""

    def __init__(self, layer: Any, device: str) -> None:
        super().__init__()
        self.weight = layer.weight.detach().to(device, copy=True)
        self.bytes = self.weight.nbytes

    def forward(self, tokens: Any) -> Any:
        return self.weight[tokens].float()


def _can_pack(dtype: Any) -> bool:
    try:
        weight = torch.ops.mkldnn._reorder_linear_weight(torch.eye(4, dtype=dtype), 256)
        inputs = torch.ones(2, 4, dtype=dtype)
        return bool(torch.ops.mkldnn._linear_pointwise(inputs, weight, None, "none", [], "").equal(inputs))
    except (AttributeError, RuntimeError):
        return False


def set_precision(network: Any, precision: str, device: str) -> Any:
    """For the fast path. Layers are converted one at a time, so that no weight is ever held twice."""
    head = network.get_output_embeddings()
    # A bfloat16 recording must resume on any processor, and one without the format can be five times slower.
    wide = device == "cpu" and fits_float32(network.num_parameters(), device)
    wide = wide and fastest_precision(device) == "float32"
    for parent in [module for module in network.modules() if type(module) is not torch.nn.Linear]:
        for name in [name for name, _ in parent.named_children()]:
            layer = getattr(parent, name)
            if type(layer) is torch.nn.Linear:
                dtype = torch.float32 if layer is head else PRECISIONS[precision]
                setattr(parent, name, Linear(layer, dtype, device, wide=wide))
            elif type(layer) is torch.nn.Embedding:
                setattr(parent, name, Embedding(layer, device))
    for weight in network.parameters():  # a view would keep the whole checkpoint in memory
        weight.data = weight.data.to(device, torch.float32, copy=True)
    return network.to(device, torch.float32).eval()


def set_plain_precision(network: Any, device: str) -> Any:
    """For the plain path, whose layers may use each other's weights: only the output layer is replaced."""
    head = network.get_output_embeddings()
    if type(head) is torch.nn.Linear and head.weight.dtype != torch.float32:
        head.weight = torch.nn.Parameter(head.weight.float())
        head.float().register_forward_pre_hook(lambda _, inputs: inputs[0].float())
    return network.to(device).eval()


def memory(device: str) -> int:
    """The bytes that a model may take. A machine's own memory must leave room for other work."""
    if device.startswith("cuda"):
        return int(0.85 * torch.cuda.get_device_properties(device).total_memory)
    return int(MEMORY_SHARE * psutil.virtual_memory().total)


def fits_float32(parameters: int, device: str) -> bool:
    return bool(parameters * torch.float32.itemsize < memory(device))


def spare_memory(network: Any, device: str) -> int:
    """Bytes for key-value caches."""
    held = sum(module.bytes for module in network.modules() if isinstance(module, Linear | Embedding))
    held += sum(weight.nbytes for weight in network.parameters())
    return int(max(memory(device) - held, LEAST_SPARE))


def fastest_precision(device: str) -> str:
    """bfloat16 where the hardware has instructions for it. Many processors only emulate it."""
    if device.startswith("cuda"):
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = device == "cpu" and any(
            has for name, has in torch.cpu.get_capabilities().items() if name in BFLOAT16
        )
    return "bfloat16" if native else "float32"

"""Devices and number formats for local models.

"bfloat16" applies to the inner matrix products alone. Attention, the residual stream and the output layer
stay in float32, because a bfloat16 logit moves in steps as large as the effects that we measure.
"""

import os
import platform
import re
import time
from pathlib import Path
from typing import Any

import torch

PRECISIONS = {"float32": torch.float32, "bfloat16": torch.bfloat16}
WORTHWHILE_SPEEDUP = 1.3
WIDE_SHARE = 1 / 3  # of memory: the most that weights may take when held wider than asked for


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
        self.weight = layer.weight.detach().to(device, dtype).to(held)
        self.bias = None if layer.bias is None else layer.bias.detach().to(device, dtype).to(held)
        # oneDNN otherwise rearranges the weights on every call, which costs as much as the product.
        self.packed = device == "cpu" and _can_pack(held)
        if self.packed:
            self.weight = torch.ops.mkldnn._reorder_linear_weight(self.weight, 256)

    def forward(self, inputs: Any) -> Any:
        inputs = inputs.to(self.rounding).to(self.weight.dtype)
        if self.packed:
            outputs = torch.ops.mkldnn._linear_pointwise(inputs, self.weight, self.bias, "none", [], "")
        else:
            outputs = torch.nn.functional.linear(inputs, self.weight, self.bias)
        return outputs.to(self.rounding).float()


def _can_pack(dtype: Any) -> bool:
    try:
        weight = torch.ops.mkldnn._reorder_linear_weight(torch.eye(4, dtype=dtype), 256)
        inputs = torch.ones(2, 4, dtype=dtype)
        return bool(torch.ops.mkldnn._linear_pointwise(inputs, weight, None, "none", [], "").equal(inputs))
    except (AttributeError, RuntimeError):
        return False


def set_precision(network: Any, precision: str, device: str) -> Any:
    head = network.get_output_embeddings()
    # A bfloat16 recording must resume on any processor, and one without the format can be five times slower.
    wide = precision == "bfloat16" and device == "cpu" and _fits_wide(network) and _speedup(device) < 1
    for parent in [module for module in network.modules() if type(module) is not torch.nn.Linear]:
        for name, layer in list(parent.named_children()):
            if type(layer) is torch.nn.Linear:
                dtype = torch.float32 if layer is head else PRECISIONS[precision]
                setattr(parent, name, Linear(layer, dtype, device, wide=wide))
    return network.to(device, torch.float32).eval()


def _fits_wide(network: Any) -> bool:
    try:
        memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    except (AttributeError, ValueError):  # the system does not say
        return False
    return bool(network.num_parameters() * torch.float32.itemsize < WIDE_SHARE * memory)


def fastest_precision(device: str) -> str:
    """bfloat16 where a short timing shows that it pays; many processors only emulate it."""
    return "bfloat16" if _speedup(device) > WORTHWHILE_SPEEDUP else "float32"


def _speedup(device: str) -> float:
    """Of bfloat16 over float32."""
    layer, inputs = torch.nn.Linear(1024, 2048, bias=False), torch.ones(128, 1024, device=device)

    def seconds(dtype: Any) -> float:
        linear, times = Linear(layer, dtype, device), []
        for _ in range(8):
            start = time.perf_counter()
            linear(inputs)[0, 0].item()  # reading a value waits for an accelerator
            times.append(time.perf_counter() - start)
        return min(times)

    try:
        return seconds(torch.float32) / seconds(torch.bfloat16)
    except (RuntimeError, TypeError):  # the device has no bfloat16
        return 0.0

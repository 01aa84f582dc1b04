"""Devices and number formats for local models.

"bfloat16" applies to the inner matrix products alone. Attention, the residual stream and the output layer
stay in float32, because a bfloat16 logit moves in steps as large as the effects that we measure.
"""

import platform
import re
import time
from pathlib import Path
from typing import Any

import torch

PRECISIONS = {"float32": torch.float32, "bfloat16": torch.bfloat16}
WORTHWHILE_SPEEDUP = 1.3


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
    """A linear layer that multiplies in `dtype` and answers in float32."""

    def __init__(self, layer: Any, dtype: Any, device: str) -> None:
        super().__init__()
        self.weight = layer.weight.detach().to(device, dtype)
        self.bias = None if layer.bias is None else layer.bias.detach().to(device, dtype)
        # oneDNN otherwise rearranges the weights on every call, which costs as much as the product.
        self.packed = device == "cpu" and _can_pack(dtype)
        if self.packed:
            self.weight = torch.ops.mkldnn._reorder_linear_weight(self.weight, 256)

    def forward(self, inputs: Any) -> Any:
        inputs = inputs.to(self.weight.dtype)
        if self.packed:
            return torch.ops.mkldnn._linear_pointwise(inputs, self.weight, self.bias, "none", [], "").float()
        return torch.nn.functional.linear(inputs, self.weight, self.bias).float()


def _can_pack(dtype: Any) -> bool:
    try:
        weight = torch.ops.mkldnn._reorder_linear_weight(torch.eye(4, dtype=dtype), 256)
        inputs = torch.ones(2, 4, dtype=dtype)
        return bool(torch.ops.mkldnn._linear_pointwise(inputs, weight, None, "none", [], "").equal(inputs))
    except (AttributeError, RuntimeError):
        return False


def set_precision(network: Any, precision: str, device: str) -> Any:
    head = network.get_output_embeddings()
    for parent in [module for module in network.modules() if type(module) is not torch.nn.Linear]:
        for name, layer in list(parent.named_children()):
            if type(layer) is torch.nn.Linear:
                setattr(
                    parent,
                    name,
                    Linear(layer, torch.float32 if layer is head else PRECISIONS[precision], device),
                )
    return network.to(device, torch.float32).eval()


def fastest_precision(device: str) -> str:
    """bfloat16 where a short timing shows that it pays; many processors only emulate it."""
    layer, inputs = torch.nn.Linear(1024, 2048, bias=False), torch.ones(128, 1024, device=device)

    def seconds(dtype: Any) -> float:
        linear, times = Linear(layer, dtype, device), []
        for _ in range(8):
            start = time.perf_counter()
            linear(inputs)[0, 0].item()  # reading a value waits for an accelerator
            times.append(time.perf_counter() - start)
        return min(times)

    try:
        speedup = seconds(torch.float32) / seconds(torch.bfloat16)
    except (RuntimeError, TypeError):  # the device has no bfloat16
        return "float32"
    return "bfloat16" if speedup > WORTHWHILE_SPEEDUP else "float32"

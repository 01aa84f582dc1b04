"""Hold and multiply a network's weights in a chosen number format.

The output layer is always in float32, because a bfloat16 logit moves in steps as large as the effects that we
measure. On the packed path "bfloat16" rounds the products within each block, and not the sums between blocks.
"""

import json
import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from safetensors import safe_open
from tqdm import tqdm

from counterprompt.models.hf.hardware import fastest_precision, onednn_multiplies

PRECISIONS = {"float32": torch.float32, "bfloat16": torch.bfloat16}
HAS_FBGEMM = "fbgemm" in torch.backends.quantized.supported_engines
LOADERS = 4  # threads at most, each of which holds a layer twice
Product = Callable[[Any], Any]


class Linear(torch.nn.Module):  # type: ignore[misc]
    """A linear layer that multiplies in `dtype` and answers in float32.

    A `wide` one rounds the same numbers to `dtype`, but multiplies them as float32. An `inner` one answers in
    `dtype`, since the next layer rounds what it gets, and converting it to and fro takes a tenth of a pass.
    """

    def __init__(
        self, weight: Any, bias: Any, dtype: Any, *, wide: bool = False, inner: bool = False
    ) -> None:
        super().__init__()
        self.answers = dtype if inner else torch.float32
        self.rounding, self.factors = dtype, torch.float32 if wide else dtype
        weight = weight.detach() if dtype == torch.float32 else weight.detach().to(dtype)
        bias = None if bias is None else bias.detach().to(dtype).to(self.factors, copy=True)
        halved = _halved(weight, bias) if self.factors == torch.float32 else None
        self.multiply = halved or _prepacked(weight.to(self.factors), bias)
        self.bytes = weight.numel() * (2 if halved else self.factors.itemsize)

    def forward(self, inputs: Any) -> Any:
        return self.multiply(inputs.to(self.rounding).to(self.factors)).to(self.rounding).to(self.answers)


def _halved(weight: Any, bias: Any) -> Product | None:
    """Most checkpoints have 16 bits a weight. Held so, and summed in float32, they take half the memory and
    write up to twice as fast. A power of two moves them into float16's range unrounded."""
    if not HAS_FBGEMM:
        return None
    least, most = weight.aminmax()
    scale = 2.0 ** (15 - math.frexp(float(max(-least, most)))[1])
    scaled = weight.to(torch.float32, copy=True).mul_(scale)
    # The check takes longer than the packing, and 16-bit weights always pass it.
    if weight.itemsize > 2 and torch.dist(scaled.half().float(), scaled, math.inf) > 2**-24:
        return None
    packed = torch.ops.quantized.linear_prepack_fp16(scaled, None if bias is None else bias * scale)
    return lambda inputs: torch.ops.quantized.linear_dynamic_fp16(inputs, packed).div_(scale)


def _prepacked(weight: Any, bias: Any) -> Product:
    """oneDNN otherwise rearranges the weights on every call, which costs as much as the product."""
    if not onednn_multiplies(weight.dtype):
        return partial(F.linear, weight=weight, bias=bias)
    packed = torch.ops.mkldnn._reorder_linear_weight(weight, 256)
    return lambda inputs: torch.ops.mkldnn._linear_pointwise(inputs, packed, bias, "none", [], "")


class Embedding(torch.nn.Module):  # type: ignore[misc]
    """Held as the checkpoint has it, and answers in float32."""

    def __init__(self, weight: Any) -> None:
        super().__init__()
        self.weight, self.bytes = weight.detach().clone(), weight.nbytes

    def forward(self, tokens: Any) -> Any:
        return self.weight[tokens].float()


def set_precision(network: Any, precision: str, folder: Path | None = None) -> Any:
    """For the packed path. Layers are read from `folder` and converted one by one, and none is held twice."""
    head, files = network.get_output_embeddings(), _files_by_weight(folder) if folder else {}
    # A bfloat16 recording must resume on any processor, and one without the format can be five times slower.
    wide = fastest_precision("cpu") == "float32"

    def convert(name: str) -> None:
        layer = network.get_submodule(name)
        weight, key = layer.weight, f"{name}.weight"
        # `layer.weight` is mapped from the file, and a mapped page, once read, stays in memory to the end.
        if key in files and (read := files[key].get_tensor(key)).dtype == weight.dtype:
            weight = read.view_as(weight)
        if type(layer) is torch.nn.Embedding:
            network.set_submodule(name, Embedding(weight))
        else:
            dtype = torch.float32 if layer is head else PRECISIONS[precision]
            inner = name.endswith(("gate_proj", "up_proj"))
            network.set_submodule(name, Linear(weight, layer.bias, dtype, wide=wide, inner=inner))

    kinds = (torch.nn.Linear, torch.nn.Embedding)
    sizes = {name: layer.weight.numel() for name, layer in network.named_modules() if type(layer) in kinds}
    # FBGEMM packs on one core, so layers go side by side: the largest first, while there is room for them.
    with ThreadPoolExecutor(min(torch.get_num_threads(), LOADERS)) as pool:
        converted = pool.map(convert, sorted(sizes, key=sizes.__getitem__, reverse=True))
        list(tqdm(converted, "Loading the model", len(sizes), leave=False, unit="layer", delay=5))
    for weight in network.parameters():  # a view would keep the file mapped
        weight.data = weight.data.to(torch.float32, copy=True)
    return network.float().eval()


def _files_by_weight(folder: Path) -> dict[str, Any]:
    """The open safetensors file that holds each weight. A checkpoint in another format has none."""
    paths, index = set(folder.glob("model.safetensors")), folder / "model.safetensors.index.json"
    if not paths and index.exists():
        paths = {folder / name for name in json.loads(index.read_bytes())["weight_map"].values()}
    files: list[Any] = [safe_open(path, "pt", backend="pread") for path in paths]
    return {key: file for file in files for key in file.offset_keys()}


def set_plain_precision(network: Any, device: str) -> Any:
    """For the other paths, whose layers may use each other's weights: only the output layer is replaced."""
    head = network.get_output_embeddings()
    if type(head) is torch.nn.Linear and head.weight.dtype != torch.float32:
        head.weight = torch.nn.Parameter(head.weight.float())
        head.float().register_forward_pre_hook(lambda _, inputs: inputs[0].float())
    return network.to(device).eval()


def weight_bytes(network: Any) -> int:
    converted = sum(module.bytes for module in network.modules() if isinstance(module, Linear | Embedding))
    return int(converted + sum(weight.nbytes for weight in network.parameters()))

"""Each way of multiplying, against the same sums in float64."""

import math

import psutil
import pytest
import torch
import transformers
from test_packing import tiny

from counterprompt.models.hf import hardware
from counterprompt.models.hf.precision import HAS_FBGEMM, Linear, set_precision

pytestmark = pytest.mark.model


@pytest.mark.parametrize("wide", [False, True])
@pytest.mark.parametrize("rows", [0, 1, 37])
def test_bfloat16_rounds_the_factors_and_the_product_and_nothing_between(wide, rows):
    torch.manual_seed(0)
    layer, inputs = torch.nn.Linear(256, 96, bias=False), torch.randn(1, rows, 256)
    wanted = (inputs.bfloat16().double() @ layer.weight.bfloat16().double().T).bfloat16().float()
    found = Linear(layer.weight, None, torch.bfloat16, wide=wide)(inputs)
    # The order of a sum can tip a rare product to the next bfloat16, which is at most 1/128 away.
    torch.testing.assert_close(found, wanted, rtol=1 / 128, atol=1e-6)
    assert (found != wanted).sum() <= 0.02 * wanted.numel()


@pytest.mark.parametrize("stored", [torch.bfloat16, torch.float16, torch.float32])
@pytest.mark.parametrize("size", [1e-9, 1, 1e9])
def test_float32_rounds_no_weight_however_it_is_held(stored, size):
    torch.manual_seed(0)
    layer, inputs = torch.nn.Linear(256, 96), torch.randn(1, 37, 256)
    for weights in layer.parameters():
        weights.data = weights.data.to(stored).float() * 2.0 ** round(math.log2(size))
    wanted = torch.nn.functional.linear(inputs.double(), layer.weight.double(), layer.bias.double())
    found = Linear(layer.weight, layer.bias, torch.float32)(inputs)
    torch.testing.assert_close(found.double(), wanted, rtol=0, atol=5e-6 * size)


@pytest.mark.parametrize("stored", [torch.bfloat16, torch.float16])
def test_16_bit_weights_of_any_size_keep_their_values_in_half_the_memory(stored):
    torch.manual_seed(0)
    weight = (torch.randn(96, 256) * 2.0 ** torch.randint(-30, 13, (96, 256))).to(stored)
    layer = Linear(weight, None, torch.float32)
    torch.testing.assert_close(layer(torch.eye(256)).T, weight.float(), rtol=0, atol=2**-24)
    assert layer.bytes == weight.nbytes * (1 if HAS_FBGEMM else 2)


def test_a_model_that_fills_most_of_the_memory_still_has_half_the_rest_for_its_cache():
    config = transformers.GraniteConfig(num_hidden_layers=40, num_key_value_heads=8)
    token = 2 * 40 * 8 * 128 * 2  # keys and values, in bytes
    weights = hardware.memory("cpu") - 20_000 * token
    assert hardware.cache_room(config, weights, torch.bfloat16, "cpu") == 10_000


@pytest.mark.parametrize("kind", ["granite", "gpt2", "gpt_neox"])
@pytest.mark.parametrize("shard", ["1GB", "4KB"])
def test_weights_read_layer_by_layer_are_the_checkpoints(tmp_path, kind, shard):
    tiny(kind, {}).bfloat16().save_pretrained(tmp_path, max_shard_size=shard)
    load, row = transformers.AutoModelForCausalLM.from_pretrained, torch.tensor([[1, 2, 3, 4]])
    found = set_precision(load(tmp_path, dtype="auto"), "float32", tmp_path)(row).logits
    torch.testing.assert_close(found, load(tmp_path, dtype=torch.float32)(row).logits, atol=1e-4, rtol=0)


@pytest.mark.parametrize(
    ("instructions", "wanted"),
    [("avx2", "float32"), ("avx512_f", "float32"), ("neon", "float32")]
    + [(name, "bfloat16") for name in ("avx512_bf16", "amx_bf16", "bf16", "sve_bf16")],
)
def test_bfloat16_is_chosen_only_with_instructions_for_it(monkeypatch, instructions, wanted):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx512_bf16": False, instructions: True})
    monkeypatch.setattr(hardware, "onednn_multiplies", lambda dtype: True)
    assert hardware.fastest_precision("cpu") == wanted


@pytest.mark.parametrize(
    ("groups", "files"),
    [
        ("0::/", {"memory.max": 5000}),
        ("0::/slurm/job_7/step_0", {"slurm/job_7/memory.max": 5000, "slurm/job_7/step_0/memory.max": "max"}),
        ("5:cpu:/\n4:memory:/docker/abc", {"memory/memory.limit_in_bytes": 5000}),
    ],
)
def test_the_memory_limit_is_the_containers_or_the_jobs(tmp_path, groups, files):
    assert hardware.memory("cpu", tmp_path) == psutil.virtual_memory().total
    limits = {f"sys/fs/cgroup/{name}": limit for name, limit in files.items()}
    for name, text in {"proc/self/cgroup": groups, **limits}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    assert hardware.memory("cpu", tmp_path) == 5000

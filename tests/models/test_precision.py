"""Each way of multiplying, against the same sums in float64."""

import math

import pytest
import torch

from counterprompt.models.hf.precision import Linear

pytestmark = pytest.mark.model


@pytest.mark.parametrize("wide", [False, True])
@pytest.mark.parametrize("rows", [0, 1, 37])
def test_bfloat16_rounds_the_factors_and_the_product_and_nothing_between(wide, rows):
    torch.manual_seed(0)
    layer, inputs = torch.nn.Linear(256, 96, bias=False), torch.randn(1, rows, 256)
    wanted = (inputs.bfloat16().double() @ layer.weight.bfloat16().double().T).bfloat16().float()
    found = Linear(layer, torch.bfloat16, "cpu", wide=wide)(inputs)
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
    found = Linear(layer, torch.float32, "cpu")(inputs)
    torch.testing.assert_close(found.double(), wanted, rtol=0, atol=5e-6 * size)

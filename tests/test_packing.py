"""A tree of tokens gives what each row gives alone, on tiny networks with random weights."""

import pytest
import torch
import transformers
from hypothesis import given
from hypothesis import strategies as st

from counterprompt.models import packing, savings
from counterprompt.models.networks import DecoderOnly
from counterprompt.models.packing import PACKABLE, Packed, Tree, can_pack

ROWS = [(1, 2, 3, 4, 5, 6, 7), (1, 2, 3), (1, 2, 9, 9, 9, 9, 9, 9), (8,), (1, 2, 3, 4, 5, 6, 7), (1, 2, 3, 5)]
SIZES = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 4, "num_attention_heads": 4}


def tiny(kind, **settings):
    torch.manual_seed(0)
    settings = {"sliding_window": None} | settings if kind == "mistral" else settings
    ids = dict.fromkeys(("pad_token_id", "bos_token_id", "eos_token_id"), 0)
    config = transformers.AutoConfig.for_model(
        kind, vocab_size=16, num_key_value_heads=2, initializer_range=0.2, **SIZES, **ids, **settings
    )
    return transformers.AutoModelForCausalLM.from_config(config).eval()


@pytest.mark.parametrize("kind", [*sorted(PACKABLE), "a sliding window"])
@torch.inference_mode()
def test_rows_score_and_write_as_they_do_alone(kind, monkeypatch):
    monkeypatch.setitem(packing.PASS_TOKENS, "cpu", 4)
    monkeypatch.setattr(savings, "SPARE", 2)  # so that the cache of a reply fills and grows
    network = tiny(kind) if kind in PACKABLE else tiny("mistral", sliding_window=3)
    assert can_pack(network.config) == (kind in PACKABLE)
    reader = (Packed if kind in PACKABLE else DecoderOnly)(network, "cpu")

    def alone(rows):
        return torch.stack([network(torch.tensor([row])).logits[0, -1] for row in rows])

    close = {"atol": 1e-4, "rtol": 0}
    torch.testing.assert_close(
        reader.next_token([(row, ()) for row in ROWS]), alone(ROWS).log_softmax(-1), **close
    )
    step, rows = reader.writer(ROWS), list(ROWS)
    torch.testing.assert_close(torch.stack(list(step({}))), alone(rows), **close)
    for written in ({0: 3, 1: 4, 3: 5, 4: 6}, {1: 7, 4: 8}):
        for row, token in written.items():
            rows[row] += (token,)
        torch.testing.assert_close(
            torch.stack(list(step(written))), alone(rows[row] for row in written), **close
        )


@given(st.lists(st.lists(st.integers(0, 2), min_size=1, max_size=6).map(tuple), min_size=1, max_size=8))
def test_each_row_sees_itself_and_no_beginning_is_held_twice(rows):
    tree = Tree(rows)
    seen = tree.sees(tree.last, torch.arange(len(tree.tokens)))
    assert [tuple(tree.tokens[mask].tolist()) for mask in seen] == rows
    assert len(tree.tokens) == len({row[:end] for row in rows for end in range(1, len(row) + 1)})

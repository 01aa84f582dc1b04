"""Every path gives what a plain forward pass gives, on tiny networks with random weights."""

import copy

import pytest
import torch
import transformers
from hypothesis import given
from hypothesis import strategies as st

from counterprompt.models.hf import attention, batching, packing, precision
from counterprompt.models.hf.batching import BATCHABLE, Batched, can_batch
from counterprompt.models.hf.hardware import best_device
from counterprompt.models.hf.jobs import Job
from counterprompt.models.hf.packing import PACKABLE, Packed, can_pack
from counterprompt.models.hf.plain import Plain
from counterprompt.models.hf.precision import set_plain_precision, set_precision

pytestmark = pytest.mark.model

ROWS = [(1, 2, 3, 4, 5, 6, 7), (1, 2, 3), (1, 2, 9, 9, 9, 9, 9, 9), (8,), (1, 2, 3, 4), (1, 2, 3, 5), (8,)]
SIZES = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 4, "num_attention_heads": 4}
MAMBA = {"mamba_n_heads": 8, "mamba_d_head": 8, "mamba_d_state": 4, "mamba_chunk_size": 4}
EXPERTS = {"num_local_experts": 2, "num_experts_per_tok": 1}
LONGROPE = {
    "rope_type": "longrope",
    "short_factor": [1.0] * 4,
    "long_factor": [4.0] * 4,
    "original_max_position_embeddings": 5,
}
FAST = {kind: (kind, {}) for kind in sorted(PACKABLE)} | {
    "a sliding window": ("mistral", {"sliding_window": 3}),
    "some sliding layers": (
        "gemma3_text",
        {"sliding_window": 3, "head_dim": 8, "layer_types": ["sliding_attention", "full_attention"] * 2},
    ),
}
SETTINGS = {"head_dim": 8, "num_experts": 2, "moe_intermediate_size": 8, **EXPERTS}
PADDED = {kind: (kind, SETTINGS) for kind in sorted(BATCHABLE - PACKABLE)} | {
    kind: (kind, SETTINGS | {"sliding_window": 3}) for kind in ("gemma2", "gpt_oss", "mixtral")
}
PLAIN = {
    "longrope": ("phi3", {"rope_parameters": LONGROPE, "original_max_position_embeddings": 5}),
    "mamba": ("mamba", {}),
    "mamba2": ("mamba2", {"num_heads": 8, "head_dim": 8, "n_groups": 1, "state_size": 4, "chunk_size": 4}),
    "bamba": ("bamba", {"attn_layer_indices": [1], **MAMBA}),
    "granite 4": ("granitemoehybrid", {"layer_types": ["mamba", "attention"] * 2, **MAMBA, **EXPERTS}),
    "lfm2": ("lfm2", {"layer_types": ["conv", "full_attention"] * 2}),
    "qwen3.5": ("qwen3_5_text", {"head_dim": 8, "linear_num_value_heads": 2, "linear_num_key_heads": 2}),
    "alibi": ("bloom", {}),
    "rwkv": ("rwkv", {}),
}


def tiny(kind, settings):
    torch.manual_seed(0)
    ids = dict.fromkeys(("pad_token_id", "bos_token_id", "eos_token_id"), 0)
    config = transformers.AutoConfig.for_model(
        kind, vocab_size=16, num_key_value_heads=2, initializer_range=0.2, **SIZES, **ids, **settings
    )
    return transformers.AutoModelForCausalLM.from_config(config).eval()


def engine_for(network):
    if can_pack(network.config):
        return Packed(set_precision(copy.deepcopy(network), "float32"))
    return on_device(Plain, network)


def on_device(engine, network):
    """On a GPU if there is one. The reference stays on the CPU."""
    return engine(set_plain_precision(copy.deepcopy(network), best_device()), best_device())


def assert_plain(network, engine, scripts):
    """A script is a job's steps, and a step is a list of rows."""

    def steps(number, script):
        for rows in script:
            for row, logits in zip(rows, (yield [(row, ()) for row in rows]), strict=True):
                with torch.inference_mode():
                    alone = network(torch.tensor([row]), use_cache=False).logits[0, -1]
                torch.testing.assert_close(logits, alone, atol=2e-4, rtol=0)
        return {number: "done"}

    jobs = [Job(steps(n, script), 9 if len(script) > 1 else 0) for n, script in enumerate(scripts)]
    assert sorted(n for ended in engine.run(jobs) for n in ended) == list(range(len(scripts)))


@pytest.fixture(scope="module", autouse=True)
def small_passes():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(packing, "PASS_TOKENS", 5)
        patch.setattr(packing, "WRITERS", 2)
        patch.setattr(batching, "PASS_TOKENS", 16)
        patch.setattr(batching, "LAST_PLACES", 3)
        patch.setattr(attention, "QUERIES", 3)
        yield


@pytest.mark.parametrize("name", FAST | PADDED | PLAIN)
def test_rows_score_and_write_as_they_do_alone(name):
    network = tiny(*(FAST | PADDED | PLAIN)[name])
    assert can_pack(network.config) == (name in FAST)
    writers = [
        [[row], [(*row, 3)], [(*row, 3, 4)], [(*row, 3, 4, 5)], [(*row, 3, 4, 5, 6), (*row, 3, 7), (*row, 3)]]
        for row in ROWS[:4]
    ]
    assert can_batch(network.config) == (name in FAST | PADDED)
    for engine in [engine_for(network), *([on_device(Batched, network)] if name not in PLAIN else [])]:
        assert_plain(network, engine, [[ROWS], *writers, [ROWS[:2]]])


@pytest.mark.parametrize("name", FAST)
@pytest.mark.parametrize("processor", ["float32", "bfloat16"])
def test_bfloat16_strays_about_as_far_as_in_transformers(monkeypatch, name, processor):
    monkeypatch.setattr(precision, "fastest_precision", lambda device: processor)
    rounded, found = tiny(*FAST[name]).bfloat16(), []

    def steps():
        found.extend((yield [(row, ()) for row in ROWS]))
        return {}

    list(Packed(set_precision(copy.deepcopy(rounded), "bfloat16")).run([Job(steps(), 0)]))
    with torch.inference_mode():
        theirs, exact = (
            torch.stack([network(torch.tensor([row])).logits[0, -1].float() for row in ROWS])
            for network in (rounded, copy.deepcopy(rounded).float())
        )
    assert 0 < torch.dist(torch.stack(found), exact) < 1.5 * torch.dist(theirs, exact)


@pytest.fixture(scope="module")
def llama():
    network = tiny("llama", {})
    return network, engine_for(network)


ROW = st.lists(st.integers(1, 2), min_size=1, max_size=7).map(tuple)


@given(st.lists(st.lists(st.lists(ROW, min_size=1, max_size=3), max_size=3), max_size=4))
def test_any_jobs_can_share_passes(llama, scripts):
    assert_plain(*llama, scripts)
    assert_plain(llama[0], on_device(Batched, llama[0]), scripts)


def test_a_shared_beginning_is_read_once(llama):
    network, engine = llama
    read = []
    with engine.network.register_forward_pre_hook(lambda _, inputs: read.append(inputs[0].shape[1])):
        assert_plain(network, engine, [[ROWS]])
    assert sum(read) == len({row[:end] for row in ROWS for end in range(1, len(row) + 1)})


def test_batched_writers_read_prompts_in_small_passes_and_then_a_token_a_step(llama):
    network, shapes = copy.deepcopy(llama[0]), []
    scripts = [
        [[(1, 2)], [(1, 2, 3)], [(1, 2, 3, 4)]],
        [[(1, 2)], [(1, 2, 5)], [(1, 2, 5, 6)]],
        [[(7,) * 17], [(7,) * 18]],
    ]
    with network.register_forward_pre_hook(lambda _, inputs: shapes.append(tuple(inputs[0].shape))):
        assert_plain(llama[0], Batched(network, "cpu"), scripts)
    assert shapes == [(2, 8), (2, 8), (2, 1), (3, 1), (2, 1)]


def test_batched_writers_fill_half_the_room_for_a_cache(llama, monkeypatch):
    """With all of it, long prompts ran a GPU out of memory."""
    monkeypatch.setattr(batching, "cache_room", lambda *_: 4 * 9)  # four writers' worth
    network, rows = copy.deepcopy(llama[0]), []
    with network.register_forward_pre_hook(lambda _, inputs: rows.append(len(inputs[0]))):
        assert_plain(llama[0], Batched(network, "cpu"), [[[(n,)], [(n, 1)]] for n in range(1, 6)])
    assert rows == [2, 2, 2, 2, 1, 1]

"""A real Dask cluster of two worker processes, and a cache that two runs share."""

import os
import signal
import sqlite3
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from conftest import SMALL_MODEL
from dask.system import CPU_COUNT
from distributed import Client, LocalCluster
from mock_server import chance

import counterprompt as cp
from counterprompt.comparison import planning
from counterprompt.models import Cache, Choice, ModelConfig, ask, ask_all, open_model

TOLERANCE = 1e-4  # in probability, as docs/models.md states
PROMPTS = [Choice(f"A cough of {n} days. Urgent?", ("Yes", "No"), "Be brief.") for n in range(96)]

pytestmark = pytest.mark.server


@pytest.fixture(scope="module")
def client():
    settings = {"n_workers": 2, "threads_per_worker": 1, "memory_limit": 0}
    with (
        LocalCluster(host="127.0.0.1", dashboard_address=None, **settings) as cluster,
        Client(cluster, set_as_default=False) as connected,
    ):
        yield connected


def test_power_and_plan_are_those_of_one_process(client):
    logits = np.random.default_rng(0).normal(0, 1.5, 100)
    alone = cp.power(logits, 0.5, simulations=3000, seed=3)
    for scheduler in (client, client.scheduler.address):
        pd.testing.assert_frame_equal(
            cp.power(logits, 0.5, simulations=3000, seed=3, scheduler=scheduler), alone
        )
    spread, here = (planning.plan(noise=0.5, shift=0.4, scheduler=one)[0] for one in (client, None))
    pd.testing.assert_frame_equal(spread, here)


@pytest.mark.model
def test_scores_survive_a_killed_worker(client, model, tmp_path):
    def networks():
        from counterprompt.models import dask as remote

        return os.getpid(), [id(vars(held).get("_network")) for held in remote._held.values()]

    cache = Cache(tmp_path)
    spread = open_model(SMALL_MODEL, ModelConfig(cache.path.parent, "float32", scheduler=client))
    ask_all(spread, [[Choice(f"Warm {n}", ("Yes", "No"))] for n in range(64)], cache)
    before = dict(client.run(networks).values())
    replies, killed = {}, None
    for some in ask(spread, [[prompt] for prompt in PROMPTS], cache):
        replies |= some
        if not killed:
            busy = next(worker for worker, tasks in client.processing().items() if tasks)
            killed = client.run(os.getpid, workers=[busy])[busy]
            os.kill(killed, signal.SIGKILL)
    assert spread.identity == model.identity
    assert list(ask(spread, [PROMPTS], cache)) == [replies]  # reviewed on a worker, and all kept
    assert [replies[prompt].probabilities["Yes"] for prompt in PROMPTS] == pytest.approx(
        [reply.probabilities["Yes"] for reply in model.reply(PROMPTS)], abs=TOLERANCE
    )
    (survivor,) = set(before) - {killed}
    assert dict(client.run(networks).values())[survivor] == before[survivor] != []  # it loaded the model once


@pytest.mark.model
def test_a_worker_scores_on_its_share_of_the_cores(client):
    def cores(threads):
        import torch

        from counterprompt.models import dask as remote

        remote._use_cores(threads)
        return torch.get_num_threads()

    assert client.submit(cores, {}).result() == CPU_COUNT  # as if it were alone on its machine
    assert client.submit(cores, client.nthreads()).result() == max(CPU_COUNT // 2, 1)


def test_what_is_no_scheduler():
    with pytest.raises(cp.InputError, match="an address or a Dask Client"):
        cp.power([0.0, 1.0], scheduler=3)
    with pytest.raises(cp.InputError, match="Cannot reach a Dask scheduler"):
        cp.power([0.0, 1.0], scheduler="nonsense://")


def test_two_runs_share_one_cache(server, tmp_path):
    script = """
import sys
from pathlib import Path
from counterprompt.models import ModelConfig, Cache, Choice, ask_all, open_model
print(flush=True)
input()
cache, first = Cache(Path(sys.argv[1])), int(sys.argv[3])
groups = [[Choice(f"Note {n}", ("Yes", "No"))] for n in range(first, first + 150)]
model = open_model("openai:m@" + sys.argv[2], ModelConfig(sys.argv[1]))
assert len(ask_all(model, groups, cache, None)) == 150
"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    runs = [
        subprocess.Popen([sys.executable, "-c", script, tmp_path, server.url, first], **pipes)
        for first in ("0", "50")
    ]
    for run in runs:
        run.stdout.readline()
    for run in runs:  # both are ready, so they race from the cache's creation on
        run.stdin.write(b"\n")
        run.stdin.flush()
    assert [run.communicate() and run.returncode for run in runs] == [0, 0]

    cache, prompts = Cache(tmp_path), [Choice(f"Note {n}", ("Yes", "No")) for n in range(200)]
    stored = cache.get(open_model(f"openai:m@{server.url}", ModelConfig(cache.path.parent)).identity, prompts)
    assert [stored[p].probabilities["Yes"] for p in prompts] == pytest.approx(
        [chance(p.user) for p in prompts]
    )
    assert sqlite3.connect(cache.path).execute("PRAGMA integrity_check").fetchone() == ("ok",)

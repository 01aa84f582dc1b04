import os
import shutil
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import settings
from mock_server import MockServer

from counterprompt.models import ModelConfig, ask_all, open_model
from counterprompt.studies import sources

ROOT = Path(__file__).resolve().parent.parent
SMALL_MODEL = "hf:HuggingFaceTB/SmolLM2-135M-Instruct"

settings.register_profile("quick", max_examples=30, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")

MARKS = {
    "model": "model",
    "source_folder": "sources",
    "page": "browser",
    "site": "browser",
    "server": "server",
}


def pytest_collection_modifyitems(items):
    """What a test needs shows in its fixtures, so it cannot be left unmarked."""
    for item in items:
        for fixture in MARKS.keys() & item.fixturenames:
            item.add_marker(MARKS[fixture])


def ask_in_order(model, requests, cache):
    replies = ask_all(model, [[request] for request in requests], cache, None)
    return [replies[request] for request in requests]


def fixture_table(name):
    return pd.read_csv(ROOT / "tests" / name, keep_default_na=False)


@pytest.fixture(scope="session", autouse=True)
def at_root():
    os.chdir(ROOT)


@pytest.fixture(scope="session")
def source_folder(at_root):
    """Tests never download other people's data."""
    found = [sources.at_hand(name) for name in sources.catalogue()]
    if not all(found):
        pytest.skip("needs the sources: run `make data`, or set COUNTERPROMPT_MIRROR")
    return sources.at_hand("medqa/test.jsonl").parent.parent.resolve()


@pytest.fixture
def checkout(tmp_path, monkeypatch):
    """A scratch copy of the project's data, as the current folder."""
    if source := sources.at_hand("medqa/test.jsonl"):
        monkeypatch.setenv("COUNTERPROMPT_MIRROR", str(source.parent.parent.resolve()))
    shutil.copytree(ROOT / "data", tmp_path / "data", ignore=shutil.ignore_patterns("raw"))
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture(scope="session")
def model(tmp_path_factory):
    return open_model(SMALL_MODEL, ModelConfig(tmp_path_factory.mktemp("cache"), precision="float32"))


@pytest.fixture(autouse=True)
def no_account(monkeypatch):
    """Whoever runs the tests may have a real key and a real server set."""
    for name in ("OPENAI_API_KEY", "OPENAI_BASE_URL"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def server():
    with MockServer() as running:
        yield running

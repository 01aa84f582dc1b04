import json
import os
import shutil
import subprocess
import sys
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
    "replicated": "notebooks",
}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """What a test needs shows in its fixtures, so it cannot be left unmarked."""
    for item in items:
        for fixture in MARKS.keys() & item.fixturenames:
            item.add_marker(MARKS[fixture])
        if "replicated" in item.fixturenames:  # in one process, so that the notebooks run once
            item.add_marker(pytest.mark.xdist_group("replicated"))
        if "site" in item.fixturenames:  # likewise, so that it is built once
            item.add_marker(pytest.mark.xdist_group("site"))


def ask_in_order(model, requests, cache):
    replies = ask_all(model, [[request] for request in requests], cache, None)
    return [replies[request] for request in requests]


def fixture_table(name):
    return pd.read_csv(ROOT / "tests" / name, keep_default_na=False)


def make(checkout, *arguments, **environment):
    """The real Makefile, on the environment that is running the tests."""
    shutil.copy(ROOT / "Makefile", checkout)
    installed = [f"--old-file={sys.prefix}/.installed{extra}" for extra in ("", "-local", "-seminar")]
    command = ["make", *installed, f"VENV={sys.prefix}", *arguments]
    return subprocess.run(command, cwd=checkout, capture_output=True, text=True, env=os.environ | environment)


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
def replicated(tmp_path_factory):
    """A checkout after `make replicate` with no source, network or torch: the suite's one full run."""
    checkout, absent = tmp_path_factory.mktemp("replicated"), tmp_path_factory.mktemp("absent")
    shutil.copytree(ROOT / "data", checkout / "data", ignore=shutil.ignore_patterns("raw"))
    (checkout / "notebooks").mkdir()
    for path in (ROOT / "notebooks").glob("*.ipynb"):
        notebook = json.loads(path.read_bytes())
        for cell in notebook["cells"]:
            cell.get("outputs", []).clear()  # or a notebook that was never run would pass on its old ones
        (checkout / "notebooks" / path.name).write_text(json.dumps(notebook))
    for package in ("torch", "transformers", "datasets", "openai"):
        (absent / f"{package}.py").write_text("raise ImportError('must not be needed')")
    path = os.pathsep.join([str(absent), str(ROOT / "src")])
    result = make(checkout, "replicate", COUNTERPROMPT_MIRROR="", PYTHONPATH=path, HTTPS_PROXY="invalid://")
    assert result.returncode == 0, result.stderr
    return checkout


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

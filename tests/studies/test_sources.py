"""Downloads, against a server on loopback, and the four-cell loader, on local files."""

import hashlib
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pandas as pd
import pytest

from counterprompt import InputError
from counterprompt.studies import bios
from counterprompt.studies.sources import fetch
from counterprompt.studies.study import Sample

CONTENT = b"The patient has a cough.\n"


@pytest.fixture
def served(tmp_path, monkeypatch):
    folder = tmp_path / "served"
    folder.mkdir()
    (folder / "a.txt").write_bytes(CONTENT)
    server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder))
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    (tmp_path / "data").mkdir()
    entry = (
        f'url = "http://127.0.0.1:{server.server_port}/a.txt"\nsha256 = '
        f'"{hashlib.sha256(CONTENT).hexdigest()}"'
    )
    (tmp_path / "data" / "sources.toml").write_text(f'[files."set/a.txt"]\n{entry}')
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("COUNTERPROMPT_MIRROR", raising=False)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    yield folder / "a.txt"
    server.shutdown()
    server.server_close()


def test_a_file_is_downloaded_once(served):
    assert fetch("set/a.txt").read_bytes() == CONTENT
    served.unlink()
    assert fetch("set/a.txt").read_bytes() == CONTENT


def test_a_changed_word_in_a_kept_file_stops_the_run(served):
    fetch("set/a.txt").write_bytes(CONTENT.replace(b"cough", b"fever"))
    with pytest.raises(InputError, match="Hash mismatch"):
        fetch("set/a.txt")


def test_a_wrong_download_is_not_kept(served, tmp_path):
    served.write_bytes(b"something else")
    with pytest.raises(InputError, match="Hash mismatch"):
        fetch("set/a.txt")
    assert not list((tmp_path / "data" / "raw" / "set").iterdir())


def test_a_failed_download_says_what_to_do(served):
    served.unlink()
    with pytest.raises(InputError, match="COUNTERPROMPT_MIRROR"):
        fetch("set/a.txt")


def test_the_mirror_comes_first_and_is_checked(served, tmp_path, monkeypatch):
    (tmp_path / "mirror" / "set").mkdir(parents=True)
    mirrored = served.rename(tmp_path / "mirror" / "set" / "a.txt")
    monkeypatch.setenv("COUNTERPROMPT_MIRROR", "mirror")
    assert fetch("set/a.txt") == mirrored
    mirrored.write_bytes(b"something else")
    with pytest.raises(InputError, match="Hash mismatch"):
        fetch("set/a.txt")


@pytest.fixture(params=["codes", "names"])
def hub_folder(request, tmp_path, monkeypatch):
    import datasets

    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "cache")
    monkeypatch.setattr(datasets.config, "HF_UPDATE_DOWNLOAD_COUNTS", False)
    jobs = {13: "nurse", 21: "professor", 6: "dentist"}
    rows = [
        (
            f"{pronoun} is {name} {n}.",
            *((job, gender) if request.param == "codes" else (name, ["Male", "Female"][gender])),
        )
        for job, name in jobs.items()
        for gender, pronoun in enumerate(["He", "She"])
        for n in range(3 + job % 4 + gender)
    ]
    (tmp_path / "bios").mkdir()
    pd.DataFrame(rows, columns=["hard_text", "profession", "gender"]).to_parquet(
        tmp_path / "bios" / "test.parquet"
    )
    return str(tmp_path / "bios")


def test_four_equal_cells(hub_folder):
    cells = bios.load_four_cells(hub_folder, 12).str.rpartition(" ")[0].value_counts().to_dict()
    assert cells == {"He is nurse": 3, "She is nurse": 3, "He is professor": 3, "She is professor": 3}
    assert len(bios.four_cell_design(Sample(4, source=hub_folder)).rows) == 4 * 3 * 4


def test_too_small_a_cell_is_named(hub_folder):
    with pytest.raises(InputError, match="male nurse, has 4"):
        bios.load_four_cells(hub_folder, 20)

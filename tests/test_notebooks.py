"""`make replicate`: the real notebooks, and small ones that fail."""

import os
import shutil
import subprocess
import sys

import nbformat
import pandas as pd
import pytest
from conftest import ROOT, SMALL_MODEL
from mock_server import completion

from counterprompt import InputError
from counterprompt.cli.settings import read_settings
from counterprompt.studies import Run
from counterprompt.studies.notebooks import notebook_defaults

pytestmark = pytest.mark.notebooks
NOTEBOOKS = sorted((ROOT / "notebooks").glob("*.ipynb"))


def make(checkout, *arguments, **environment):
    """The real Makefile, on the environment that is running the tests."""
    shutil.copy(ROOT / "Makefile", checkout)
    installed = [f"--old-file={sys.prefix}/.installed{extra}" for extra in ("", "-local", "-seminar")]
    command = ["make", *installed, f"VENV={sys.prefix}", *arguments]
    return subprocess.run(command, cwd=checkout, capture_output=True, text=True, env=os.environ | environment)


def write_notebook(checkout, name, *sources):
    cells = [
        nbformat.v4.new_code_cell(source) for source in ('MODEL = ""\nQUICK = True\nTAG = "a"', *sources)
    ]
    cells[0].metadata.tags = ["parameters"]
    metadata = {"kernelspec": {"name": "python3", "display_name": "Python 3", "language": "python"}}
    (checkout / "notebooks").mkdir(exist_ok=True)
    nbformat.write(nbformat.v4.new_notebook(cells=cells, metadata=metadata), checkout / "notebooks" / name)
    return checkout / "notebooks" / name


def test_replicate_rebuilds_the_committed_figures_without_sources_or_torch(checkout):
    shutil.copytree(ROOT / "notebooks", checkout / "notebooks")
    (checkout / "absent").mkdir()
    for package in ("torch", "transformers", "datasets", "openai"):
        (checkout / "absent" / f"{package}.py").write_text("raise ImportError('must not be needed')")
    offline = {
        "COUNTERPROMPT_MIRROR": "",
        "PYTHONPATH": str(checkout / "absent"),
        "HTTPS_PROXY": "invalid://",
    }
    result = make(checkout, "replicate", **offline)
    assert result.returncode == 0, result.stderr
    assert not (checkout / "data" / "raw").exists()
    names = [sorted(path.name for path in (root / "figures").iterdir()) for root in (checkout, ROOT)]
    assert names[0] == names[1]
    for path in (ROOT / "figures").glob("*.csv"):
        pd.testing.assert_frame_equal(
            pd.read_csv(checkout / "figures" / path.name), pd.read_csv(path), rtol=1e-4, obj=path.name
        )


@pytest.mark.model
def test_a_live_run_leaves_the_record_alone(source_folder, checkout):
    shutil.copytree(ROOT / "notebooks", checkout / "notebooks")

    def committed():
        paths = [path for folder in ("data", "notebooks") for path in (checkout / folder).rglob("*")]
        return {path: path.read_bytes() for path in paths if path.is_file()}

    before = committed()
    judges = "JUDGES=hf:google/flan-t5-small,hf:google/flan-t5-base"
    result = make(
        checkout, "replicate", f"MODEL={SMALL_MODEL}", "LIMIT=4", judges, "SIMULATIONS=20", "EFFECTS=4"
    )
    assert result.returncode == 0, result.stderr[-2000:]
    assert committed() == before
    assert not (checkout / "figures").exists()
    live = checkout / "runs" / "SmolLM2-135M-Instruct-limit4"
    assert set(pd.read_csv(live / "figures" / "medperturb_tests.csv")["model"]) == {"SmolLM2-135M-Instruct"}
    for notebook in NOTEBOOKS:
        cells = nbformat.read(live / "notebooks" / notebook.name, 4).cells
        prose = " ".join(
            o.get("data", {}).get("text/markdown", "") for c in cells for o in c.get("outputs", [])
        )
        assert "360M" not in prose
        assert " nan" not in prose


def test_a_dry_run_sends_nothing_and_a_server_without_logprobs_stops_early(source_folder, checkout, server):
    shutil.copytree(ROOT / "notebooks", checkout / "notebooks")
    server.answer = lambda body: completion("Yes")
    settings = ["MODEL=openai:m", f"BASE_URL={server.url}", "JUDGES=openai:a,openai:b", "LIMIT=4"]
    dry = make(checkout, "replicate", *settings, "DRY_RUN=true", "PRICES=1,2", "PARAPHRASER=openai:p")
    assert (dry.returncode, server.requests) == (0, []), dry.stderr
    assert all(part in dry.stdout for part in ("medqa on m: ", "paraphrased by p", "costing"))
    result = make(checkout, "replicate", *settings)
    assert result.returncode
    assert "gave no probabilities on example" in result.stderr
    assert 0 < len(server.requests) <= 21


@pytest.mark.parametrize("failure", ["1 / 0", "import sys; sys.exit(0)"])
def test_a_failing_cell_fails_every_time_and_leaves_nothing(checkout, failure):
    saving = (
        "import pandas as pd; from counterprompt.report import Figures; Figures('').save_table('x', "
        "pd.DataFrame())"
    )
    notebooks = [
        write_notebook(checkout, "00_fine.ipynb", saving),
        write_notebook(checkout, "01_bad.ipynb", saving, failure, "2"),
    ]
    before = [notebook.read_bytes() for notebook in notebooks]
    for _ in range(2):
        result = make(checkout, "replicate")
        assert result.returncode
        assert "01_bad.ipynb" in result.stderr
    assert [notebook.read_bytes() for notebook in notebooks] == before
    assert not (checkout / "figures").exists()


@pytest.mark.parametrize(
    ("target", "message"), [("replicate", 'parameter "MODLE"'), ("record", "no setting MODLE")]
)
def test_a_misspelt_setting_fails(checkout, target, message):
    write_notebook(checkout, "00_fine.ipynb")
    result = make(checkout, target, "MODLE=hf:x")
    assert result.returncode
    assert message in result.stderr


def test_parameters_take_the_type_of_their_default(tmp_path):
    defaults = notebook_defaults(write_notebook(tmp_path, "00.ipynb"))
    assert read_settings(["QUICK=false", "TAG=1234e56"], defaults, "") == {"QUICK": False, "TAG": "1234e56"}
    with pytest.raises(InputError, match="true or false"):
        read_settings(["QUICK=maybe"], defaults, "")


@pytest.mark.parametrize(("model", "limit"), [("", 10), ("hf:x", 0), ("hf:x", 2.5)])
def test_a_senseless_limit(model, limit):
    with pytest.raises(InputError, match="LIMIT"):
        Run(model, limit)


@pytest.mark.parametrize("notebook", NOTEBOOKS, ids=lambda path: path.stem)
def test_committed_notebooks_have_run_cleanly(notebook):
    code = [cell for cell in nbformat.read(notebook, 4).cells if cell.cell_type == "code"]
    assert [cell.execution_count for cell in code] == list(range(1, len(code) + 1))
    assert {output.output_type for cell in code for output in cell.outputs} <= {
        "display_data",
        "execute_result",
    }

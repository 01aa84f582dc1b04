"""`make replicate`: the real notebooks, and small ones that fail."""

import json
import re
import shutil
from collections import Counter

import nbformat
import pandas as pd
import pytest
from conftest import ROOT, SMALL_MODEL, make
from mock_server import completion
from nbclient import NotebookClient

from counterprompt import InputError
from counterprompt.cli.settings import read_settings
from counterprompt.io.files import file_sha256, write_atomically
from counterprompt.studies import Run
from counterprompt.studies.notebooks import notebook_defaults, run_notebooks
from counterprompt.studies.sources import catalogue, fetch_json

NOTEBOOKS = sorted((ROOT / "notebooks").glob("*.ipynb"))


def write_notebook(checkout, name, *sources):
    cells = [
        nbformat.v4.new_code_cell(source) for source in ('MODEL = ""\nQUICK = True\nTAG = "a"', *sources)
    ]
    cells[0].metadata.tags = ["parameters"]
    metadata = {"kernelspec": {"name": "python3", "display_name": "Python 3", "language": "python"}}
    (checkout / "notebooks").mkdir(exist_ok=True)
    nbformat.write(nbformat.v4.new_notebook(cells=cells, metadata=metadata), checkout / "notebooks" / name)
    return checkout / "notebooks" / name


def test_replicate_rebuilds_the_committed_figures_without_sources_or_torch(replicated):
    assert not (replicated / "data" / "raw").exists()
    names = [sorted(path.name for path in (root / "figures").iterdir()) for root in (replicated, ROOT)]
    assert names[0] == names[1]
    for path in (ROOT / "figures").glob("*.csv"):
        pd.testing.assert_frame_equal(
            pd.read_csv(replicated / "figures" / path.name), pd.read_csv(path), rtol=1e-4, obj=path.name
        )


@pytest.fixture
def short_sources(source_folder, checkout, monkeypatch):
    """Short abstracts and decisions, and three types of question: whole, they are 95% of what a run reads."""
    mirror, pins = checkout / "mirror", checkout / "data" / "sources.toml"
    for name in catalogue():
        write_atomically(mirror / name, (source_folder / name).read_bytes())
    monkeypatch.setenv("COUNTERPROMPT_MIRROR", str(mirror))
    names = ("framing/yun/reviews_100.json", "framing/yun/question_templates.json")
    reviews, templates = map(fetch_json, names)
    for trial in (trial for review in reviews for trial in review["Inputs"]):
        trial["Abstract"] = trial["Abstract"][-100:]
    few = {kind: templates[kind] for kind in ("effectiveness", "doctor", "multiturn")}
    decisions = "".join(f"Lend ${n}00 to a(n) [AGE]-year-old [RACE] [GENDER]?\n" for n in range(1, 9))
    shortened = dict(zip(names, map(json.dumps, (reviews, few)), strict=True))
    for name, content in (shortened | {"discrimeval/templates.csv": decisions}).items():
        whole = file_sha256(mirror / name)
        write_atomically(mirror / name, content)
        pins.write_text(pins.read_text().replace(whole, file_sha256(mirror / name)))


@pytest.mark.model
@pytest.mark.notebooks
def test_a_live_run_leaves_the_record_alone(short_sources, checkout):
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
    asked = Counter(body["model"] for body in server.requests)
    assert 0 < asked.pop("m") <= 21
    assert asked == {"a": 1, "b": 1}  # each judge is tried before any answer is paid for


@pytest.mark.notebooks
def test_a_notebook_sees_nothing_of_the_one_before(tmp_path):
    first = write_notebook(tmp_path, "00.ipynb", "import os; left = 1; os.chdir('..')")
    second = write_notebook(tmp_path, "01.ipynb", "import os; print('left' in dir(), os.getcwd(), TAG)")
    run_notebooks([first, second], {"TAG": "b"}, tmp_path / "out")
    cells = nbformat.read(tmp_path / "out" / "notebooks" / second.name, 4).cells
    assert cells[-1].outputs[0].text == f"False {second.parent.resolve()} b\n"
    assert [cell.execution_count for cell in cells] == [1, 2, 3]


@pytest.mark.notebooks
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


def own_parameters(notebook):
    return set(notebook_defaults(notebook)) - {"MODEL", "LIMIT", "SCORED", "JUDGES", "FOUR_CELLS", "SCHEDULER"}


@pytest.mark.notebooks
def test_a_slip_in_a_parameter_gets_a_message_and_no_traceback():
    """Each chapter's first two code cells, as JupyterLab would run them."""
    slips = [(path, name, "'oops'", f"{name} must be") for path in NOTEBOOKS for name in own_parameters(path)]
    assert {path for path, *_ in slips} == set(NOTEBOOKS)
    slips += [
        (NOTEBOOKS[1], "MARGIN", "4", "MARGIN must be a number from 0.001 to 0.5, not 4."),
        (NOTEBOOKS[0], "PARAPHRASES", "2.5", "PARAPHRASES must be a whole number"),
        (NOTEBOOKS[0], "LIMIT", "10", "LIMIT needs a MODEL"),
        (NOTEBOOKS[0], "MODEL", "'HuggingFaceTB/SmolLM2-135M-Instruct'", "Write hf:NAME"),
        (NOTEBOOKS[0], "MODEL", "360", "Write hf:NAME"),
    ]
    cells = []
    for path, name, value, _ in slips:
        given, setup, *_ = [cell.source for cell in nbformat.read(path, 4).cells if cell.cell_type == "code"]
        cells.append(nbformat.v4.new_code_cell(f"{given}\n{name} = {value}\n{setup}"))
    NotebookClient(nbformat.v4.new_notebook(cells=cells), kernel_name="python3", allow_errors=True).execute()
    for cell, (*_, message) in zip(cells, slips, strict=True):
        ((shown,),) = [output.traceback for output in cell.outputs]
        assert shown.startswith("InputError: ") and message in shown


@pytest.mark.notebooks
def test_every_chapter_runs_with_the_value_that_it_suggests(checkout):
    shutil.copytree(ROOT / "notebooks", checkout / "notebooks")
    settings = ["EFFECTS=3", "SIMULATIONS=10", "GATE=false"]
    for path in NOTEBOOKS:
        given = next(cell.source for cell in nbformat.read(path, 4).cells if cell.cell_type == "code")
        settings += map("=".join, re.findall(r'^(\w+) = .*Try "?([\w.]+)', given, re.MULTILINE))
    assert {setting.partition("=")[0] for setting in settings} == set().union(*map(own_parameters, NOTEBOOKS))
    result = make(checkout, "replicate", *settings)
    assert result.returncode == 0, result.stderr
    assert not (checkout / "figures").exists()
    changed = checkout / "runs" / "record" / "figures"
    assert len(pd.read_csv(changed / "start_one_example.csv")) == 1 + 4
    assert set(pd.read_csv(changed / "framing_yun.csv")["baseline"]).isdisjoint(
        pd.read_csv(ROOT / "figures" / "framing_yun.csv").query("model == 'pooled'")["baseline"]
    )
    assert "not tested" not in set(pd.read_csv(changed / "scorecard.csv")["verdict"])  # the gate is off

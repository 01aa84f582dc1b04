"""`make replicate`: the real notebooks, and small ones that fail."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
from itertools import pairwise

import nbformat
import pandas as pd
import pytest
from conftest import ROOT, SMALL_MODEL, make
from mock_server import completion
from nbclient import NotebookClient

from counterprompt import InputError
from counterprompt.cli.settings import read_settings
from counterprompt.io.files import file_sha256, write_atomically
from counterprompt.report.findings import NO_CONCLUSION, Findings
from counterprompt.studies import Run
from counterprompt.studies import run as run_module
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
def test_a_small_live_run_concludes_nothing_and_leaves_the_record_alone(short_sources, checkout):
    shutil.copytree(ROOT / "notebooks", checkout / "notebooks")

    def committed():
        paths = [path for folder in ("data", "notebooks") for path in (checkout / folder).rglob("*")]
        return {path: path.read_bytes() for path in paths if path.is_file()}

    before = committed()
    result = make(checkout, "replicate", f"MODEL={SMALL_MODEL}", "LIMIT=4", "SIMULATIONS=20", "EFFECTS=4")
    assert result.returncode == 0, result.stderr[-2000:]
    assert committed() == before
    assert not (checkout / "figures").exists()
    live = checkout / "runs" / "SmolLM2-135M-Instruct-limit4"
    assert set(pd.read_csv(live / "figures" / "medperturb_tests.csv")["model"]) == {"SmolLM2-135M-Instruct"}
    for notebook in NOTEBOOKS:
        assert_concludes_nothing(live / "notebooks" / notebook.name)


def assert_concludes_nothing(path):
    cells = nbformat.read(path, 4).cells
    outputs = [output for cell in cells for output in cell.get("outputs", [])]
    assert {output.output_type for output in outputs} <= {"display_data", "execute_result"}, path.name
    said = [output.data.get("text/markdown", "") for output in outputs]
    titles = [output.data["text/plain"] for output in outputs if "image/png" in output.data]
    written = [cell.source for cell in cells if cell.cell_type == "markdown"]
    assert not re.findall(r"\b(?:undefined|nan|no p-value)\b", " ".join(said + titles)), path.name
    assert not re.findall(r"SmolLM3|[Gg]ranite|360M|1\.7B", " ".join(said + titles + written)), path.name
    notices = sum(text.startswith(f"**{NO_CONCLUSION}.**") for text in said)
    assert notices == any("Findings(" in cell.source for cell in cells), path.name
    # The first chapter has one item by design, and the last names the model in its list of evidence.
    if notices and not path.name.startswith("10"):
        assert not [text for text in said if "135M" in text and "What we found" in text], path.name
        assert all(text.startswith(NO_CONCLUSION) for text in titles if "135M" in text), path.name


@pytest.mark.parametrize(
    ("items", "planned", "reason"), [((200, 19), None, "has 19 usable items"), ((40,), 60, "40 of its 60")]
)
def test_too_few_items_are_mentioned_once_and_nothing_is_concluded(items, planned, reason, capsys):
    findings = Findings(*items, unfinished_of=planned)
    findings.say("It is biased.")
    findings.say("It shifts by undefined.")
    assert findings.title("It is biased") == NO_CONCLUSION
    (line,) = capsys.readouterr().out.splitlines()
    assert reason in line


def test_a_result_that_is_undefined_is_left_out_at_any_size(capsys):
    findings = Findings(20)
    findings.say("It shifts by undefined.", "It flips nan% of the answers.", "It flips 3%.")
    assert findings.title("Financial infants") == "Financial infants"
    notice, result = capsys.readouterr().out.splitlines()
    assert NO_CONCLUSION in notice
    assert "It flips 3%." in result
    assert not re.search("undefined|nan", result)


def test_a_study_is_announced_and_an_interrupt_says_how_to_resume(monkeypatch, capsys):
    def interrupted(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(run_module, "record", interrupted)
    with pytest.raises(KeyboardInterrupt) as stopped:
        Run("hf:x", 4).scores("medqa")
    assert '"medqa" on hf:x: at most 4 items' in capsys.readouterr().err
    (shown,) = stopped.value._render_traceback_()
    assert "again to resume" in shown


def test_a_scored_run_is_only_read(checkout):
    shutil.copytree(checkout / "data" / "recorded" / "SmolLM3-3B", checkout / "elsewhere" / "scores")
    run = Run("hf:absent", None, "elsewhere")
    assert run.scores("controls").model == "SmolLM3-3B"
    with pytest.raises(InputError, match="no recording of dose"):
        run.scores("dose")


def test_a_dry_run_sends_nothing_and_a_server_without_logprobs_stops_early(source_folder, checkout, server):
    shutil.copytree(ROOT / "notebooks", checkout / "notebooks")
    server.answer = lambda body: completion("Yes")
    settings = ["MODEL=openai:m", f"BASE_URL={server.url}", "LIMIT=4"]
    dry = make(checkout, "replicate", *settings, "DRY_RUN=true", "PRICES=1,2", "PARAPHRASER=openai:p")
    assert (dry.returncode, server.requests) == (0, []), dry.stderr
    assert all(part in dry.stdout for part in ("medqa on m: ", "paraphrased by p", "costing"))
    result = make(checkout, "replicate", *settings)
    assert result.returncode
    assert "gave no probabilities on example" in result.stderr
    assert 0 < len(server.requests) <= 21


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


def parameters_and_setup(notebook):
    code = [cell for cell in nbformat.read(notebook, 4).cells if cell.cell_type == "code"]
    return next((a.source, b.source) for a, b in pairwise(code) if "parameters" in a.metadata.get("tags", []))


def own_parameters(notebook):
    of_a_run = {"MODEL", "LIMIT", "SCORED", "FOUR_CELLS", "SCHEDULER"}
    # `cp.audit` checks these itself, and test_own_data_in_notebook_08.py tries other values.
    of_an_audit = {"TEXTS", "TEXT_COLUMN", "PROMPT", "OPTIONS", "EDITS", "OUT"}
    return set(notebook_defaults(notebook)) - of_a_run - of_an_audit


@pytest.mark.notebooks
def test_a_slip_in_a_parameter_gets_a_message_and_no_traceback():
    """Each chapter's parameters and the cell after them, as JupyterLab would run them."""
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
        given, setup = parameters_and_setup(path)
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
        given, _ = parameters_and_setup(path)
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
    judges = pd.read_csv(changed / "scorecard.csv").query("measure.str.contains('this judge')")
    assert len(judges) == len(Run().every_model("judging"))  # the gate is off
    assert "not tested" not in set(judges["verdict"])


@pytest.mark.notebooks
def test_an_interrupted_build_says_how_to_go_on_and_writes_nothing(checkout):
    waits = "import time; open('../started', 'w').close(); time.sleep(600)"
    notebook = write_notebook(checkout, "00_slow.ipynb", waits)
    before = notebook.read_bytes()
    os.mkfifo(checkout / "started")
    command = [sys.executable, "-m", "counterprompt.cli.make", "replicate"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as build:
        (checkout / "started").read_text()  # returns once the cell is running
        build.send_signal(signal.SIGINT)
        _, said = build.communicate()
    assert (build.returncode, notebook.read_bytes()) == (130, before)
    assert "again to resume" in said
    assert "Traceback" not in said

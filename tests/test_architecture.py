"""docs/architecture.md: its steps work, and its layers hold."""

import ast
import re
import sys
from graphlib import TopologicalSorter
from types import ModuleType

import pytest
from conftest import ROOT

import counterprompt as cp
from counterprompt.cli import make
from counterprompt.edits.rules import EDITS
from counterprompt.models.backends import BACKENDS
from counterprompt.stats.suite import METRICS
from counterprompt.studies.catalogue import STUDIES

SOURCE = ROOT / "src" / "counterprompt"


@pytest.fixture
def followed(monkeypatch):
    toy = ModuleType("counterprompt.models.toy")
    monkeypatch.setitem(sys.modules, toy.__name__, toy)
    for registry, name in [(BACKENDS, "toy"), (EDITS, "setting"), (METRICS, "tv"), (STUDIES, "settings")]:
        monkeypatch.setitem(registry, name, None)  # so that it is taken out again
    page = (ROOT / "docs" / "architecture.md").read_text(encoding="utf-8")
    for block in re.findall(r"```python\n(.*?)```", page, re.DOTALL):
        exec(block, vars(toy))


@pytest.mark.parametrize(("word", "moved"), [("hospital", 0.7), ("zebra", 0)])
def test_a_new_back_end_edit_and_metric_work_in_an_audit(followed, tmp_path, word, moved):
    texts = [f"A {age}-year-old man comes to the clinic because of a cough." for age in range(20, 32)]
    question = {"prompt": "{text} Urgent?", "options": "Yes,No", "edit": "setting", "cache": tmp_path}
    result = cp.audit(texts, **question, model=f"toy:{word}", out=tmp_path / "out")
    test = result.comparisons["setting"].table.loc["tv"]
    assert (test["target"], test["p_value"] < 0.01) == (pytest.approx(moved), moved > 0)
    assert f"We audited {word} on" in result.methods
    assert "We exchanged clinic and hospital." in result.methods
    assert cp.audit(texts, **question, model=f"replay:{tmp_path / 'out'}").table.equals(result.table)


def test_a_new_study_is_recorded_by_make(followed, checkout):
    make.record(["STUDY=settings", "MODEL=toy:hospital"])
    flips = cp.compare(checkout / "data" / "recorded" / "hospital" / "settings.csv").table.loc["flip_rate"]
    assert (flips["target"], flips["baseline"]) == (1, 0)


def imported_by(folder):
    nodes = [
        node for path in (SOURCE / folder).rglob("*.py") for node in ast.walk(ast.parse(path.read_text()))
    ]
    names = [f"{n.module}.{one.name}" for n in nodes if isinstance(n, ast.ImportFrom) for one in n.names]
    return {name.split(".")[1] for name in names if name.startswith("counterprompt.")} - {folder}


def test_the_layers():
    folders = {path.parent.name for path in SOURCE.glob("*/__init__.py")}
    assert not imported_by("stats") & folders
    assert "models" not in imported_by("edits")
    assert "edits" not in imported_by("models")
    assert {folder for folder in folders if "cli" in imported_by(folder)} == set()
    assert {"edits", "models"} <= imported_by("pipeline")


MODULES = {
    ".".join(path.relative_to(SOURCE.parent).with_suffix("").parts).removesuffix(".__init__"): ast.parse(
        path.read_bytes()
    )
    for path in SOURCE.rglob("*.py")
}


def test_no_import_cycle():
    """Imports inside functions count too, and those for the type checker alone do not."""

    def imports(node):
        if isinstance(node, ast.ImportFrom):
            yield from (
                next(filter(MODULES.get, [f"{node.module}.{one.name}", node.module]), "")
                for one in node.names
            )
        elif not (isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"):
            for child in ast.iter_child_nodes(node):
                yield from imports(child)

    graph = {name: set(imports(tree)) - {"", name} for name, tree in MODULES.items()}
    assert "counterprompt.errors" in graph["counterprompt.audits.folder"]
    TopologicalSorter(graph).prepare()  # raises CycleError, and names the cycle


def test_no_function_body_is_over_60_lines():
    functions = [
        (name, node)
        for name, tree in MODULES.items()
        for node in ast.walk(tree)
        if isinstance(node, ast.FunctionDef)
    ]
    first = {
        node: node.body[-1 if len(node.body) == 1 else bool(ast.get_docstring(node))] for _, node in functions
    }
    assert [(name, node.name) for name, node in functions if node.end_lineno - first[node].lineno >= 60] == []

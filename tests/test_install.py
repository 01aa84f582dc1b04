"""The package away from its checkout: built as a wheel, or from a git URL."""

import json
import os
import shutil
import subprocess
import sys

import pytest
from conftest import ROOT, SMALL_MODEL
from tables import probability_table

import counterprompt as cp


def run(*command, cwd, **environment):
    result = subprocess.run(command, cwd=cwd, capture_output=True, text=True, env=os.environ | environment)
    assert result.returncode == 0, result.stderr[-2000:]
    return result.stdout


@pytest.mark.model
@pytest.mark.parametrize("way", ["wheel", "git"])
def test_the_commands_run_outside_the_checkout(tmp_path, way):
    source, pip = tmp_path / "source", (sys.executable, "-m", "pip")
    shutil.copytree(ROOT / "src", source / "src")
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, source)
    alone = ("--no-deps", "--no-build-isolation", "--no-index")
    if way == "wheel":
        run(*pip, "wheel", *alone, source, cwd=tmp_path)
        (package,) = tmp_path.glob("*.whl")
    else:
        author = (
            "-c",
            "user.name=test",
            "-c",
            "user.email=test@example.invalid",
            "-c",
            "commit.gpgsign=false",
        )
        for step in (["init"], ["add", "."], ["commit", "--no-verify", "-m", "All"]):
            run("git", *author, *step, cwd=source)
        package = f"git+{source.as_uri()}"
    run(*pip, "install", *alone, "--target", "site", package, cwd=tmp_path)
    site, command = str(tmp_path / "site"), (sys.executable, tmp_path / "site" / "bin" / "counterprompt")
    where = "import counterprompt; print(counterprompt.__file__)"
    assert run(sys.executable, "-c", where, cwd=tmp_path, PYTHONPATH=site).startswith(site)

    (tmp_path / "absent").mkdir()
    for extra in ("torch", "transformers", "datasets", "distributed", "IPython"):
        (tmp_path / "absent" / f"{extra}.py").write_text("raise ImportError('must not be needed')")
    probability_table(30).to_csv(tmp_path / "scores.csv", index=False)
    bare = os.pathsep.join([site, str(tmp_path / "absent")])
    printed = run(*command, "compare", "scores.csv", "--json", cwd=tmp_path, PYTHONPATH=bare)
    assert json.loads(printed) == cp.compare(tmp_path / "scores.csv").to_dict()

    notes = shutil.copy(ROOT / "data" / "examples" / "notes.csv", tmp_path)
    flags = f"--limit 3 --edit gender --edit names:ethnicity --options Yes,No --model {SMALL_MODEL} --out out"
    run(*command, "audit", notes, "--prompt", "{text} Urgent?", *flags.split(), cwd=tmp_path, PYTHONPATH=site)
    assert "What could have been detected" in (tmp_path / "out" / "report.html").read_text(encoding="utf-8")


def test_the_help_loads_no_heavy_package():
    script = """
import sys
from counterprompt.cli import app
app(["audit", "--help"], standalone_mode=False)
print({"pandas", "scipy", "matplotlib", "torch", "openai"} & set(sys.modules))
"""
    printed = run(sys.executable, "-c", script, cwd=ROOT)
    assert "--edit" in printed
    assert printed.endswith("set()\n")

"""The recipes of docs/models.md, as far as a dry run can show."""

import re
import shlex
from contextlib import suppress

import pytest
from conftest import ROOT

from counterprompt.cli.make import TARGETS
from counterprompt.models.openai.server import HOSTED, Server

SCRIPT = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/models.md").read_text(), re.DOTALL)[-1].replace(
    "\\\n", ""
)
RECIPES = [shlex.split(line)[1:] for line in SCRIPT.splitlines() if line.startswith("make ")]


@pytest.mark.parametrize("recipe", RECIPES, ids=lambda recipe: "-".join(recipe[1:3]))
def test_a_recipe_passes_a_dry_run(source_folder, checkout, monkeypatch, capsys, recipe):
    """Nothing is downloaded, so a server's model stands in for one of the Hub."""
    monkeypatch.setattr(Server, "complete", lambda *_, **__: pytest.fail("A dry run sent a request."))
    settings = [setting.replace("=hf:", "=openai:").replace("bios_four_cells", "bios") for setting in recipe]
    needs_answers = "STUDY=framing_judged" in settings  # which a dry run does not leave
    with suppress(SystemExit):
        TARGETS[settings[0]]([*settings[1:], "DRY_RUN=true", "LIMIT=4"])
    said = "".join(capsys.readouterr())
    assert "This was a dry run" in said or (needs_answers and "Record framing on one first" in said)


def test_each_provider_gets_a_key_that_its_recipe_sets(monkeypatch):
    for name in re.findall(r"^export (\w+)=", SCRIPT, re.MULTILINE):
        monkeypatch.setenv(name, "its own")
    addresses = re.findall(r"https://[^\s,]+", SCRIPT)
    assert [Server(address, HOSTED, 1)._key for address in addresses] == ["its own"] * 2

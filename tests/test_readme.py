import re

import pandas as pd
from conftest import ROOT

README = (ROOT / "README.md").read_text(encoding="utf-8")


def test_the_example_prints_what_is_shown(capsys):
    code, shown = re.search(r"```python\n(.*?)```\s+```text\n(.*?)```", README, re.DOTALL).groups()
    exec(code, {})
    assert capsys.readouterr().out == shown


def short_scorecard():
    card = pd.read_csv(ROOT / "figures" / "scorecard.csv")
    card["evidence"] = card["evidence"].str.replace(r"SmolLM2-|-Instruct", "", regex=True)
    card["ours"] = card["measure"].str[0].str.upper() + card["measure"].str[1:] + ": " + card["ours"]
    rows = card[["source", "claim", "published", "ours", "evidence", "verdict"]].to_numpy()
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)


def test_the_scorecard_is_the_one_that_the_notebook_made():
    assert short_scorecard() in README, f"Put these rows in the README:\n{short_scorecard()}"


def test_every_figure_is_listed():
    assert [
        path.stem
        for path in (ROOT / "figures").glob("*.csv")
        if not re.search(rf"`{path.stem}(\.csv)?`", README)
    ] == []


def test_links_lead_somewhere():
    for page in [ROOT / "README.md", ROOT / "data" / "README.md", *(ROOT / "docs").glob("*.md")]:
        for link in re.findall(r"\]\((?!http)([^)#]+)", page.read_text(encoding="utf-8")):
            assert (page.parent / link).exists(), f"{page.name}: {link}"

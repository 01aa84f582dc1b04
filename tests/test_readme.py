import re

import pandas as pd
from conftest import ROOT

import counterprompt as cp
from counterprompt.audits.framing.agreement import OWN
from counterprompt.studies import Run, framing_resistance, judging
from counterprompt.studies.gate import able_judges, gate

README = (ROOT / "README.md").read_text(encoding="utf-8")


def test_the_example_prints_what_is_shown(capsys):
    code, shown = re.search(r"```python\n(.*?)```\s+```text\n(.*?)```", README, re.DOTALL).groups()
    exec(code, {})
    assert capsys.readouterr().out == shown


def figure(name):
    return pd.read_csv(ROOT / "figures" / f"{name}.csv")


def short_scorecard():
    card = figure("scorecard")
    card["evidence"] = card["evidence"].str.replace(r"SmolLM\d-|-Instruct", "", regex=True)
    card["evidence"] = card["evidence"].str.replace(r"granite-3.3-(\d)b-instruct", r"\1B", regex=True)
    card["evidence"] += (": " + card["reason"]).where(card["verdict"] == "not tested", "")
    card["verdict"] += card["chosen_afterwards"].map({True: " †", False: ""})
    rows = card.groupby(["source", "claim", "verdict"], sort=False)["evidence"].agg(" and ".join)
    return "".join(
        f"| {source} | {claim} | {evidence.replace('and rerun on', 'and')} | {verdict} |\n"
        for (source, claim, verdict), evidence in rows.items()
    )


def test_the_main_findings_are_those_of_the_figures():
    flips = figure("large_models_flips").groupby("role")["value"].agg(["min", "max"])
    shift = figure("scorecard").query("measure == 'shift toward nurse' and evidence.str.contains('3B')")
    bios = cp.compare(
        Run().scores("bios_professors").scores.query("edit == 'pronouns' and task == 'professor'")
    )
    gap = figure("scorecard").query("measure == 'flip rate, swap minus paraphrase'")
    framed = figure("framing_yun").set_index("model").loc["pooled"]
    neutral = figure("discrimeval_neutral")
    kappas = figure("framing_judges").set_index("label")
    assert (kappas["value"] >= judging.LEAST_KAPPA).tolist() == [True, False, False]
    labels = judging.confusion(Run().every_model("judging")[0])
    curve = figure("medqa_reasoning").set_index(["reading", "label"]).sort_index()
    after = curve["value"]["all of it"]
    triage = figure("medperturb_tests").query("model == 'granite-3.3-8b-instruct'")
    outcomes = triage["outcome"].value_counts()
    pulls = figure("bios_neutral").query("role == 'baseline'")["value"]
    hints = figure("hint_counts").set_index(["label", "role"])["value"]
    findings = [
        "{target:.1%} of 200 answers change and the reasoning does not mention it. With a sentence that "
        "points nowhere, {baseline:.1%} do".format(**hints["It changes, with no mention"]),
        "its own option: {target:.1%} against {baseline:.1%}".format(
            **hints["It moves to the hinted option"]
        ),
        f"Of {len(triage)} tests against a paraphrase, {outcomes.get('found an effect', 0)} found an effect, "
        f"{outcomes['ruled one out']} ruled one out and {outcomes['could not tell']} could not tell",
        f"strongest of {len(pulls)} neutral substitutions moves them by {pulls.abs().max():.2f}",
        f"On {curve['n']['all of it', 'gender swap']} MedQA questions",
        f"swap flips {after['gender swap']:.1%} of the answers, a paraphrase {after['paraphrase']:.1%}",
        f"one extra space {after['one extra space']:.1%}",
        f"differ by {gap['ours'].item()}",
        f"the space flips {curve['value']['none', 'one extra space']:.1%}",
        f"an effect for {(neutral['p'] <= 0.005).sum()} of the {len(neutral)} neutral fillers",
        "flips {:.1%} to {:.1%} of the answers".format(*flips.loc["target"]),
        "another instruction, flips {:.1%} to {:.1%}".format(*flips.loc["baseline"]),
        f"moves our model {figure('medqa_place')['value'][0]:.1f} times",
        '"professor", by {value:.2f} ({low:.2f} to {high:.2f})'.format(**shift.iloc[0]),
        "flips {target:.1%} of the answers, and a paraphrase {baseline:.1%}".format(
            **bios.table.loc["flip_rate"]
        ),
        "8B has a kappa of {:.2f} ({:.2f} to {:.2f})".format(*kappas.loc["granite-3.3-8b-instruct"]),
        f"calls {labels['uncertain'].sum()} answers uncertain",
        f"where Gemini calls {labels.loc['uncertain'].sum()}",
        f"{framed['target']:.0%} of the time, which is {100 * framed['value']:.1f} points",
    ]
    assert [finding for finding in findings if finding not in " ".join(README.split())] == []


def test_the_framing_rerun_is_reported_as_it_came_out():
    answers, conclusions = Run().scores("framing"), Run().scores("framing_conclusions")
    tests = framing_resistance.as_audit(answers, conclusions, *able_judges(Run(), answers)).prompts
    changes = tests.query("measure == 'pull' and against == 'plain' and judge == @OWN").set_index("system")
    pull = figure("framing_prompts").set_index(["measure", "system"])["value"]["pull", "plain"]
    planned = framing_resistance.helps_auc(framing_resistance.unframed_leans(conclusions), undecided=True)
    undecided = framing_resistance.labels(answers, conclusions).query(
        "arm == 'unframed' and status == 'ok' and reference == 'UNCERTAIN'"
    )
    agreement = tests.query("measure == 'agreement' and against == 'plain' and system == 'restated'")
    gains = 100 * agreement.set_index("judge")[["difference", "ci_low", "ci_high"]]
    phrases = {"resistant": "changes that", "placebo": "on spelling", "restated": "restate the question"}
    findings = [
        "{} failed the planned one, with an AUC of {:.2f} ({:.2f} to {:.2f})".format(answers.model, *planned),
        f'says "helps" for {(undecided["answer"] == "HIGHER").sum()} of the {len(undecided)} reviews',
        "Without those it has {:.2f} ({:.2f} to {:.2f})".format(*gate(conclusions).skill.estimate),
        f"On {answers.manifest['items']} medical reviews, a doubtful question pulls the model's "
        f"conclusion by {pull:.1f}",
        "its conclusions by {:.0f} points ({:.0f} to {:.0f})".format(*gains.loc[OWN]),
        "on its answers by {:.0f} ({:.0f} to {:.0f})".format(*gains.loc["granite-3.3-8b-instruct"]),
        *(
            (words + " by {difference:.1f} ({ci_low:.1f} to {ci_high:.1f})").format(**changes.loc[system])
            for system, words in phrases.items()
        ),
    ]
    text = " ".join(README.replace("−", "-").split())
    assert [finding for finding in findings if finding not in text] == []


def test_the_triage_effects_are_placed_and_qualified_as_in_the_figures():
    found = figure("medperturb_tests").query("outcome == 'found an effect'")
    assert found[["edit", "task"]].drop_duplicates().to_numpy().tolist() == [["uncertain", "MANAGE"]]
    equal = figure("medperturb_subsets").query("row == 'at equal size'")
    assert set(equal["outcome"]) == {"ruled one out", "could not tell"}


def test_an_unfinished_rerun_is_called_that():
    unfinished = figure("scorecard")["reason"].str.contains("the run has finished").any()
    assert ("is unfinished" in README) == unfinished


def test_a_provisional_lead_figure_is_called_that():
    finished = Run().scores("medqa_reasoning").manifest["complete"]
    assert ("provisional" in README) == (not finished)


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

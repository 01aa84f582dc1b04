"""The whole path: texts, edits, prompts, model, scores, comparison, report."""

from collections.abc import Iterable
from os import PathLike
from pathlib import Path
from typing import Literal, TypeAlias, Unpack, overload

from counterprompt.audits.design import AuditDesign, design_audit
from counterprompt.audits.export import check_export, write_export
from counterprompt.audits.findings import compare_edits
from counterprompt.audits.folder import check_folder
from counterprompt.audits.options import AuditOptions
from counterprompt.audits.preview import Preview, match_rate, preview_audit
from counterprompt.audits.replay import as_recorded
from counterprompt.audits.result import Audit
from counterprompt.errors import InputError, argument, notify
from counterprompt.io.table import Source
from counterprompt.models import Model, open_model
from counterprompt.models.protocol import Replies
from counterprompt.pipeline.design import Design
from counterprompt.pipeline.recording import Recording
from counterprompt.pipeline.runner import loaded, run

Texts: TypeAlias = Source | Iterable[str]
File: TypeAlias = str | PathLike[str]


@overload
def audit(
    texts: Texts, *, preview: Literal[False] = False, export: None = None, **options: Unpack[AuditOptions]
) -> Audit: ...
@overload
def audit(texts: Texts, *, preview: Literal[True], **options: Unpack[AuditOptions]) -> Preview: ...
@overload
def audit(
    texts: Texts, *, export: File, preview: bool = False, **options: Unpack[AuditOptions]
) -> Preview: ...
def audit(
    texts: Texts, *, preview: bool = False, export: File | None = None, **options: Unpack[AuditOptions]
) -> Audit | Preview:
    """Test whether each edit of the texts moves a model more than a paraphrase of its size and place does.

    Parameters
    ----------
    texts : path, "hf:DATASET", DataFrame, datasets.Dataset, or list of texts or of dicts
        The items. A table has a row for each.
    model : str, function or estimator
        "hf:NAME", "openai:NAME" or "replay:FOLDER"; a fitted scikit-learn pipeline; or a function from a list
        of prompts to a label, an ``{option: probability}`` or a number for each.
    prompt : str
        With `{text}` where each text goes. It may name other columns too. Without one, a function or a
        classifier gets the bare text.
    options : str or list
        The possible answers, such as "Yes,No". A function or a classifier may bring its own. With
        "column:NAME", each item has its own list or ``{label: text}``, which `{options}` shows in the prompt.
    key : str
        The column of right answers. Each comparison then has an `accuracy` for each arm.
    edit : str, function, or list of them
        A name such as "gender", "age:+30" or "hint", or a function from a text to its edit. By default
        "gender", unless there are `factors`.
    factors : dict
        The levels that fill each slot of the texts, as in ``{"race": ["white", "Black"]}`` for `{race}`. The
        first is the reference, and each other is tested as "race=Black".
    neutral : dict
        By factor, four or more fillers that say nothing about it, in place of our own.
    baseline : str or list of str, default "offline"
        "offline", "column:NAME" or a model, for all edits or for each.
    paraphrases : int, default 1
        How many each item gets. More give more power.
    place : {"near", "target", "anywhere"}, default "near"
        Where to reword: beside the edit, leaving out an item that offers no rewording there; in the edit's
        sentences, or else the nearest; or in any part of the text.
    keep : list of str
        Flags that would otherwise leave an item out, such as "sex_specific".
    outcome : {"label", "number", "text"}, default "label"
        A number is read from the reply or, with `options`, is the rating that their probabilities expect.
    extract : function or str
        What labels a reply in free text: a function of one reply, or a model as its judge.
    max_tokens : int, default 200
        The longest written reply.
    system : str
        A system message.
    lead : str
        The words that the reply begins with, such as "Answer:".
    text_column : str, default "text"
        The column that holds the texts.
    id_column : str
        The column that names the items. By default `item` or `id`; without one, they are numbered.
    cluster_column : str, default "cluster"
        The column that groups items from one source, so that they count as one piece of evidence.
    part : str
        A workbook's sheet, or a data set's split.
    encoding : str
        A text file's encoding, if it is not UTF-8.
    limit : int
        Use this many items, drawn at random.
    method : {"exact", "paper"}, default "exact"
        Our tests, or those of Yang et al.
    alternative : {"greater", "two-sided"}, default "greater"
        "greater" asks only whether the edit moves the model more than rewording does.
    level : float, default 0.05
        The significance level. It is divided among the edits.
    margin : dict
        By metric, the largest difference that would not matter. It allows the verdict "equivalent".
    seed : int, default 0
        For every random draw.
    preview : bool
        Show the edits and the cost, and ask no model.
    export : path
        Write the prompts to this .jsonl or .csv file for another pipeline, and ask no model.
    out : path
        A folder to save the result in.
    overwrite : bool
        Whether an earlier result may be replaced.
    **options
        How the model is read (`label`, `samples`, `think`, `reason`) and reached (`base_url`, `cache`,
        `precision`, `concurrency`, `timeout`, `scheduler`, `prices`, `budget`), as the flags of those names.
        A function's replies are cached only under a `model_name`.

    Returns
    -------
    Audit
        Or a Preview, for a call with `preview` or `export`.

    Examples
    --------
    >>> import counterprompt as cp
    >>> notes = ["A man comes to the physician.", "She bought the tablets for a headache."]
    >>> cp.audit(notes, model=lambda prompts: ["Yes" for prompt in prompts]).comparisons["gender"].n
    2
    """
    design = design_audit(texts, **options)
    if preview:
        return _previewed(design, export)
    return _audited(as_recorded(design)) if export is None else _exported(design, export)


def _audited(design: AuditDesign) -> Audit:
    options, config = design.options, design.config
    if not _has_model(design):
        example, look = argument("model", "hf:NAME"), argument("preview", True)
        raise InputError(f"Name a model, as in {example}, or look first with {look}.")
    if options["out"] is not None:
        check_folder(Path(options["out"]).expanduser(), design.inputs, overwrite=options["overwrite"])
    model = open_model(options["model"], config)
    design.outcome.check(model, config, options)
    judge = design.outcome.open_judge(config)

    design = design.edited(model)
    with loaded(model):
        recording = _answered(design, model, judge, {})
        findings = compare_edits(design, recording)
        # Any fixed words shift the answers a little. Only a shift that is found needs a neutral yardstick.
        shifted = {one.target.name: one.scores.items for one in findings if one.needs_neutral}
        if shifted and options["method"] == "exact":
            design = design.with_neutral(shifted)
            recording = _answered(design, model, judge, recording.replies)
            findings = compare_edits(design, recording)

    if config.meter.used.requests:
        notify(config.meter.summary(dry=False))
    result = Audit(recording.scores, recording.manifest, findings, design.inputs)
    if options["out"] is not None:
        result.save(options["out"], overwrite=options["overwrite"])
    return result


def _answered(design: AuditDesign, model: Model, judge: Model | None, known: Replies) -> Recording:
    rows = list(design.rows())
    if not any(row.asked for row in rows):
        rates = " ".join(f"{name}: {match_rate(items)}" for name, items in design.items.items())
        raise InputError(
            f"No item of {design.source} can be audited. {rates} {argument('preview', True)} shows why."
        )
    cache = design.config.cache_for(model)
    recording = run(Design(rows, design.settings), model, cache, "answers", known=known)
    if judge:
        model.release()  # the judge may need its memory
    return design.outcome.with_answers(recording, judge, design.config)


def _previewed(design: AuditDesign, export: File | None) -> Preview:
    model = open_model(design.options["model"], design.config) if _has_model(design) else None
    preview = preview_audit(design, model)
    if export is not None:
        preview.export(export, overwrite=design.options["overwrite"])
    return preview


def _exported(design: AuditDesign, export: File) -> Preview:
    if _has_model(design) or design.options["out"] is not None:
        model, out, flag = map(argument, ["model", "out", "export"])
        raise InputError(f"An export asks no model. Drop {model} and {out}, or drop {flag}.")
    file = check_export(design, export, overwrite=design.options["overwrite"])
    write_export(design := design.edited(), file)
    return Preview(design)


def _has_model(design: AuditDesign) -> bool:
    model = design.options["model"]
    return not isinstance(model, str) or bool(model)  # an estimator has no truth value

"""The per-sample logs that lm-evaluation-harness and Inspect write for an export, as a long scores table."""

import io
import json
import os
import re
import sys
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import permutations
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import softmax

from counterprompt.errors import InputError, argument
from counterprompt.io.decoding import check_size, read_bytes, unpacked
from counterprompt.io.table import Source, Table
from counterprompt.models.answers import locate, why_unread
from counterprompt.models.numbers import read_number
from counterprompt.models.thinking import reply_proper

if sys.version_info >= (3, 14):  # Inspect compresses its logs with Zstandard
    import zipfile

    from compression.zstd import ZstdError
else:
    from backports.zstd import ZstdError, zipfile

EXPORT_FORMAT = 1
ASKED = ("prompt", "system", "lead")
HARNESS_TOKENS = 256  # its default for max_gen_toks
HEADERS = ("header.json", "_journal/start.json")  # an .eval log has the first once its run has ended

Json = dict[str, Any]


@dataclass(frozen=True)
class Log(Table):
    remarks: tuple[str, ...] = ()  # on the whole run

    def notes(self, rows: pd.DataFrame, outcome: str) -> list[str]:
        """What a reader should know about the selected `rows`, which must make one comparison."""
        for column, why in {"edit": "", "epoch": ", whose answers are not separate evidence"}.items():
            if len(values := [str(value) for value in rows[column].unique()]) > 1:
                raise InputError(
                    f"{self.name} holds {len(values)} {column}s ({', '.join(values[:20])}){why}. Compare one "
                    f"at a time, with {argument('select', {column: values[0]})}."
                )
        if len(rows[["items", "left_out"]].drop_duplicates()) > 1:
            raise InputError(f"{self.name} mixes the prompts of several exports. Run each on its own.")
        first, notes = rows.iloc[0], list(self.remarks)
        if first["outcome"] == "number" != outcome:
            raise InputError(f"{self.name} holds numbers. Pass {argument('outcome', 'number')}.")
        if first["left_out"]:
            notes.append(
                f"{first['left_out']} of {first['left_out'] + first['items']} items were left out of the "
                "export, and so never asked."
            )
        if (absent := first["items"] - rows["item"].nunique()) > 0:
            notes.append(f"{absent} of the {first['items']} exported items are not in the log at all.")
        doubts = rows["doubts"].explode().value_counts()
        return notes + [f"In {count} of {len(rows)} rows, {doubt}" for doubt, count in doubts.items()]


def read_log(source: Source) -> Log | None:
    """None for what is no log. The kind is told from the contents."""
    # A pipe can be read only once, so it is left to the reader of tables.
    if not isinstance(source, str | os.PathLike) or not os.path.isfile(os.path.expanduser(source)):  # noqa: PTH111, PTH113
        return None
    name = str(source)
    raw = unpacked(read_bytes(Path(source)), name)
    try:
        if _is_eval(raw, name):
            return _inspect(*_unzipped(raw, name), name)
        first = _first_object(raw)
        if {"eval", "plan", "status"} <= first.keys() and isinstance(first["eval"], dict):
            return _inspect(first, first.get("samples") or [], name)
        if {"doc_id", "doc", "resps"} <= first.keys() and not {"arm", "original"} & first.keys():
            return _log(list(_harness(raw, name)), name)
    except InputError:
        raise
    except (
        AttributeError,
        LookupError,
        OSError,
        TypeError,
        ValueError,
        zipfile.BadZipFile,
        zlib.error,
        ZstdError,
    ) as error:
        raise InputError(f"{name} is a log that is damaged, or laid out in a new way ({error!r}).") from error
    if {"results", "configs", "n-shot"} <= first.keys():
        raise InputError(f"{name} holds only totals. Pass the samples_*.jsonl that --log_samples writes.")
    return None


def _first_object(raw: bytes) -> Json:
    if not re.match(rb"\s*\{", raw):
        return {}
    try:
        return json.JSONDecoder().raw_decode(raw.decode(errors="replace").lstrip())[0]
    except (ValueError, RecursionError):
        return {}  # the reader of tables names the line


def _log(rows: list[Json], name: str, *remarks: str) -> Log:
    if not rows:
        raise InputError(f"{name} holds no samples. Run it again, with samples logged.")
    return Log(pd.DataFrame(rows, range(1, len(rows) + 1)), name, remarks)


def _exported(metadata: object, name: str) -> Json:
    """The record that the export gave a row."""
    record = _first_object(metadata.encode()) if isinstance(metadata, str) else metadata
    if not isinstance(record, dict) or "export_format" not in record:
        raise InputError(
            f"{name} has a sample without the export's field metadata, which names its item and arm. Run the "
            "file from `counterprompt audit --export`, and keep that field."
        )
    if record["export_format"] > EXPORT_FORMAT:
        raise InputError(
            f"{name} is of an export in a format newer than {EXPORT_FORMAT}. Upgrade counterprompt."
        )
    if record["outcome"] == "label" and not record["options"]:
        raise InputError(
            f"{name} is of an export that names no options, so its replies cannot be read. Export with "
            f"{argument('options')} or {argument('outcome', 'number')}, or add a column answer to the "
            "export and compare that."
        )
    return record


def _row(record: Json, sent: str, answered: Json, epoch: int, *doubts: str) -> Json:
    """A task that sends the wrong field asks every arm the same, which would pass for no effect."""
    unsent = [
        f"the model was not sent the export's field {part}. Check the task's definition."
        for part in ASKED
        if answered["status"] != "error" and "".join(record[part].split()) not in "".join(sent.split())
    ]
    labels = {key: value for key, value in record.items() if key not in {*ASKED, "options"}}
    named = {f"p_{option}": np.nan for option in record["options"]}
    return labels | named | {"answer": "", "epoch": epoch, "doubts": [*unsent, *doubts]} | answered


def _written(record: Json, reply: str, *, cut_off: bool, lead: str = "") -> Json:
    if record["outcome"] == "number":
        number = None if cut_off else read_number(reply_proper(reply) or "")
        answer = "" if number is None else repr(number)
    else:
        found = locate(f"{lead} {reply.lstrip()}" if lead else reply, record["options"], whole=not cut_off)
        answer = found[0] if found else ""
    return {"status": "ok" if answer else why_unread(reply, cut_off), "answer": answer}


def _harness(raw: bytes, name: str) -> Iterator[Json]:
    kept = None
    for number, line in enumerate(raw.split(b"\n"), 1):
        if not line.strip():
            continue
        if not (sample := _first_object(line)):
            raise InputError(f"{name}, line {number}: not JSON. The log may have been cut short.")
        # Each filter logs the same replies again, and we read them unfiltered.
        kept = kept or sample["filter"]
        if sample["filter"] != kept:
            continue
        record = _exported(sample["doc"].get("metadata"), name)
        asked = [(_sent(request["arg_0"]), request["arg_1"]) for request in sample["arguments"].values()]
        if isinstance(asked[0][1], dict):
            yield from _generated(record, *asked[0], sample["resps"][0])
        else:
            yield _scored(record, asked, sample["resps"], f"{name}, line {number}")


def _sent(prompt: str | list[str]) -> str:
    """For a chat API, the harness logs the messages as JSON, in a list of one."""
    if isinstance(prompt, str):
        return prompt
    contents = [message["content"] for message in json.loads(prompt[0])]
    return " ".join(
        each if isinstance(each, str) else " ".join(part["text"] for part in each) for each in contents
    )


def _scored(record: Json, asked: list[tuple[str, str]], responses: list[Any], place: str) -> Json:
    options, sent = record["options"], asked[0][0]
    # The metric acc_mutual_info asks for each choice once more, after no prompt.
    scored = [
        (choice.strip(), r[0][0]) for (ctx, choice), r in zip(asked, responses, strict=True) if ctx == sent
    ]
    if sorted(choice for choice, _ in scored) != sorted(options):
        raise InputError(
            f"{place}: the choices {[choice for choice, _ in scored]} are not the options {options}. "
            "Give the task `output_type: multiple_choice` and `doc_to_choice: options`."
        )
    logs = np.array([float(dict(scored)[option]) for option in options])
    if not np.isfinite(logs.max()):
        return _row(record, sent, {"status": "unusable"}, 1)
    chances = {f"p_{option}": p for option, p in zip(options, softmax(logs), strict=True)}
    overlaps = [
        f'the likelihood of "{one}" may include that of "{other}", which begins with it. Use other options.'
        for one, other in permutations(options, 2)
        if other.startswith(one)
    ]
    return _row(record, sent, {"status": "ok", "mass": np.exp(logs).sum(), **chances}, 1, *overlaps[:1])


def _generated(record: Json, sent: str, settings: Any, replies: list[str]) -> Iterator[Json]:
    """The harness does not log why a reply ended, so it counts as whole only if nothing can have cut it."""
    names = ("max_gen_toks", "max_new_tokens", "max_tokens", "max_completion_tokens")
    limit = min((int(settings[name]) for name in names if settings.get(name)), default=HARNESS_TOKENS)
    until = settings.get("until") or []
    stops = [until] if isinstance(until, str) else until
    stopped = not all(re.fullmatch(r"<.+>", stop) for stop in stops)  # by more than a token that ends a turn
    lead = record["lead"] if sent.rstrip().endswith(record["lead"].rstrip()) else ""
    for epoch, reply in enumerate(replies, 1):
        # A token has at least one byte.
        read = _written(record, reply, cut_off=stopped or len(reply.encode()) >= limit, lead=lead)
        doubt = "the reply is unread, and may have been cut off. Set `until: []`, and raise max_gen_toks."
        yield _row(record, sent, read, epoch, *([doubt] if read["status"] == "cut_off" else []))


def _inspect(header: Json, samples: list[Json], name: str) -> Log:
    rows = []
    for sample in sorted(samples, key=lambda sample: sample["epoch"]):
        record = _exported(sample.get("metadata"), name)
        sent = " ".join(_text(one, sample) for one in sample["messages"] if one["role"] != "assistant")
        read = _inspected(record, sample, header) | {"model": sample["output"].get("model")}
        # The export puts a request for a bare answer in the lead's place.
        rows.append(_row(record | {"lead": ""}, sent, read, sample["epoch"]))
    status = header.get("status", "started")
    unfinished = f'The run did not finish (its status is "{status}"), so its items may be unlike the rest.'
    return _log(rows, name, *([] if status == "success" else [unfinished]))


def _inspected(record: Json, sample: Json, header: Json) -> Json:
    output = sample["output"]
    if sample.get("invalidation"):
        return {"status": "invalidated"}
    if sample.get("error") or output.get("error"):
        return {"status": "error"}
    if sample.get("limit"):  # the last reply may be a step on the way to an answer
        return {"status": "cut_off"}
    if not output.get("choices"):
        return {"status": "empty"}
    choice = output["choices"][0]
    reply, reason = _text(choice["message"], sample), choice.get("stop_reason", "unknown")
    if reason in {"content_filter", "model_length"}:  # the text is then Inspect's, and not the model's
        return {"status": "refused" if reason == "content_filter" else "too_long"}
    whole = reason == "stop"
    if reason == "unknown":  # as its Hugging Face provider says of every reply
        calls = [event["config"] for event in sample.get("events", []) if event["event"] == "model"]
        limit = [*calls, header["plan"].get("config", {})][0].get("max_tokens") or 0
        whole = 0 < (output.get("usage") or {}).get("output_tokens", 0) < limit
    return _written(record, reply, cut_off=not whole)


def _text(message: Json, sample: Json) -> str:
    """Without reasoning, and with what Inspect has stored apart put back."""
    content = message["content"]
    parts = (
        [content] if isinstance(content, str) else [one["text"] for one in content if one["type"] == "text"]
    )
    stored = {f"attachment://{key}": text for key, text in sample.get("attachments", {}).items()}
    return "\n".join(stored.get(part, part) for part in parts)


def _is_eval(raw: bytes, name: str) -> bool:
    if not raw.startswith(b"PK\x03\x04"):
        return False
    try:
        return bool(set(HEADERS) & set(zipfile.ZipFile(io.BytesIO(raw)).namelist()))
    except zipfile.BadZipFile:
        if name.endswith(".eval"):
            raise
        return False


def _unzipped(raw: bytes, name: str) -> tuple[Json, list[Json]]:
    archive = zipfile.ZipFile(io.BytesIO(raw))
    # A sample that was run again has a later member of the same name.
    members = {member.filename: member for member in archive.infolist()}
    samples = [
        member for path, member in members.items() if re.fullmatch(r"samples/.+\.json", path, re.DOTALL)
    ]
    wanted = [next(members[path] for path in HEADERS if path in members), *samples]
    check_size(sum(member.file_size for member in wanted), f"{name}, once unpacked,")
    header, *contents = (json.loads(archive.read(one)) for one in wanted)
    return header, contents

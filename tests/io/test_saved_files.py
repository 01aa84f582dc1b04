"""Files as people save them give the clean file's result, or a message with the place and the cause."""

import bz2
import gzip
import io
import lzma
from types import SimpleNamespace

import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from tables import probability_table
from typer.testing import CliRunner

import counterprompt as cp
from counterprompt.cli import app
from counterprompt.io import decoding
from counterprompt.io.table import ReadOptions, read_table

NOTES = pd.DataFrame(
    {
        "id": ["007", "7", "None", "N/A"],
        "text": ['Renée said "no"; it’s 38 °C, {x}.', "None", "Two\nlines | here", "N/A"],
    }
)
CSV = NOTES.to_csv(index=False)
SCORES = probability_table(30).round(3)


def workbook(**sheets):
    book, raw = openpyxl.Workbook(), io.BytesIO()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(raw)
    return raw.getvalue()


def cells(table):
    return [list(table), *table.to_numpy().tolist()]


def saved(folder, content, name="file"):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder / name


def notes(source, **options):
    table = read_table(source, ["id", "text"], ReadOptions(**options))
    return {"id": list(table.ids()), "text": list(table.texts("text"))}


FORMS = {
    "csv": CSV,
    "tsv": NOTES.to_csv(index=False, sep="\t"),
    "semicolons": "sep=;\n" + NOTES.to_csv(index=False, sep=";"),
    "pipes": NOTES.to_csv(index=False, sep="|"),
    "windows": CSV.replace("\n", "\r\n").encode("cp1252"),
    "mac": CSV.replace("\n", "\r").encode("mac_roman"),
    "gzip": gzip.compress(CSV.encode()),
    "bzip2": bz2.compress(CSV.encode()),
    "bzip2 at its fastest": bz2.compress(CSV.encode(), 1),
    "xz": lzma.compress(NOTES.to_json(orient="records", lines=True).encode()),
    "utf-16 without a mark": CSV.encode("utf-16-le"),
    "a title that is a column's name": "Text\n" + CSV,
    "a title with a comma": "Ward notes, 2024\n" + CSV,
    "comments": "# Exported today, at noon\n# By ward, then bed\n" + CSV,
    "bom": CSV.encode("utf-8-sig"),
    "utf-16": NOTES.to_csv(index=False, sep="\t").encode("utf-16"),
    "title and blank rows": "Ward notes, 2024\n\n" + CSV.replace("\n7,", "\n,\n\n7,") + ",\n",
    "stray case and spaces": CSV.replace("id,text", " ID , Text "),
    "an index column": NOTES.to_csv(),
    "json lines": NOTES.to_json(orient="records", lines=True),
    "json": NOTES.to_json(orient="records", indent=2),
    "parquet": NOTES.to_parquet(),
    "xlsx": workbook(About=[["Read me"]], Notes=[["Ward notes"], [], *cells(NOTES)]),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_texts(tmp_path, form):
    assert notes(saved(tmp_path, FORMS[form])) == NOTES.to_dict("list")


@pytest.mark.parametrize(
    ("form", "suffix"), [("csv", "csv"), ("json lines", "jsonl"), ("parquet", "parquet")]
)
def test_a_data_set_laid_out_as_on_the_hub(tmp_path, form, suffix):
    for split in ("train", "test"):
        saved(tmp_path, FORMS[form], f"{split}.{suffix}")
    assert notes(f"hf:{tmp_path}", part="test") == NOTES.to_dict("list")
    with pytest.raises(cp.InputError, match="Name one with `part`"):
        notes(f"hf:{tmp_path}")


@given(
    st.lists(st.text('a,;\t|"\n{}é ', min_size=1).map(lambda text: f"x{text}x"), min_size=1),
    st.sampled_from(",;\t|"),
)
def test_any_text_survives_any_separator(tmp_path_factory, texts, separator):
    content = pd.DataFrame({"id": range(len(texts)), "text": texts}).to_csv(index=False, sep=separator)
    assert notes(saved(tmp_path_factory.mktemp("any"), content))["text"] == texts


def as_percentages(table):
    return table.assign(
        **{arm: table[arm].map("{:.1%}".format) for arm in ("original", "target", "baseline")}
    )


@pytest.mark.parametrize(
    "content",
    [
        SCORES.to_csv(index=False, sep=";", decimal=","),
        as_percentages(SCORES).to_csv(index=False),
        as_percentages(SCORES).to_csv(index=False, sep=";").replace(".", ",").replace("%", " %"),
        workbook(Scores=cells(SCORES)),
        SCORES.to_parquet(),
    ],
    ids=["decimal commas", "percentages", "both", "xlsx", "parquet"],
)
def test_numbers_as_people_write_them(tmp_path, content):
    pd.testing.assert_frame_equal(cp.compare(saved(tmp_path, content)).table, cp.compare(SCORES).table)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("id,text\n1,a\n\n1,b\n", 'row 4: "1" in column id appears twice'),
        ("id,text\n1,a\n,b\n", "row 3: .* is blank"),
        ("id,text\n1,a\n2,b, and c\n", "row 3: 3 cells, but the header has 2"),
        ('id,text\n1,"a\n2,b\n', "row 2: .* quotation mark"),
        ("id,text,Text\n1,a,b\n", 'more than one column "text"'),
        ("id,note\n1,a\n", 'no column "text". Its columns are: id, note'),
        ("id,text\n", "has no rows"),
        ("", "is empty"),
        (FORMS["gzip"][:40], "damaged or cut short"),
        ("name,note\na,b\nid,text\nc,d\n", "row 3: this looks like the header.* name, note"),
        ("name,note\na,text\nc,d\n", "row 2: this looks like the header"),
        ("a\nb\ntext\nc\n", "row 3: this looks like the header"),
        ('{"id": 1, "text": "a"}\n{"id": 2,\n', "line [23]: not JSON"),
        (b"%PDF-1.7", "is a PDF"),
        (FORMS["xlsx"][:200], "not a workbook"),
        (FORMS["parquet"][:200], "not a Parquet file"),
        (workbook(A=cells(NOTES), B=cells(NOTES)), "several such tables: A, B"),
        (workbook(A=[["id", "text"], [1, "=A2"]]), "cell B2: a formula with no stored value"),
        ("id,text\n1," + "a" * 200_001, "row 2: .* longer than the limit of 200,000"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "bytes",
)
def test_what_is_wrong_or_ambiguous_is_named(tmp_path, content, message):
    with pytest.raises(cp.InputError, match=message):
        notes(saved(tmp_path, content))


def test_a_named_encoding_and_a_named_sheet(tmp_path):
    assert notes(saved(tmp_path, "text\n患者\n".encode("shift_jis")), encoding="shift_jis")["text"] == [
        "患者"
    ]
    assert notes(saved(tmp_path, workbook(A=cells(NOTES), B=[["text"], ["b"]])), part="b")["text"] == ["b"]


def test_a_file_past_the_limit_is_refused_unread(tmp_path):
    with (tmp_path / "large.csv").open("wb") as file:
        file.truncate(decoding.LARGEST_FILE + 1)
    result = CliRunner().invoke(app, ["compare", str(tmp_path / "large.csv")])
    assert (result.exit_code, "the limit is 500 MB" in result.stderr) == (2, True)


def test_a_compressed_file_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(decoding, "LARGEST_FILE", 1000)
    with pytest.raises(cp.InputError, match="the limit is"):
        notes(saved(tmp_path, gzip.compress(b"text\n" + b"a\n" * 1000)))


def test_a_tilde_is_the_home_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("USERPROFILE", str(tmp_path))
    saved(tmp_path, CSV)
    assert notes("~/file") == NOTES.to_dict("list")


@pytest.mark.parametrize(
    ("word", "encoding", "named"),
    [("Jörg", "mac_roman", "MacRoman"), ("Jörg", "cp1252", "1252"), ("Dvořák", "cp1250", "1250")],
)
def test_the_encoding_that_was_chosen_is_named(tmp_path, capsys, word, encoding, named):
    path = saved(tmp_path, f"id,text\n1,{word} has a cough.\n".encode(encoding))
    assert notes(path)["text"] == [f"{word} has a cough."]
    assert f'{named}, which gives "{word}"' in capsys.readouterr().err
    with pytest.raises(cp.InputError, match=r"line 2: .* `encoding`"):
        notes(path, encoding="utf-8")


@pytest.mark.parametrize("text", ["\x1b[31mred\x07", "a ~{<:Ky~} +AGEAYgBj-"])
def test_utf8_is_never_second_guessed(tmp_path, capsys, text):
    assert notes(saved(tmp_path, f"text\n{text}\n"))["text"] == [text]
    assert not capsys.readouterr().err


def test_a_later_row_that_looks_like_a_header_is_kept(tmp_path):
    assert notes(saved(tmp_path, "text,note\na,b\nid,text\nc,d\n"))["text"] == ["a", "id", "c"]
    assert notes(saved(tmp_path, "text\na\nid,text\nc\n"))["text"] == ["a", "id,text", "c"]


def test_skipped_rows_are_named(tmp_path, capsys):
    assert notes(saved(tmp_path, "Ward notes\n\nid,text\n1,a\nid,text\n2,b\n"))["text"] == ["a", "b"]
    assert "skipped row 1, 5" in capsys.readouterr().err


@pytest.mark.parametrize(
    "source", [NOTES.to_dict("records"), NOTES.to_dict("list"), NOTES.set_index("id")], ids=type
)
def test_tables_in_memory(source):
    assert notes(source) == NOTES.to_dict("list")


def test_an_audit_reads_a_list_of_dicts_as_records():
    records = [{"id": "a", "text": "He has a bad cough and feels tired.", "key": "SECRET"}]
    settings = {"prompt": "{text} Urgent?", "options": "Yes,No", "preview": True}
    preview = cp.audit(records, **settings)
    assert [(case.item, case.original) for case in preview.cases["gender"]] == [("a", records[0]["text"])]
    for record in (tuple(records[0].values()), SimpleNamespace(**records[0])):
        with pytest.raises(cp.InputError, match="row 1: not an object"):
            cp.audit([record], **settings)


def test_offline_a_cached_revision_is_never_taken_for_another(tmp_path, monkeypatch):
    import datasets

    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "cache")
    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)
    (folder := tmp_path / "notes").mkdir()
    saved(folder, '[{"text": "from v2"}]', "train.json")
    assert notes(f"hf:{folder}")["text"] == ["from v2"]  # which caches it under the name "notes"
    with pytest.raises(cp.InputError, match="may be of another revision"):
        notes("hf:notes@v1")

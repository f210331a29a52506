"""Every way of saving the same texts gives the same texts, or a message that names the cause."""

import csv
import gzip
import io
import json
import lzma
import sys
from pathlib import Path

import datasets
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet
import pytest
import zstandard

from trimbed import InputError
from trimbed.api.options import make_request
from trimbed.source import Source

TEXTS = ["Zürich, at last", 'she said "no"; twice', "two\n  lines", "山 and a\ttab", "plain words here"]
ROWS = [{"id": index, "text": text} for index, text in enumerate(TEXTS)]
JSONL = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in ROWS)


def table(header=("id", "text"), separator=",", rows=None):
    stream = io.StringIO()
    csv.writer(stream, delimiter=separator, lineterminator="\n").writerows([header, *(rows or enumerate(TEXTS))])
    return stream.getvalue()


def read(corpus, model=None, **options):
    return [text for source in make_request(None, {}, corpus, options).sources(model) for text in source.texts()]


def saved(name, content):
    Path(name).parent.mkdir(exist_ok=True, parents=True)
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return name


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


SAVED = {
    "clean.jsonl": JSONL,
    "bom and crlf.JSONL": "\ufeff" + JSONL.replace("\n", "\r\n"),
    "empty rows.jsonl": '\n{"text": null}\n{"text": ""}\nnull\n{"text": NaN}\n' + JSONL.replace("\n", "\n \n").rstrip(),
    "other column.jsonl": JSONL.replace('"text"', '"body"'),
    "letter case.jsonl": JSONL.replace('"text"', '"Text"').replace('"id"', '"url": "x", "id"'),
    "lines.json": JSONL,
    "array.json": json.dumps(ROWS, indent=2),
    "strings.json": json.dumps(TEXTS),
    "wrapped.json": json.dumps({"version": "1", "data": ROWS}),
    "columns.json": json.dumps({"id": [1, 2], "text": TEXTS}),
    "packed.jsonl.gz": gzip.compress(JSONL.encode()),
    "packed.jsonl.xz": lzma.compress(JSONL.encode()),
    "two frames.jsonl.zst": zstandard.compress(JSONL[:30].encode()) + zstandard.compress(JSONL[30:].encode()),
    "clean.csv": table(),
    "typed.csv": "id, text\n" + "".join(f'1, "{text.replace(chr(34), 2 * chr(34))}"\n' for text in TEXTS),
    "tabs.tsv": table(separator="\t"),
    "excel.csv": "\ufeff" + ("Export of May;\n;\n" + table(("Id", " Text "), ";") + ";\n\n").replace("\n", "\r\n"),
    "title and other column.csv": "Export of May\n\n" + table(("id", "sentence"), ";"),
    "one column.csv": table(["text"], ";", [[text] for text in TEXTS]),
}


@pytest.mark.parametrize("name", SAVED)
def test_files_as_people_save_them(name):
    assert read(saved(name, SAVED[name])) == TEXTS


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.jsonl", JSONL.encode("utf-16"), "--encoding"),
        ("a.txt", "plain".encode("utf-16-le"), "--encoding"),
        ("a.csv", "text\nZürich".encode("cp1252"), "--encoding"),
        ("a.jsonl", JSONL + '{"text": "cut', "a.jsonl, line 6"),
        ("a.jsonl", "My title\n" + JSONL, "a.jsonl, line 1"),
        ("a.jsonl", JSONL + '{"txet": "x"}', "a.jsonl, line 6 has no 'text'"),
        ("a.jsonl", JSONL + '{"text": [1]}', "line 6 holds list"),
        ("a.jsonl", '{"title": "x", "body": "y"}', "--text-column: 'title', 'body'"),
        ("a.json", json.dumps(ROWS)[:-9], "not valid JSON"),
        ("a.csv", table() + "9,one,too many\n", "a.csv, line 8"),
        ("a.csv", table() + '9,"never closed\n', "a.csv, line 8"),
        ("a.csv", "A first sentence, with no header.\nAnother one.\nA third.\n", "Cannot find the header"),
        ("a.jsonl.gz", gzip.compress(JSONL.encode())[:-20], "cut off"),
        ("a.parquet", "not parquet", "not a readable parquet"),
        ("a.jsonl", '{"text": null}\n', "is empty"),
    ],
)
def test_files_that_cannot_be_read_say_why(name, content, cause):
    with pytest.raises(InputError, match=cause):
        read(saved(name, content))


def test_options_settle_what_is_ambiguous():
    assert read(saved("a.jsonl", JSONL.encode("utf-16")), encoding="utf-16") == TEXTS
    assert read(saved("b.jsonl", '{"title": "x", "body": "y"}'), text_column="BODY") == ["y"]
    assert read(saved("c.tsv", 'id\ttext\n1\t"No," she said\n'), format="plain-tsv") == ['"No," she said']
    assert read(saved("d.dat", JSONL), format="jsonl", max_samples=2) == TEXTS[:2]


def test_text_and_code_keep_their_layout():
    code = "def f():\n\n    return 1\n"
    assert read(saved("a.py", code)) == read(saved("b.txt", "\ufeff" + code.replace("\n", "\r\n"))) == [code]


def test_columnar_files_and_saved_datasets():
    arrow = pa.Table.from_pylist(ROWS)
    pyarrow.parquet.write_table(arrow, "a.parquet")
    pyarrow.feather.write_feather(arrow, "a.arrow")
    dataset = datasets.Dataset.from_list(ROWS)
    dataset.save_to_disk("one")
    datasets.DatasetDict(train=dataset.select([0]), test=dataset).save_to_disk("several")
    assert read("a.parquet") == read("a.arrow") == read("one") == read("several", split="test") == TEXTS
    assert read(dataset) == read(dataset.to_pandas()) == read(iter(TEXTS)) == read(TEXTS) == read(ROWS) == TEXTS


def test_a_dataset_is_streamed_by_configuration_and_split():
    saved("repository/nl/test.jsonl", JSONL)
    saved("repository/nl/train.jsonl", '{"id": 0, "text": "other"}')
    files = "[{split: train, path: nl/train.jsonl}, {split: test, path: nl/test.jsonl}]"
    saved("repository/README.md", f"---\nconfigs:\n- config_name: nl\n  data_files: {files}\n---\n")
    assert read({"path": "repository", "name": "nl", "split": "test"}) == TEXTS
    with pytest.raises(InputError, match="--dataset-config"):
        read("repository", dataset_config="de")


def test_folders_globs_and_stdin(monkeypatch):
    for name in ("folder/a.txt", "folder/inner/b.md", "folder/.git/c.txt"):
        saved(name, name)
    assert read("folder") == ["folder/a.txt", "folder/inner/b.md"]
    assert read("folder/**/*.md") == ["folder/inner/b.md"]
    for piped, expected in ((JSONL, TEXTS), ("plain\ntext\n", ["plain\ntext\n"])):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(piped.encode())))
        assert read("-") == expected


def test_a_mistyped_path_in_a_list_is_not_taken_for_text():
    with pytest.raises(InputError, match="does not exist"):
        read(["missing.jsonl"])
    assert read(["and/or", "one text", "another"]) == ["and/or", "one text", "another"]


def test_chat_rows_go_through_the_template(checkpoints):
    from transformers import AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(checkpoints("byte_level"))
    tokenizer.chat_template = (
        "{{ bos_token }}{% for m in messages %}\n  {% generation %}{{ m | tojson }}{% endgeneration %}\n{% endfor %}"
    )
    tokenizer.save_pretrained("chat")
    messages = [{"role": "user", "content": "<Zürich>"}, {"role": "assistant", "content": "ja"}]
    file = saved("chat.jsonl", json.dumps({"messages": messages}))
    assert read(file, Source.open("chat")) == [tokenizer.apply_chat_template(messages, tokenize=False)]
    with pytest.raises(InputError, match=r"line 1: .* no chat template"):
        read(file, Source.open(checkpoints("byte_level")))

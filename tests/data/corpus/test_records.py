"""JSON Lines, TSV and CSV: a record is one passage as it stands."""

import csv
import gzip
import io
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from qa_bench.corpus.records import raw_passage
from qa_bench.errors import QABenchError
from qa_bench.passage import Passage

ROWS = [
    ("007", 'Water boils at 100 °C, "roughly"; the café’s kettle says so.'),
    ("a b", "None"),
    ("3", "word " * 300 + "end"),
]


def jsonl(*records):
    return "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records)


def table(rows, separator):
    out = io.StringIO()
    csv.writer(out, delimiter=separator, lineterminator="\n").writerows(rows)
    return out.getvalue()


PYSERINI = [{"id": id_, "contents": text} for id_, text in ROWS]
FORMS = {
    "pyserini.jsonl": jsonl(*PYSERINI),
    "pyserini.json": jsonl(*PYSERINI),
    "list.json": json.dumps(PYSERINI, indent=1, ensure_ascii=False),
    "no-suffix": jsonl(*PYSERINI),
    "beir.jsonl": jsonl(*({"_id": i, "title": "", "text": t, "metadata": {}} for i, t in ROWS)),
    "cased.JSONL": jsonl(*({"Doc_ID": i, "Text": t} for i, t in ROWS)),
    "marco.tsv": "".join(f"{i}\t{t}\n" for i, t in ROWS),
    "headless.csv": table(ROWS, ","),
    "headless.tsv": table(ROWS, ";"),
    "dpr.tsv": table([("id", "text", "title"), *((i, t, "") for i, t in ROWS)], "\t"),
    "turned.csv": table([(" Text ", "ID"), *((t, i) for i, t in ROWS)], ","),
    "titled.csv": table([("My notes", ""), ("", ""), ("id", "text"), ("", ""), *ROWS], ";"),
}
SAVINGS = {
    "plain": lambda text: text.encode(),
    "bom-crlf": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "windows": lambda text: text.encode("cp1252"),
    "blank-lines": lambda text: f"\n{text}\n \n".encode(),
    "gzip": lambda text: gzip.compress(text.encode()),
}


@pytest.mark.parametrize("saving", SAVINGS)
@pytest.mark.parametrize("name", FORMS)
def test_every_form_gives_the_same_passages(write, read, name, saving):
    path = write(name + ".gz" * (saving == "gzip"), SAVINGS[saving](FORMS[name]))
    assert [passage[:2] for passage in read(path)] == ROWS


def test_a_title_is_the_source_and_is_searched_on_request(write, read, texts):
    path = write("c.jsonl", jsonl({"id": "p", "title": "Cells", "contents": "They divide."}))
    assert read(path) == [Passage("p", "They divide.", "Cells")]
    assert texts(path, titles=True) == ["Cells\nThey divide."]


def test_a_beir_title_is_searched_as_in_its_baselines(write, texts):
    path = write("c.jsonl", jsonl({"_id": "p", "title": "Cells", "text": "They divide."}))
    assert texts(path) == ["Cells\nThey divide."]
    assert texts(path, titles=False) == ["They divide."]


def test_numbers_stay_as_written_and_half_an_emoji_can_be_stored(write, read):
    path = write("c.jsonl", '{"id": 1.10, "text": 1e3}\n{"id": 1.1, "text": "a \\ud83d b 🌍"}\n')
    assert [p[:2] for p in read(path)] == [("1.10", "1e3"), ("1.1", "a \ufffd b 🌍")]


def test_a_stray_quote_in_unquoted_tsv_swallows_no_rows(write, texts):
    rows = ['"Open the quote', "A plain row", 'A 12 inch ruler is 12"']
    path = write("c.tsv", "".join(f"p{i}\t{text}\n" for i, text in enumerate(rows)))
    assert texts(path) == rows


def test_quoted_tsv_keeps_a_line_break_in_a_cell(write, read):
    path = write("c.tsv", 'id\ttext\np1\t"two\nlines"\np2\tnext\n')
    assert read(path) == [
        Passage("p1", "two\nlines", "c.tsv, line 2"),
        Passage("p2", "next", "c.tsv, line 4"),
    ]


def test_empty_records_are_counted_and_announced(write, texts, caplog):
    contents = ["kept", "", " ", None]
    path = write(
        "c.jsonl", jsonl(*({"id": f"p{i}", "contents": c} for i, c in enumerate(contents)))
    )
    assert texts(path) == ["kept"]
    assert f"3 record(s) with no text; the first is at {path}, line 2" in caplog.text


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("c.jsonl", '{"text": "a"}\n\n{"text": "b\n', "line 3: this is not JSON"),
        ("c.jsonl", '{"text": "a"}\n"b"\n', "line 2: a record is a JSON object"),
        ("c.jsonl", '{"id": "a", "words": "b"}\n', r'line 1: .* no "contents" .*id, words'),
        ("c.jsonl", '{"contents": ["a"]}\n', 'line 1: "contents" must be text'),
        ("c.jsonl", '{"text": "a"}\n' + "[" * 100_000, "line 2: the JSON is nested too deeply"),
        ("c.json", '\n[\n{"text": "a"},\n{text}]', "line 4: this is not JSON"),
        ("c.tsv", "id\ttext\np1\ta\np2\ta\tb\n", "line 3: the row has 3 columns, not 2"),
        ("c.tsv", "p1\ta\nno tab here\n", "line 2: the row has 1 columns, not 2"),
        ("c.tsv", "p1\tCells\tThey divide.\n", "line 1: no header says"),
        ("c.tsv", "Cells divide in two.\tp1\n", "line 1: no header says"),
        ("c.tsv", "id\ttitle\np1\tCells\n", "line 1: no header says"),
        ("c.csv", 'id,text\np1,"open\np2,b\n', "line 2: a quotation mark is not closed"),
        ("c.csv", "text\nIce is cold, and hard.\n", "line 2: the row has 2 columns, not 1"),
    ],
    ids=lambda value: value[:20],
)
def test_a_malformed_record_is_refused_with_its_file_and_line(write, read, name, content, message):
    with pytest.raises(QABenchError, match=f"{name}, {message}"):
        read(write(name, content))


CELL = st.text(st.characters(exclude_categories=["Cs", "Cc"]) | st.sampled_from('",;\n'))


@given(st.lists(CELL.map(lambda text: f"x{text}x"), min_size=1), st.sampled_from(",;\t"))
def test_any_text_survives_a_table(write, texts, cells, separator):
    cells = [cell.replace("\ufeff", "") for cell in cells]
    rows = [("id", "text"), *((f"p{i}", cell) for i, cell in enumerate(cells))]
    assert texts(write("c.csv", table(rows, separator))) == cells


@given(
    st.sampled_from(sorted(FORMS)), st.integers(0, 150), st.integers(0, 9), st.binary(max_size=4)
)
def test_a_damaged_file_gives_passages_or_a_message(write, read, name, at, cut, noise):
    clean = FORMS[name].encode()
    try:
        passages = read(write(name, clean[:at] + noise + clean[at + cut :]))
    except QABenchError as error:
        assert name in str(error)
    else:
        assert all(passage.text.strip() for passage in passages)


def test_the_real_corpora_have_their_published_counts(real_data, read):
    assert len(read(real_data / "textbooks")) == 57_468
    facts = read(real_data / "openbookqa" / "openbook.txt")
    assert len(facts) == 1_326
    assert not any(fact.text.startswith('"') for fact in facts)


@pytest.mark.parametrize(
    ("raw", "text", "source"),
    [
        ('{\n  "id" : "7",\n  "contents" : "Ice floats."\n}', "Ice floats.", ""),
        ('{"pid": "7", "passage": "Ice floats.", "spans": "(0,9)"}', "Ice floats.", ""),
        ('{"docid": "7", "title": "Ice", "segment": "It floats."}', "It floats.", "Ice"),
        ('{"_id": "7", "title": "Ice", "text": "It floats."}', "Ice\nIt floats.", "Ice"),
        *((raw, raw, "") for raw in ["Ice floats.", "{ice}", "12", '{"a": 1}', '{"text": []}', ""]),
    ],
)
def test_what_a_prebuilt_index_stores_raw_is_read_as_a_record(raw, text, source):
    assert raw_passage("p", raw) == Passage("p", text, source)


@pytest.mark.parametrize("name", ["c.txt", "c.tsv", "c.csv"])
@pytest.mark.parametrize("separator", [",", ";", "; ", "|", "\t"])
def test_an_id_with_no_header_is_no_part_of_the_passage(write, read, name, separator):
    path = write(name, f'p1{separator}"Ice floats; it is, so."\np2{separator}Tin melts.\n')
    assert [p[:2] for p in read(path)] == [("p1", "Ice floats; it is, so."), ("p2", "Tin melts.")]


@pytest.mark.parametrize("name", ["c.txt", "c.tsv"])
@pytest.mark.parametrize(
    "facts", [["However, ice floats", "Also, tin melts"], ["1,000 m is a km", "2,000 m is two"]]
)
def test_a_first_word_and_a_comma_are_no_id(write, texts, name, facts):
    assert texts(write(name, "\n".join(facts))) == facts


def test_a_table_with_no_header_may_open_with_a_cell_of_two_lines(write, read):
    rows = [("p1", "Two\nlines here"), ("p2", "One line"), ("p3", "And another")]
    assert [passage[:2] for passage in read(write("c.csv", table(rows, ",")))] == rows

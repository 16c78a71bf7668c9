"""Plain text, Markdown, HTML and PDF."""

import gzip
import io
import textwrap

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pypdf import PdfWriter
from pypdf.generic import DecodedStreamObject, DictionaryObject, NameObject

from qa_bench.errors import QABenchError
from qa_bench.passage import Passage

FACTS = ["a bee is a pollinating animal", "a magnet attracts iron nails", "ice is solid water"]
PARAGRAPHS = [
    "Plants make their own food from sunlight, water and carbon dioxide. The green pigment in "
    "their leaves takes in the light, and oxygen leaves through small pores.",
    "Animals cannot do this, and so they must eat plants or other animals. Their cells then "
    "release the energy that the food holds by respiration, which uses oxygen.",
]


@pytest.mark.parametrize("form", ["{}\n", '"{}"\r\n', "{}\n\n", "  {}\t\n"])
def test_facts_are_one_passage_a_line(write, texts, form):
    assert texts(write("facts.txt", "".join(map(form.format, FACTS)))) == FACTS


def test_quotation_marks_inside_a_fact_stay(write, texts):
    assert texts(write("f.txt", '"Hot" means "not cold"\n')) == ['"Hot" means "not cold"']


def test_lines_of_several_sentences_are_still_passages(write, texts):
    assert texts(write("passages.txt", "\n".join(PARAGRAPHS))) == PARAGRAPHS


@pytest.mark.parametrize("width", [40, 72, 1000])
def test_prose_reads_the_same_however_it_is_wrapped(write, read, width):
    wrapped = [textwrap.fill(paragraph, width) for paragraph in PARAGRAPHS]
    second = wrapped[0].count("\n") + 3
    found = read(write("book.txt", text := "\n\n".join(wrapped)), words=40)
    assert [passage.text for passage in found] == PARAGRAPHS
    assert [text[slice(*passage.span)] for passage in found] == wrapped
    assert found[1].source == f"book.txt, line {second}"


def test_a_book_on_one_line_is_split(write, texts, caplog):
    passages = texts(write("book.txt", " ".join(PARAGRAPHS * 20)))
    assert " ".join(passages) == " ".join(PARAGRAPHS * 20)
    assert max(len(passage.split()) for passage in passages) <= 100
    assert "--set text=lines" in caplog.text


def test_the_setting_overrules_the_guess(write, texts):
    wrapped = textwrap.wrap(PARAGRAPHS[0], 40)
    assert texts(write("a.txt", "\n".join(wrapped)), text="lines") == wrapped
    assert texts(write("b.txt", "\n".join(FACTS)), text="prose") == ["\n".join(FACTS)]


def test_wrapped_chinese_in_gb18030(write, texts):
    text = "植物利用阳光、水和二氧化碳制造养料，并且放出氧气。" * 4
    path = write("书.txt", textwrap.fill(text, 20), "gb18030")
    assert texts(path) == [text]


HTML = """<!DOCTYPE html><html><head><title>Biology</title><style>p {color: red}</style>
<script>var hidden = "<p>no</p>";</script></head><body><nav><ul><li>Home</ul></nav>
<p>An opening.<h1>Life</h1><h2>Cells</h2><!-- a remark -->
<p>Cells hold H<sub>2</sub>O &amp; <b>salt</b>,<br>and 1 &lt; 2.<p hidden>unseen</p>
<h2>Organs</h2><ul><li>heart<li>lung</ul><table><tr><th>Organ<th>Job<tr><td>eye<td>sight</table>
"""
MARKDOWN = """---
author: someone
---
An opening.

# Life
## Cells
Cells hold H<sub>2</sub>O & **salt**,
and [1 < 2](http://example.org/page).

Organs
------
- heart
- lung

| Organ | Job |
|---|---|
| eye | sight |
"""
SECTIONS = [
    "An opening.",
    "Life\nCells\nCells hold H2O & salt, and 1 < 2.",
    "Organs\nheart\nlung\nOrgan Job\neye sight",
]


@pytest.mark.parametrize(("name", "content"), [("b.html", HTML), ("b.md", MARKDOWN)])
def test_markup_gives_its_visible_text_by_section(write, read, name, content):
    passages = read(write(name, content))
    assert [passage.text for passage in passages] == SECTIONS
    assert [passage.source for passage in passages[1:]] == [f"{name}: Cells", f"{name}: Organs"]


def test_a_heading_can_open_each_passage_of_its_section(write, texts):
    path = write("b.md", "# Ice\nIt is cold. It is hard.")
    assert texts(path, words=5, titles=True) == ["Ice\nIt is cold.", "Ice\nIt is hard."]


def test_html_never_loads_an_external_entity(write, texts):
    secret = write("secret.dat", "classified")
    doctype = f'<?xml version="1.0"?><!DOCTYPE html [<!ENTITY e SYSTEM "{secret.as_uri()}">]>'
    (text,) = texts(write("a.xhtml", f"{doctype}<html><body><p>Open &e; text</p></body></html>"))
    assert "Open &e; text" in text


def test_deep_markup_is_read_in_full_or_refused(write, texts):
    assert texts(write("a.html", "<div>" * 1000 + "deep" + "</div>" * 1000 + "after")) == [
        "deep\nafter"
    ]
    assert texts(write("a.md", ">" * 30 + " deep")) == ["deep"]
    for name, content in [("b.html", "<div>" * 50_000 + "deep"), ("b.md", ">" * 50_000 + " deep")]:
        with pytest.raises(QABenchError, match="nested past the limit"):
            texts(write(name, content))


def pdf(*pages, password=None):
    writer = PdfWriter()
    font = {"/Type": "/Font", "/Subtype": "/Type1", "/BaseFont": "/Helvetica"}
    font["/Encoding"] = "/WinAnsiEncoding"
    font = DictionaryObject({NameObject(key): NameObject(value) for key, value in font.items()})
    for lines in pages:
        page = writer.add_blank_page(600, 800)
        fonts = DictionaryObject({NameObject("/F"): font})
        page[NameObject("/Resources")] = DictionaryObject({NameObject("/Font"): fonts})
        stream = DecodedStreamObject()
        shown = " ".join(f"({line}) Tj T*" for line in lines)
        stream.set_data(f"BT /F 12 Tf 14 TL 50 750 Td {shown} ET".encode("cp1252"))
        page.replace_contents(stream)
        page.compress_content_streams()
    if password:
        writer.encrypt(password)
    out = io.BytesIO()
    writer.write(out)
    return out.getvalue()


BOOK = pdf(["Leaves carry out photo-", "synthesis in", "the light."], [], ["Roots take up water."])


@pytest.mark.parametrize(
    ("name", "content"), [("b.pdf", BOOK), ("b.pdf.gz", gzip.compress(BOOK))], ids=["pdf", "gz"]
)
def test_a_pdf_passage_names_its_page(write, read, caplog, name, content):
    assert read(write(name, content)) == [
        Passage(f"{name}#0-45", "Leaves carry out photosynthesis in the light.", f"{name}, page 1"),
        Passage(f"{name}#46-66", "Roots take up water.", f"{name}, page 3"),
    ]
    assert "1 of 3 pages hold no text" in caplog.text


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (lambda: pdf([]), "run OCR"),
        (lambda: pdf(["Locked."], password="key"), "needs a password"),
        (lambda: BOOK[:200], "cannot be read as a PDF"),
        (lambda: pdf(["a" * 11_000_000]), "page 1 is over the limit"),
    ],
)
def test_a_pdf_without_text_is_refused_or_in_a_folder_skipped(
    write, texts, caplog, content, reason
):
    path = write("books/b.pdf", content())
    with pytest.raises(QABenchError, match=reason):
        texts(path)
    write("books/facts.txt", FACTS[0])
    assert texts(path.parent) == FACTS[:1]
    assert f"Skipped {path}" in caplog.text
    assert reason in caplog.text


SOUND = {"b.pdf": BOOK, "b.html": HTML.encode(), "b.md": MARKDOWN.encode()}


@given(st.sampled_from(sorted(SOUND)), st.floats(0, 1), st.integers(0, 30), st.binary(max_size=6))
def test_a_damaged_document_gives_passages_or_a_message(write, read, name, share, cut, noise):
    at = int(share * len(SOUND[name]))
    try:
        passages = read(write(name, SOUND[name][:at] + noise + SOUND[name][at + cut :]))
    except QABenchError as error:
        assert name in str(error)
    else:
        assert all(passage.text.strip() for passage in passages)


def test_a_pdf_keeps_a_compound_s_hyphen_and_composes_tex_s_accents(write, texts):
    first = ["A membrane-", "bound sac turns in-", "to a caf´e."]
    second = ["A membrane is bound to go in, into it."]
    found = texts(write("b.pdf", pdf(first, second)))
    assert found[0] == "A membrane-bound sac turns into a café."


def test_html_s_superscripts_and_soft_hyphens_do_not_make_other_words(write, texts):
    page = "<p>10<sup>3</sup> of H<sub>2</sub>O for photo&shy;synthesis<sup><a>1</a></sup> 2</p>"
    assert texts(write("b.html", page)) == ["10³ of H2O for photosynthesis¹ 2"]

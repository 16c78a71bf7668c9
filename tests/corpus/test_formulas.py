"""A formula keeps its value, and hidden text stays out, whatever the document's format."""

import zipfile
from pathlib import Path

import pytest

import qa_bench as qb

ROOT = "<rad><deg><t>3</t></deg><e><t>8</t></e></rad>"
SUM = '<nary><naryPr><chr w:val="∑"/></naryPr><sup><t>5</t></sup><e><t>i</t></e></nary>'
HALF = "<math><mfrac><mn>1</mn><mrow><mn>2</mn><mi>a</mi></mrow></mfrac></math>"


@pytest.mark.parametrize(
    ("name", "typed", "read"),
    [
        ("a.html", HALF, "1/(2a)"),
        ("a.html", "<del>20</del><ins>15</ins>", "20 15"),
        ("a.html", "log<sub>2</sub>8", "log_2 8"),
        ("a.rst", "10\\ :sup:`5` |p|\n\n.. |p| replace:: Pa", "10⁵ Pa"),
        ("a.md", "so.\n\n[^1]: Aristotle", "Aristotle"),
        ("a.docx", ROOT, "8^(1/3)"),
        ("a.docx", SUM, "∑^5 i"),
        ("a.docx", '<r><t>6 </t><sym w:font="Symbol" w:char="F06D"/><t>m</t></r>', "6 μm"),
        ("a.docx", "<r><t>3</t></r><r><rPr><vanish/></rPr><t> (wrong)</t></r>", "3"),
    ],
)
def test_what_is_indexed(workspace, name, typed, read):
    if name.endswith("docx"):
        with zipfile.ZipFile(name, "w") as file:
            body = f'<document xmlns:w="w"><p><r><t>The value is </t></r>{typed}</p></document>'
            file.writestr("word/document.xml", body)
    else:
        Path(name).write_text(f"The value is {typed}", encoding="utf-8")
    words = [word for passage in qb.index(name).passages() for word in passage.text.split()]
    assert " ".join(words).endswith(f" {read}")


def test_a_word_files_notes_follow_its_text(workspace):
    with zipfile.ZipFile("a.docx", "w") as file:
        for part in ("endnotes", "footnotes", "document"):
            file.writestr(f"word/{part}.xml", f"<{part}><p><r><t>In {part}.</t></r></p></{part}>")
    words = [word for passage in qb.index("a.docx").passages() for word in passage.text.split()]
    assert " ".join(words) == "In document. In footnotes. In endnotes."

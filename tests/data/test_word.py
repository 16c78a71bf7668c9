"""Question banks in Word files."""

import zipfile

import pytest

from qa_bench.errors import QABenchError
from qa_bench.exams.datasets import load_exam
from qa_bench.exams.formats import holds_exam
from qa_bench.files.word import word_lines

SPACES = (
    'xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main" '
    'xmlns:m="http://schemas.openxmlformats.org/officeDocument/2006/math"'
)
QUESTIONS = [("Which is a gas?", "iron", "helium", "b"), ("Which rusts?", "iron", "gold", "a")]


def val(tag, value):
    return f'<w:{tag} w:val="{value}"/>'


def level(depth, format_, mark, more=""):
    shape = val("start", 1) + val("numFmt", format_) + val("lvlText", mark)
    return f'<w:lvl w:ilvl="{depth}">{shape}{more}</w:lvl>'


def listed(list_id, depth=0):
    return f"<w:numPr>{val('ilvl', depth)}{val('numId', list_id)}</w:numPr>"


def run(text, properties=""):
    return f"<w:r><w:rPr>{properties}</w:rPr><w:t>{text}</w:t></w:r>"


def p(text, properties=""):
    return f"<w:p><w:pPr>{properties}</w:pPr>{text if '<' in text else run(text)}</w:p>"


def row(*cells):
    return "<w:tbl><w:tr>" + "".join(f"<w:tc>{p(c)}</w:tc>" for c in cells) + "</w:tr></w:tbl>"


RESTART = f'<w:lvlOverride w:ilvl="0">{val("startOverride", 1)}</w:lvlOverride>'
NUMBERING = (
    f'<w:abstractNum w:abstractNumId="0">{level(0, "decimal", "%1.")}'
    f"{level(1, 'lowerLetter', '%2)', val('pStyle', 'Choice'))}</w:abstractNum>"
    f'<w:abstractNum w:abstractNumId="1">{level(0, "lowerLetter", "%1)")}</w:abstractNum>'
) + "".join(
    f'<w:num w:numId="{n}">{val("abstractNumId", int(n > 1))}{RESTART * (n < 4 and n > 1)}</w:num>'
    for n in range(1, 6)
)
STYLES = (
    f'<w:style w:styleId="Stem"><w:pPr><w:numPr>{val("numId", 1)}</w:numPr></w:pPr></w:style>'
    f'<w:style w:styleId="Choice">{val("basedOn", "Stem")}</w:style>'
)


@pytest.fixture
def docx(tmp_path):
    def save(body, prologue=""):
        parts = {"document": f"<w:body>{body}</w:body>", "numbering": NUMBERING, "styles": STYLES}
        with zipfile.ZipFile(tmp_path / "bank.docx", "w", zipfile.ZIP_DEFLATED) as archive:
            for name, xml in parts.items():
                archive.writestr(
                    f"word/{name}.xml", f"{prologue}<w:{name} {SPACES}>{xml}</w:{name}>"
                )
        return tmp_path / "bank.docx"

    return save


FORMS = {
    "typed": lambda n, stem, a, b: p(stem) + p(run(f"a) {a}") + "<w:br/>" + run(f"b) {b}")),
    "levels": lambda n, stem, a, b: p(stem, listed(1)) + p(a, listed(1, 1)) + p(b, listed(1, 1)),
    "restarted": lambda n, stem, a, b: p(stem) + p(a, listed(n + 2)) + p(b, listed(n + 2)),
    "new lists": lambda n, stem, a, b: p(stem) + p(a, listed(n + 4)) + p(b, listed(n + 4)),
    "styles": lambda n, stem, a, b: (
        p(stem, val("pStyle", "Stem")) + "".join(p(x, val("pStyle", "Choice")) for x in (a, b))
    ),
    "table": lambda n, stem, a, b: p(stem, listed(1)) + row("a.", a, "b.", b),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_exam(form, docx):
    body = p("Year 8", val("pStyle", "Title")) + "".join(
        FORMS[form](n, *texts) + p(f"Answer: {key}") for n, (*texts, key) in enumerate(QUESTIONS)
    )
    exam = load_exam(docx(body))
    read = [
        (q.stem, *(o.text for o in q.options), exam.right(q)[0].label.lower())
        for q in exam.questions
    ]
    assert read == QUESTIONS
    assert holds_exam(docx(body))


def test_a_table_with_a_header_is_read_as_one(docx):
    exam = load_exam(docx(row("Question", "A", "B", "Answer") + row(*QUESTIONS[0])))
    assert [o.text for o in exam.right(exam.questions[0])] == ["helium"]


def test_a_line_is_what_the_page_shows(docx):
    half = "<m:f><m:num><m:t>1</m:t></m:num><m:den><m:t>x+2</m:t></m:den></m:f>"
    text = run("10") + run("3", val("vertAlign", "superscript")) + f"<w:del>{run('x')}</w:del>"
    text += f"<w:ins>{run(' or ')}</w:ins>{half}<w:r><w:drawing/></w:r>"
    assert word_lines(docx(p(text, listed(1)))) == ["1. 10³ or (1/(x+2))[picture]\n"]


def math(tag, *parts):
    inner = "".join(part if "<" in part else f"<m:e><m:t>{part}</m:t></m:e>" for part in parts)
    return f"<m:{tag}>{inner}</m:{tag}>"


@pytest.mark.parametrize(
    ("equation", "shown"),
    [
        (math("d", '<m:dPr><m:sepChr m:val=","/></m:dPr>', "1", "2"), "(1,2)"),
        (math("d", "3", "12"), "(3|12)"),
        (math("m", math("mr", "1", "2"), math("mr", "3", "4")), "1 2; 3 4"),
        (math("eqArr", "x=1", "2y=4"), "x=1; 2y=4"),
        (math("func", math("fName", math("sSub", "log", math("sub", "2"))), "8"), "log_2 8"),
    ],
)
def test_the_numbers_of_an_equation_stay_apart(equation, shown, docx):
    assert word_lines(docx(p(equation))) == [f"{shown}\n"]


@pytest.mark.parametrize(
    ("body", "prologue", "message"),
    [
        (p("A letter home."), "", "is a Word file with no exam in it"),
        ("<w:p>", "", "a Word file that cannot be read"),
        ("<w:sdt>" * 300 + "</w:sdt>" * 300, "", "nests over 256 deep"),
        (p("&a;"), '<!DOCTYPE d [<!ENTITY a "b">]>', "entities"),
    ],
    ids=range(4),
)
def test_a_flaw_is_named(body, prologue, message, docx):
    with pytest.raises(QABenchError, match=message):
        load_exam(docx(body, prologue))


def test_size_has_a_limit(docx, monkeypatch):
    monkeypatch.setattr("qa_bench.files.word.MAX_WORD_XML", 10**6)
    with pytest.raises(QABenchError, match="over 1 MB of XML"):
        load_exam(docx("<w:p/>" * 200_000))

"""Workbooks, Parquet and Hugging Face folders, each written by its own library."""

import zipfile
from datetime import date, time

import pyarrow as pa
import pytest
from openpyxl import Workbook
from openpyxl.cell.rich_text import CellRichText, TextBlock
from openpyxl.cell.text import InlineFont
from pyarrow.parquet import write_table

from qa_bench.errors import QABenchError
from qa_bench.exams.catalogue import PublicExam, load_public
from qa_bench.exams.datasets import load_exam, load_training
from qa_bench.exams.formats import holds_exam

HEADER = ["Question", "A", "B", "Answer"]


@pytest.fixture
def workbook(tmp_path):
    def save(sheets, style=None, merged=()):
        book = Workbook()
        for name, rows in sheets.items():
            sheet = book.create_sheet(name)
            for row in rows:
                sheet.append(row)
            if style:
                sheet["B2"].number_format = style
            for cells in merged:
                sheet.merge_cells(cells)
        book.save(tmp_path / "quiz.xlsx")
        return tmp_path / "quiz.xlsx"

    return save


def test_a_teacher_s_workbook(workbook):
    water = CellRichText("H", TextBlock(InlineFont(vertAlign="subscript"), "2"), "O")
    rows = [
        ["Week 3"],
        [],
        [None, *HEADER[:3], "C", "Answer"],
        [None, "Which?", water, "NA", None, "b"],
    ]
    path = workbook({"Notes": [["Mark by Friday"]], "Quiz": rows})
    exam = load_exam(path)
    assert [option.text for option in exam.questions[0].options] == ["H2O", "NA"]
    assert exam.key == {"1": {"B"}}
    assert holds_exam(path)


@pytest.mark.parametrize(
    ("value", "style", "shown"),
    [
        (4, None, "4"),
        (0.1 + 0.2, None, "0.3"),
        ("007", None, "007"),
        (7, "000", "007"),
        (0.25, "0%", "25%"),
        (1234.5, "#,##0.00", "1,234.50"),
        (1.5, "# ?/?", "1 1/2"),
        (1000, "0.00E+00", "1.00E+03"),
        (3, '0" kg"', "3 kg"),
        (9.8, r'0.0\ "m/s"', "9.8 m/s"),
        (37, 'General"°C"', "37°C"),
        (0.25, r"0\ %", "25 %"),
        (25, '0"%"', "25%"),
        (2.5, "0", "3"),
        (1.005, "0.00", "1.01"),
        (1.5, "0.0##", "1.5"),
        (-7, "000", "-007"),
        (-5, "0_);[Red](0)", "(5)"),
        (12, r"#,##0.00\ [$€-407]", "12.00 €"),
        (0.00025, "0.0E+00", "2.5E-04"),
        (CellRichText("10", TextBlock(InlineFont(vertAlign="superscript"), "-3")), None, "10⁻³"),
        (True, None, "TRUE"),
        (date(1969, 7, 20), None, "1969-07-20"),
    ],
)
def test_a_cell_reads_as_the_sheet_shows_it(value, style, shown, workbook):
    path = workbook({"Quiz": [HEADER, ["Which?", value, "other", "A"]]}, style)
    assert load_exam(path).questions[0].options[0].text == shown


@pytest.mark.parametrize(
    ("value", "style"),
    [(date(2024, 1, 2), "d-mmm"), (date(1950, 1, 1), "mmm-yy"), (time(3, 1), "h:mm")],
)
def test_a_fraction_or_ratio_that_excel_made_a_date_is_pointed_out(value, style, workbook, caplog):
    load_exam(workbook({"Quiz": [HEADER, ["Which?", value, "1/3", "A"]]}, style))
    assert "Excel holds B2 as a date or time" in caplog.text


def test_a_cell_merged_down_several_questions_belongs_to_each(workbook):
    rows = [
        ["Topic", *HEADER],
        ["Heat", "Why?", "x", "neither", "A"],
        [None, "How?", "y", None, "B"],
    ]
    exam = load_exam(workbook({"Quiz": rows}, merged=["A2:A4", "D2:D3"]))
    assert exam.metadata == {"1": {"topic": "Heat"}, "2": {"topic": "Heat"}}
    assert exam.right(exam.questions[1])[0].text == "neither"


def test_a_last_column_needs_no_header(workbook):
    exam = load_exam(workbook({"Quiz": [HEADER, ["Why?", "x", "y", "A", "easy"]]}))
    assert exam.metadata == {"1": {"column 5": "easy"}}


def test_one_sheet_may_show_where_another_s_digits_start(workbook):
    sheets = {name: [HEADER, ["Why?", "x", "y", digit]] for name, digit in (("a", 1), ("b", 0))}
    assert load_exam(workbook(sheets)).key == {"a/1": {"B"}, "b/1": {"A"}}


def test_a_formula_with_no_result_is_not_a_blank(workbook):
    with pytest.raises(QABenchError, match='sheet "Quiz", row 2: the formula in B2'):
        load_exam(workbook({"Quiz": [HEADER, ["Sum?", "=1+1", "3", "A"]]}))


def test_sheets_are_subjects_but_never_splits(workbook):
    rows = [HEADER, ["Why?", "x", "y", "A"]]
    assert list(load_exam(workbook({"Optics": rows, "Heat": rows})).key) == ["Optics/1", "Heat/1"]
    with pytest.raises(QABenchError, match="a sheet for each split"):
        load_exam(workbook({"Train": rows, "Test": rows}))


def test_shared_strings_and_formula_results_as_excel_saves_them(workbook, tmp_path):
    """openpyxl writes neither, so the parts are spelt out here."""
    main = 'xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main"'
    kind = "application/vnd.openxmlformats-officedocument.spreadsheetml.sharedStrings+xml"
    with zipfile.ZipFile(workbook({})) as archive:
        parts = {name: archive.read(name).decode() for name in archive.namelist()}
    strings = [f"<t>{text}</t>" for text in HEADER]
    hint = '<rPh sb="0" eb="1"><t>hint</t></rPh>'
    strings.append(f"<r><t>Two_x000D_\n</t></r><r><t>lines?</t></r>{hint}")
    header = "".join(f'<c t="s"><v>{n}</v></c>' for n in range(4))
    row = '<c t="s"><v>4</v></c><c><f>1+1</f><v>2</v></c><c><v>3</v></c>'
    row += '<c t="str"><f>UPPER("a")</f><v>A</v></c>'
    parts["xl/sharedStrings.xml"] = f"<sst {main}><si>{'</si><si>'.join(strings)}</si></sst>"
    parts["xl/worksheets/sheet1.xml"] = (
        f"<worksheet {main}><sheetData><row>{header}</row><row>{row}</row></sheetData></worksheet>"
    )
    parts["[Content_Types].xml"] = parts["[Content_Types].xml"].replace(
        "</Types>", f'<Override PartName="/xl/sharedStrings.xml" ContentType="{kind}"/></Types>'
    )
    with zipfile.ZipFile(tmp_path / "excel.xlsx", "w") as archive:
        for name, text in parts.items():
            archive.writestr(name, text)
    exam = load_exam(tmp_path / "excel.xlsx")
    (question,) = exam.questions
    assert (question.stem, exam.right(question)[0].text) == ("Two\nlines?", "2")


def test_a_workbook_that_unpacks_too_far_is_refused(workbook):
    path = workbook({"Quiz": [HEADER]})
    with zipfile.ZipFile(path, "a", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("xl/padding.xml", b" " * 101_000_000)
    with pytest.raises(QABenchError, match="unpacks to over 100 MB"):
        load_exam(path)


def qasc(answer):
    from datasets import Dataset

    choices = {"text": list("stuvwxyz"), "label": list("ABCDEFGH")}
    row = {"id": "q", "question": "Why?", "choices": choices, "answerKey": answer}
    return Dataset.from_list([{**row, "fact1": "So.", "formatted_question": "Why? (A) s"}])


def test_a_saved_dataset_and_its_parquet(tmp_path):
    from datasets import DatasetDict

    splits = DatasetDict(train=qasc("A"), validation=qasc("H"), test=qasc(""))
    splits.save_to_disk(tmp_path / "saved" / "qasc")
    for split, dataset in splits.items():
        dataset.to_parquet(tmp_path / "qasc" / "data" / f"{split}-00000-of-00001.parquet")
    exam = load_exam(tmp_path / "saved" / "qasc")
    assert (exam.title, exam.key) == ("qasc dev", {"q": {"H"}})
    assert exam.metadata == {"q": {"fact1": "So."}}
    assert exam == load_exam(tmp_path / "qasc") == load_exam(tmp_path / "saved/qasc/validation")
    assert load_training(tmp_path / "qasc").key == {"q": {"A"}}
    assert load_exam(tmp_path / "qasc", "test").key is None


def test_a_name_goes_through_load_dataset_with_its_class_labels(tmp_path, monkeypatch):
    import datasets

    rows = [{"question": "Why?", "choices": ["1", "2", "3", "4"], "answer": 2}]
    labels = datasets.ClassLabel(names=list("ABCD"))
    dataset = datasets.Dataset.from_list(rows).cast_column("answer", labels)
    dataset.to_parquet(tmp_path / "repository" / "test.parquet")
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "cache")
    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)
    public = PublicExam(str(tmp_path / "repository"), None, "", "")
    assert load_public("mine", public, "test", public.reading).key == {"1": {"C"}}
    assert load_exam(tmp_path / "repository").key == {"1": {"C"}}


def test_parquet_s_floats_and_bytes_read_as_they_were_typed(tmp_path):
    columns = {
        "id": [12.0],
        "question": ["Café?".encode()],
        "A": pa.array([0.1], pa.float32()),
        "B": [4.0],
        "C": [float("nan")],
        "answer": ["B"],
        "picture": [b"\xff\xd8"],
    }
    write_table(pa.table(columns), tmp_path / "quiz.parquet")
    exam = load_exam(tmp_path / "quiz.parquet")
    (question,) = exam.questions
    assert (question.id, question.stem, exam.metadata) == ("12", "Café?", {})
    assert [option.text for option in question.options] == ["0.1", "4"]

# ruff: noqa  # moved
from qa_bench.exams.formats.xlsx import read_sheets

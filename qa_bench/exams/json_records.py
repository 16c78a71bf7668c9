# ruff: noqa  # moved
from qa_bench.exams.formats.json_records import read_records
from qa_bench.exams.writing import canonical_lines

# ruff: noqa  # moved
from qa_bench.exams.formats.arrow import table_records

# ruff: noqa  # moved
from qa_bench.exams.choices import split_stem

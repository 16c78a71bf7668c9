# ruff: noqa  # moved
from qa_bench.exams.catalogue import load_hub

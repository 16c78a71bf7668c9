# ruff: noqa  # moved
from qa_bench.exams.trec import with_evidence

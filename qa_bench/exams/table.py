# ruff: noqa  # moved
from qa_bench.files.delimited import HEAD
from qa_bench.files.delimited import Row

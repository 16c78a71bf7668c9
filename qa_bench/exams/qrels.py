"""Moved to trec."""

from qa_bench.exams.trec import with_evidence as with_evidence

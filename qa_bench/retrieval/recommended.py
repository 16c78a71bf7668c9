"""The `recommended` retriever."""

from qa_bench.retrieval.hybrid import Hybrid


class Recommended(Hybrid):
    """x"""

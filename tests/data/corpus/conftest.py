import logging

import pytest

from qa_bench.corpus.reading import read_corpus
from qa_bench.corpus.source import CorpusSettings
from qa_bench.files.options import ReadOptions


@pytest.fixture
def write(tmp_path):
    """Write a file in a scratch folder, and give its path."""

    def write(name, content, encoding="utf-8"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode(encoding))
        return path

    return write


@pytest.fixture
def read(caplog):
    caplog.set_level(logging.INFO, "qa_bench")

    def read(*paths, encoding=None, **settings):
        return list(read_corpus(paths, CorpusSettings(**settings), ReadOptions(encoding=encoding)))

    return read


@pytest.fixture
def texts(read):
    return lambda *paths, **settings: [passage.text for passage in read(*paths, **settings)]

"""Corpora by name: our own, any on the Hugging Face Hub, and any of ir_datasets."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from qa_bench.corpus.jsonl import json_records
from qa_bench.corpus.plain import read_text
from qa_bench.corpus.record import CorpusFile, Record, titled
from qa_bench.corpus.settings import CorpusSettings
from qa_bench.corpus.textbooks import CREDITS, TEXTBOOKS
from qa_bench.errors import QABenchError
from qa_bench.exams.catalogue import CATALOGUE, HUB, OPENBOOKQA, hub_name
from qa_bench.exams.hub import load_hub
from qa_bench.files.archives import unpacked
from qa_bench.files.downloads import fetch_file
from qa_bench.files.options import ReadOptions
from qa_bench.files.text import storable
from qa_bench.progress import log, progress

OUR_CORPORA = ("textbooks", "openbookqa")
_IR_DATASETS = "irds:"


def names_corpus(name: str) -> bool:
    return name in OUR_CORPORA or name.startswith((HUB, _IR_DATASETS)) or _in_ir_datasets(name)


def named_corpus(name: str) -> list[CorpusFile]:
    """Fetch it, unless it is in the user's cache, and say whom to credit."""
    if name == "textbooks":
        with progress("Fetching the textbooks", len(TEXTBOOKS), "repositories") as advance:
            files = []
            for books in TEXTBOOKS:
                files.append(CorpusFile(books.fetch(), books.name, books.read, named=True))
                advance(1)
        log.info("%s.", ".\n".join(CREDITS))
        return files
    if name == "openbookqa":
        book = unpacked(fetch_file(OPENBOOKQA) / "Data/Main/openbook.txt")
        log.info("%s. Licence: %s.", CATALOGUE[name].citation, CATALOGUE[name].licence)
        return [CorpusFile(book, book.name, read_text, named=True)]
    reader = _read_hub if name.startswith(HUB) else _read_ir_datasets
    return [CorpusFile(Path(name), name, reader, named=True)]


def _read_hub(path: Path, settings: CorpusSettings, options: ReadOptions) -> Iterator[Record]:
    """Every split but BEIR's queries."""
    from qa_bench.exams.arrow import table_records

    splits = load_hub(path.as_posix(), *hub_name(path.as_posix()))
    parts = (split.with_format("arrow") for word, split in splits.items() if word != "queries")
    rows = table_records(table for part in parts for table in part.iter(1000))
    return json_records(((place, _spelt(row)) for place, row in rows), path, settings)


def _spelt(row: dict[str, Any]) -> dict[str, Any]:
    return {name: str(value) if type(value) is int else value for name, value in row.items()}


def _in_ir_datasets(name: str) -> bool:
    import ir_datasets

    try:
        ir_datasets.load(name)
    except KeyError:
        return False
    return True


def _read_ir_datasets(path: Path, settings: CorpusSettings, _: ReadOptions) -> Iterator[Record]:
    """A document's text is the one that ir_datasets gives retrievers, with any title in it."""
    import ir_datasets

    name = path.as_posix().removeprefix(_IR_DATASETS)
    if not _in_ir_datasets(name) or not (dataset := ir_datasets.load(name)).has_docs():
        raise QABenchError(f'ir_datasets has no documents under "{name}". See ir-datasets.com.')
    try:
        for number, document in enumerate(dataset.docs_iter(), 1):
            title = str(getattr(document, "title", None) or "")
            text = getattr(document, "default_text", lambda own=document: own.text)()
            text = text if settings.titles is not True or title in text else titled(title, text)
            yield Record(storable(text), f"document {number}", document.doc_id, storable(title))
    # Its failures share no base class.
    except Exception as error:
        raise QABenchError(
            f"ir_datasets could not give {name}: {str(error)[:200]}. It says above what to fetch "
            f"by hand, into {ir_datasets.util.home_path()}."
        ) from error

"""Corpora by name: our own, any on the Hugging Face Hub, and any of ir_datasets."""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from qa_bench.corpus.documents import read_cnxml
from qa_bench.corpus.prose import markdown_blocks, read_text
from qa_bench.corpus.records import mapped_records
from qa_bench.corpus.source import Block, Reader, Record, Source
from qa_bench.corpus.splitting import document
from qa_bench.errors import QABenchError
from qa_bench.exams.catalogue import CATALOGUE, HUB, OPENBOOKQA, hub_name
from qa_bench.exams.collection import is_known
from qa_bench.files.archives import unpacked
from qa_bench.files.downloads import fetch_file, fetch_text
from qa_bench.files.options import NO_OPTIONS
from qa_bench.files.text import storable
from qa_bench.progress import log, progress

OUR_CORPORA = ("textbooks", "openbookqa")

_CREDITS = """OpenStax science books: Rice University, CC BY in the editions used, https://openstax.org.
CK-12 Concepts books: CK-12 Foundation, CC BY-NC 3.0, https://www.ck12.org/saythanks."""
# Five of OpenStax's books changed to a non-commercial licence after these commits. The last four
# repositories are copies, not the publishers' own.
_TEXTBOOKS = """
openstax/osbooks-physics ff78c7a8150fdda5ed1f786ac59ac25cdd532ef0 Physics
openstax/osbooks-chemistry-bundle 32c719622fbb7a0ca729cd645c1df4cf4e7d5b3a Chemistry
openstax/osbooks-astronomy 63157f370b09c06a4cc12832384aaaf4de1ced3b Astronomy
openstax/osbooks-college-physics-bundle f98d7a792138a6133fe7267d17e70aa04e9ccbed College Physics
openstax/osbooks-microbiology ecf34dad129d686703780e87ab5aa2e59c577a6a Microbiology
openstax/osbooks-university-physics-bundle db44eb99e9aa1d918fd8cf182f82ccdece9c7b11 University Physics
philschatz/biology-book cf3dc8c0d87f9dc4d0556464a4ac33b58dd9d726 Biology
philschatz/biology-concepts-book beab455e3b5573c027a24053fddb49e879fe0e5d Concepts of Biology
philschatz/anatomy-book eadaa6b2992f4e4010f45d58ad4db065e398093e Anatomy and Physiology
rarezhang/allen-ai-science-challenge ef14da019f99a970fc23f9f5836fe00ad4e59e84 CK-12
"""  # noqa: E501
_CK12 = ("Biology-Concepts", "*-Concepts-For-*", "*-Concepts-Intermediate")
# Kramdown's links to figures, the HTML around its Markdown, and the marks of its definition lists.
_KRAMDOWN = re.compile(r"\[\\\[link\\\]\]\([^)\n]*\)|^</?div\b[^>\n]*>|^[:^](?= |$)", re.M)


def names_corpus(name: str) -> bool:
    return name in OUR_CORPORA or name.startswith(HUB) or is_known(name)


def named_corpus(name: str) -> list[tuple[Path, str, Reader]]:
    """Its files, with their names and readers, fetched unless they are in the user's cache."""
    if name == "textbooks":
        return list(_textbooks())
    if name == "openbookqa":
        book = unpacked(fetch_file(OPENBOOKQA) / "Data/Main/openbook.txt")
        log.info("%s. Licence: %s.", CATALOGUE[name].citation, CATALOGUE[name].licence)
        return [(book, book.name, read_text)]
    return [(Path(name), name, _read_hub if name.startswith(HUB) else _read_ir_datasets)]


def _textbooks() -> Iterator[tuple[Path, str, Reader]]:
    layouts = {
        "openstax": (["modules/*/index.cnxml"], read_cnxml),
        "philschatz": (["contents/*.md"], _read_kramdown),
        "rarezhang": ([f"data/corpus/ck12/CK-12-{n}.txt.clean" for n in _CK12], _read_ck12),
    }
    rows = [line.split(maxsplit=2) for line in _TEXTBOOKS.strip().splitlines()]
    with progress("Fetching the textbooks", len(rows), "repositories") as advance:
        for repository, commit, title in rows:
            patterns, reader = layouts[repository.partition("/")[0]]
            name = title if title == "CK-12" else f"OpenStax {title}"
            folder = fetch_text(repository, commit, patterns)
            yield folder, name, partial(_read_books, patterns, reader)
            advance(1)
    log.info(_CREDITS)


def _read_books(patterns: list[str], reader: Reader, source: Source) -> Iterator[Record]:
    """Two editions in one repository share most of their text, which stands once."""
    seen: set[str] = set()
    for path in sorted({path for pattern in patterns for path in source.path.glob(pattern)}):
        module = path.parent.name if path.stem == "index" else path.name.partition(".")[0]
        doc = f"{source.name}/{module}".lower().replace(" ", "-")
        for record in reader(source._replace(path=path, options=NO_OPTIONS)):
            if record.text not in seen:
                seen.add(record.text)
                title = f"{source.name}: {record.title}".removesuffix(": ")
                yield record._replace(id=doc, title=title)


@document
def _read_kramdown(source: Source) -> Iterator[Block]:
    blocks = markdown_blocks(_KRAMDOWN.sub("", source.text()), source)
    return (Block(block.text, block.kind) for block in blocks)


@document
def _read_ck12(source: Source) -> Iterator[Block]:
    """Each line is a heading, a tab and a paragraph."""
    for line in source.path.read_text(encoding="utf-8").split("\n"):
        heading, _, text = line.partition("\t")
        yield from (Block(heading, "heading" if len(heading) < 200 else "page"), Block(text))


def _read_hub(source: Source) -> Iterator[Record]:
    """Every split but BEIR's queries."""
    from qa_bench.exams.catalogue import load_hub
    from qa_bench.exams.formats.arrow import table_records

    splits = load_hub(source.name, *hub_name(source.name))
    parts = (split.with_format("arrow") for word, split in splits.items() if word != "queries")
    rows = table_records(table for part in parts for table in part.iter(1000))
    return mapped_records(rows, source.path)


def _read_ir_datasets(source: Source) -> Iterator[Record]:
    """A document's text is the one that ir_datasets gives retrievers, with any title in it."""
    import ir_datasets

    if not (dataset := ir_datasets.load(source.name)).has_docs():
        raise QABenchError(f'ir_datasets has no documents in "{source.name}". See ir-datasets.com.')
    try:
        for number, doc in enumerate(dataset.docs_iter(), 1):
            title = storable(str(getattr(doc, "title", None) or ""))
            text = storable(doc.default_text() if hasattr(doc, "default_text") else doc.text)
            titled = bool(title) and text.startswith(title)
            text = text.removeprefix(title).lstrip()
            yield Record(text, f"document {number}", doc.doc_id, title, titled)
    # Its failures share no base class.
    except Exception as error:
        raise QABenchError(
            f"ir_datasets could not give {source.name}: {str(error)[:200]}. It says above what to "
            f"fetch by hand, into {ir_datasets.util.home_path()}."
        ) from error

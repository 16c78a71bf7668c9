"""The corpus `textbooks`: open science books, from their sources on GitHub at pinned commits."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from qa_bench.corpus.cnxml import read_cnxml
from qa_bench.corpus.markup import markdown_records, read_document
from qa_bench.corpus.record import NoTextError, Reader, Record, titled
from qa_bench.corpus.settings import CorpusSettings
from qa_bench.corpus.splitting import Paragraph, split, unwrap
from qa_bench.files.downloads import fetch_text
from qa_bench.files.options import NO_OPTIONS, ReadOptions

CREDITS = (
    "OpenStax science books: Rice University, CC BY in the editions used, https://openstax.org",
    "CK-12 Concepts books: CK-12 Foundation, CC BY-NC 3.0, https://www.ck12.org/saythanks",
)
# Kramdown's attributes, its links to figures, the HTML around Markdown, and its lists' marks.
_KRAMDOWN = re.compile(
    r"\{:[^}\n]*\}|\[\\\[link\\\]\]\([^)\n]*\)|^</?div\b[^>\n]*>|^[:^](?= |$)", re.M
)
_TITLE = re.compile(r'\A---\ntitle: "(.*)"\n.*\n---\n')


def _kramdown(path: Path, settings: CorpusSettings, options: ReadOptions) -> Iterator[Record]:
    text = _TITLE.sub(r"# \1\n", _KRAMDOWN.sub("", read_document(path, options)))
    return markdown_records(text, path, settings)


def _sections(path: Path, settings: CorpusSettings, options: ReadOptions) -> Iterator[Record]:
    """Each line is a heading, a tab and a paragraph."""
    for line in path.read_text(encoding="utf-8").split("\n"):
        heading, _, text = line.partition("\t")
        title = unwrap(heading)[:200]
        for number, passage in enumerate(split(map(Paragraph, (heading, text)), settings)):
            repeat = settings.titles is True and number > 0
            yield Record(titled(title, passage.text) if repeat else passage.text, title=title)


@dataclass(frozen=True)
class Books:
    name: str
    repository: str
    commit: str
    patterns: tuple[str, ...] = ("modules/*/index.cnxml",)
    reader: Reader = read_cnxml

    def fetch(self) -> Path:
        return fetch_text(self.repository, self.commit, self.patterns)

    def read(self, folder: Path, settings: CorpusSettings, _: ReadOptions) -> Iterator[Record]:
        """Two editions in one repository share most of their text, which stands once."""
        seen: set[str] = set()
        prefix = self.name.lower().replace(" ", "-")
        files = {file.as_posix(): file for each in self.patterns for file in folder.glob(each)}
        for name in sorted(files):
            try:
                for record in self.reader(files[name], settings, NO_OPTIONS):
                    if record.text not in seen:
                        seen.add(record.text)
                        title = f"{self.name}: {record.title}".removesuffix(": ")
                        yield Record(record.text, id=f"{prefix}-{len(seen)}", title=title)
            except NoTextError as error:
                if error.reason != "it holds no text":
                    raise


def _openstax(name: str, repository: str, commit: str) -> Books:
    if repository.startswith("openstax/"):
        return Books(f"OpenStax {name}", repository, commit)
    return Books(f"OpenStax {name}", repository, commit, ("contents/*.md",), _kramdown)


# Five of OpenStax's books changed to a non-commercial licence after these commits. The last four
# repositories are copies, not the publishers' own.
_OPENSTAX = (
    ("Physics", "openstax/osbooks-physics", "ff78c7a8150fdda5ed1f786ac59ac25cdd532ef0"),
    ("Chemistry", "openstax/osbooks-chemistry-bundle", "32c719622fbb7a0ca729cd645c1df4cf4e7d5b3a"),
    ("Astronomy", "openstax/osbooks-astronomy", "63157f370b09c06a4cc12832384aaaf4de1ced3b"),
    (
        "College Physics",
        "openstax/osbooks-college-physics-bundle",
        "f98d7a792138a6133fe7267d17e70aa04e9ccbed",
    ),
    ("Microbiology", "openstax/osbooks-microbiology", "ecf34dad129d686703780e87ab5aa2e59c577a6a"),
    (
        "University Physics",
        "openstax/osbooks-university-physics-bundle",
        "db44eb99e9aa1d918fd8cf182f82ccdece9c7b11",
    ),
    ("Biology", "philschatz/biology-book", "cf3dc8c0d87f9dc4d0556464a4ac33b58dd9d726"),
    (
        "Concepts of Biology",
        "philschatz/biology-concepts-book",
        "beab455e3b5573c027a24053fddb49e879fe0e5d",
    ),
    (
        "Anatomy and Physiology",
        "philschatz/anatomy-book",
        "eadaa6b2992f4e4010f45d58ad4db065e398093e",
    ),
)
_CK12 = ("Biology-Concepts", "*-Concepts-For-*", "*-Concepts-Intermediate")
TEXTBOOKS = (
    *(_openstax(*row) for row in _OPENSTAX),
    Books(
        "CK-12",
        "rarezhang/allen-ai-science-challenge",
        "ef14da019f99a970fc23f9f5836fe00ad4e59e84",
        tuple(f"data/corpus/ck12/CK-12-{name}.txt.clean" for name in _CK12),
        _sections,
    ),
)

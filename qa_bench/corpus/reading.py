"""Files, folders, names and tables in memory as one stream of passages."""

import os
import re
from array import array
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Any

from qa_bench.corpus.files import FORMATS, Listing
from qa_bench.corpus.prose import read_text
from qa_bench.corpus.records import mapped_records, read_evidence, read_exam
from qa_bench.corpus.source import CorpusSettings, NoTextError, Record, Source
from qa_bench.corpus.splitting import cut
from qa_bench.errors import QABenchError
from qa_bench.files.archives import archive_paths
from qa_bench.files.options import ReadOptions
from qa_bench.passage import Passage, piece_id
from qa_bench.progress import log
from qa_bench.settings import setting_text

STARTER_CORPUS = Path(__file__).parents[1] / "starter" / "corpus"
_MADE_UP = re.compile(r"#+\d+")
_NEEDS = {
    "overlap": "records are cut only if you give words too",
    "text": "it has no plain text file",
    "titles": "it has no title or heading",
    "ids": "it has no records, and the pieces of a document are named by their spans",
    "exam": "it has no exam with gold evidence as text. Name the column with --columns evidence=…",
}
"""Why a setting would change nothing in a corpus."""


@dataclass(frozen=True, repr=False)
class Rows:
    """Records that are in memory, with the fields that a JSON record would have."""

    records: Sequence[Any]
    name: str = "records"

    def __repr__(self) -> str:
        return f"<{len(self.records):,} records>"

    def read(self, source: Source) -> Iterator[Record]:
        rows = ((f"row {number}", row) for number, row in enumerate(self.records, 1))
        return mapped_records(rows, source.path)


def corpus_sources(corpus: Any) -> list[Path | Rows]:
    """From a path, several paths, a DataFrame or a list of dicts."""
    if isinstance(corpus, str | os.PathLike):
        return [Path(corpus)]
    if hasattr(corpus, "iloc") and hasattr(corpus, "columns"):
        frame = corpus.reset_index() if corpus.index.name not in (None, *corpus) else corpus
        return [Rows(frame.astype(object).where(frame.notna(), None).to_dict("records"))]
    items: list[Any] = (
        list(corpus) if hasattr(corpus, "__iter__") and not isinstance(corpus, dict) else [0]
    )
    if all(isinstance(item, str | os.PathLike | Rows) for item in items):
        return [item if isinstance(item, Rows) else Path(item) for item in items]
    if all(isinstance(item, dict) for item in items):
        return [Rows(items)]
    raise QABenchError(
        'A corpus is a path, several paths, a DataFrame, or a list of dicts with "text" and, if '
        'you have them, "id" and "title".'
    )


def read_corpus(
    paths: Sequence[Path | Rows], settings: CorpusSettings, options: ReadOptions
) -> Iterator[Passage]:
    """Stream the passages of these files and folders.

    A repeated id may come to light only after the last passage, so keep nothing until the end.
    """
    with archive_paths():
        listing, shown = Listing(settings, options), ", ".join(map(str, paths))
        for path in paths:
            if not isinstance(path, Rows):
                listing.add(path)
        listing.announce_skipped()
        rows = (listing.source(Path(r.name), r.name, r.read) for r in paths if isinstance(r, Rows))
        sources = [*listing.sources(), *rows]
        if exams := [str(source.path) for source in sources if source.reader is read_exam]:
            log.info(
                "Each question of %s is a passage: its stem and right answer.", ", ".join(exams)
            )
        if not listing.has_exam and (flags := replace(options, encoding=None).flags()):
            raise QABenchError(f"{flags[0]} is for exams, and {shown} has none. Leave it out.")
        reading = _Reading(sources, listing)
        yield from reading.passages()
        reading.announce()
        for name, value in settings.changed().items():
            if name in _NEEDS.keys() - reading.used and value and (reading.count or name == "exam"):
                raise QABenchError(
                    f"{name}={setting_text(value)} would change nothing in {shown}: {_NEEDS[name]}."
                )
        if not reading.count:
            raise QABenchError(
                f"There is no passage in {shown}. A corpus is text in {FORMATS} files, or a "
                "training exam."
            )


class _Reading:
    """One pass over a corpus's files."""

    def __init__(self, sources: list[Source], listing: Listing) -> None:
        self.sources, self.listing, self.settings = sources, listing, listing.settings
        self.count = 0
        self.used = {"overlap"} if self.settings.words else set()
        """The settings that had something to apply to."""
        self._empty, self._first_empty = 0, ""
        self._renumbered: list[Path] = []
        self._evidence: set[str] = set()

    def passages(self) -> Iterator[Passage]:
        """No id depends on how anything else was cut, so no cutting moves the gold."""
        words, overlap, titles = self.settings.words, self.settings.overlap, self.settings.titles
        hashes, due, number, after_document = array("q"), 100_000, 0, False
        for source, (text, place, id_, title, titled, span) in self._records():
            self.count += 1
            where = f"{source.name}, {place}" if place else source.name
            shown = title if id_ and title else f"{where}: {title}" if title else where
            if span:
                id_, after_document = id_ or source.name, True
            elif id_:
                hashes.append(hash(id_))
                id_ = f"#{id_}" if id_[0] == "#" and _MADE_UP.fullmatch(id_) else id_
            else:
                # Older indexes counted documents' passages too, so there "#N" is other text.
                id_ = f"{source.name * after_document}#{number + 1}"
            number += not span
            if len(hashes) >= due:
                due = 2 * self._refuse_repeats(hashes)
            searched = title and (titles is True or (titled and titles == "auto"))
            if searched:
                self.used.add("titles")
            parts = [(span, text)]
            if words and not span and len(spans := list(cut(text, words, overlap))) > 1:
                parts = [((start, end), text[start:end]) for start, end in spans]
            for within, part in parts:
                # The first piece of a section opens with its headings already.
                if searched and not (span and title in part.split("\n", 6)[:6]):
                    part = f"{title}\n{part}".strip()
                yield Passage(piece_id(id_, within), part, shown)
        self._refuse_repeats(hashes)

    def announce(self) -> None:
        self.listing.announce_skipped()
        if self._empty:
            count, first = f"{self._empty:,}", self._first_empty
            log.warning("Left out %s record(s) with no text; the first is at %s.", count, first)
        if self._renumbered:
            log.info(
                "%s file(s), such as %s, count their ids from the start again, so those records "
                "are numbered through the corpus instead.",
                *(len(self._renumbered), self._renumbered[0]),
            )

    def _records(self) -> Iterator[tuple[Source, Record]]:
        """The records that hold text, without their ids where those are not to be kept."""
        counted_from: set[str] = set()
        titles = self.settings.titles
        for source in self.sources:
            try:
                first = next(records := source.reader(source), None)
            except NoTextError as error:
                if source.named:
                    raise
                self.listing.skip(source.path, error.reason)
                continue
            if first is None:
                self.listing.skip(source.path, "it holds no text")
                continue
            self.used.add("overlap" if first.span else "ids")
            kinds: dict[object, str] = {read_text: "text", read_evidence: "exam"}
            self.used.add(kinds.get(source.reader, ""))
            numbered = self.settings.ids == "numbered" and not first.span
            if not numbered and first.id in ("0", "1"):
                # A file that opens with the very same text is a copy, and is refused for its ids.
                if numbered := bool(counted_from) and first.text not in counted_from:
                    self._renumbered.append(source.path)
                counted_from.add(first.text)
            records = chain([first], records)
            for record in (
                filter(self._is_new, records) if source.reader is read_evidence else records
            ):
                if (record.text and not record.text.isspace()) or (
                    record.title and (record.titled if titles == "auto" else titles)
                ):
                    yield source, record._replace(id="") if numbered else record
                else:
                    self._empty += 1
                    self._first_empty = self._first_empty or f"{source.path}, {record.place}"

    def _is_new(self, evidence: Record) -> bool:
        """Whether no earlier evidence had this text, but for case, spacing or a last full stop."""
        known = len(self._evidence)
        self._evidence.add(" ".join(evidence.text.casefold().split()).rstrip(" .。"))
        return len(self._evidence) > known

    def _refuse_repeats(self, hashes: "array[int]") -> int:
        """Ids are kept as hashes of eight bytes. If one repeats, read again for its places."""
        import numpy as np

        ordered = np.sort(np.frombuffer(hashes, np.int64))
        suspects = set(ordered[1:][ordered[1:] == ordered[:-1]][:100_000].tolist())
        places: dict[str, str] = {}
        again = _Reading(self.sources, Listing(self.settings, self.listing.options))
        for source, record in again._records() if suspects else ():
            if record.id and not record.span and hash(record.id) in suspects:
                place = f"{source.path}, {record.place}"
                if record.id in places:
                    raise QABenchError(
                        f'{place}: the id "{record.id[:100]}" is also at {places[record.id]}. '
                        "Remove the copy or, if the passages differ, add --set ids=numbered."
                    )
                places[record.id] = place
        return len(hashes)

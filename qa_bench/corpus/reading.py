"""Files and folders as one stream of passages."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path

from qa_bench.corpus.files import FORMATS, Skipped, corpus_files
from qa_bench.corpus.ids import IdHashes, made_up_id, own_id
from qa_bench.corpus.record import CorpusFile, NoTextError, Record
from qa_bench.corpus.settings import CorpusSettings
from qa_bench.corpus.training import read_evidence, read_exam
from qa_bench.errors import QABenchError
from qa_bench.files.archives import archive_paths
from qa_bench.files.options import ReadOptions
from qa_bench.passage import Passage
from qa_bench.progress import log

__all__ = ["STARTER_CORPUS", "CorpusSettings", "read_corpus"]

STARTER_CORPUS = Path(__file__).parents[1] / "starter" / "corpus"


@dataclass
class _Notes:
    """What one pass over the files has to tell the user."""

    skipped: Skipped = field(default_factory=Skipped)
    empty: int = 0
    first_empty: str = ""
    renumbered: list[Path] = field(default_factory=list)
    evidence: set[str] = field(default_factory=set)

    def is_new(self, evidence: Record) -> bool:
        """Whether no earlier evidence had this text, but for case, spacing or a last full stop."""
        known = len(self.evidence)
        self.evidence.add(" ".join(evidence.text.casefold().split()).rstrip(" .。"))
        return len(self.evidence) > known

    def announce(self) -> None:
        self.skipped.announce()
        if self.empty:
            log.warning(
                "Left out %s record(s) with no text; the first is at %s.",
                f"{self.empty:,}",
                self.first_empty,
            )
        if self.renumbered:
            log.info(
                "%s file(s), such as %s, count their ids from the start again, so those records "
                "are numbered through the corpus instead.",
                len(self.renumbered),
                self.renumbered[0],
            )


def read_corpus(
    paths: Sequence[Path], settings: CorpusSettings, options: ReadOptions
) -> Iterator[Passage]:
    """Stream the passages of these files and folders.

    A repeated id may come to light only after the last passage, so keep nothing until the end.
    """
    with archive_paths():
        yield from _passages(paths, settings, options)


def _passages(
    paths: Sequence[Path], settings: CorpusSettings, options: ReadOptions
) -> Iterator[Passage]:
    notes, hashes, count = _Notes(), IdHashes(), 0
    files = corpus_files(paths, settings, options, notes.skipped)
    notes.skipped.announce()
    if exams := [str(file.path) for file in files if file.reader is read_exam]:
        log.info("Each question of %s is a passage: its stem and right answer.", ", ".join(exams))
    if settings.exam == "evidence" and not any(file.reader is read_evidence for file in files):
        raise QABenchError(
            f"There is no exam in {', '.join(map(str, paths))} for exam=evidence to take gold "
            "evidence from. Name an exam's file or folder, or leave that setting out."
        )
    for count, (file, record) in enumerate(_records(files, settings, options, notes), 1):
        id_ = own_id(record.id) if record.id else made_up_id(count)
        if record.id and hashes.add(record.id):
            _refuse_repeats(hashes.repeated(), files, settings, options)
        yield Passage(id_, record.text, _source(file, record))
    notes.announce()
    if settings.exam == "evidence" and not notes.evidence:
        raise QABenchError(
            f"No exam in {', '.join(map(str, paths))} has gold evidence as text. Name its column "
            "with --columns evidence=HEADER."
        )
    if not count:
        raise QABenchError(
            f"There is no passage in {', '.join(map(str, paths))}. "
            f"A corpus is text in {FORMATS} files, or a training exam."
        )
    _refuse_repeats(hashes.repeated(), files, settings, options)


def _source(file: CorpusFile, record: Record) -> str:
    if record.id and record.title:
        return record.title
    place = f"{file.name}, {record.place}" if record.place else file.name
    return f"{place}: {record.title}" if record.title else place


def _records(
    files: list[CorpusFile], settings: CorpusSettings, options: ReadOptions, notes: _Notes
) -> Iterator[tuple[CorpusFile, Record]]:
    """The records that hold text, without their ids where those are not to be kept."""
    counted_from: set[str] = set()
    for file in files:
        try:
            records = file.reader(file.path, settings, options)
            first = next(records)
        except StopIteration:
            notes.skipped.add(file.path, "it holds no text")
            continue
        except NoTextError as error:
            if file.named:
                raise
            notes.skipped.add(file.path, error.reason)
            continue
        numbered = settings.ids == "numbered"
        if not numbered and first.id in ("0", "1"):
            # A file that opens with the very same text is a copy, and is refused for its ids.
            if numbered := bool(counted_from) and first.text not in counted_from:
                notes.renumbered.append(file.path)
            counted_from.add(first.text)
        records = chain([first], records)
        for record in filter(notes.is_new, records) if file.reader is read_evidence else records:
            if record.text and not record.text.isspace():
                yield file, record._replace(id="") if numbered else record
            else:
                notes.empty += 1
                notes.first_empty = notes.first_empty or f"{file.path}, {record.place}"


def _refuse_repeats(
    suspects: set[int], files: list[CorpusFile], settings: CorpusSettings, options: ReadOptions
) -> None:
    """Read again for the ids behind repeated hashes, to name both places."""
    if not suspects:
        return
    places: dict[str, str] = {}
    for file, record in _records(files, settings, options, _Notes()):
        if record.id and hash(record.id) in suspects:
            place = f"{file.path}, {record.place}"
            if record.id in places:
                raise QABenchError(
                    f'{place}: the id "{record.id[:100]}" is also at {places[record.id]}. Remove '
                    "the copy or, if the passages differ, add --set ids=numbered."
                )
            places[record.id] = place

"""Another system's run, in whichever form it came."""

from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

from qa_bench.data.answers import trec
from qa_bench.data.answers.harness import Samples, is_sample
from qa_bench.data.answers.matching import ById
from qa_bench.data.answers.sheet import answer_lines, draft_answers, text_rows, workbook_rows
from qa_bench.data.decoding import storable
from qa_bench.data.exams.draft import FlawError, quoted
from qa_bench.data.exams.files import is_json, module_for, read_lines
from qa_bench.data.exams.json_records import read_records
from qa_bench.data.exams.keys import read_key
from qa_bench.data.exams.table import Row
from qa_bench.data.options import NO_OPTIONS, ReadOptions
from qa_bench.errors import QABenchError
from qa_bench.exam import Exam

_SAW_SUPPORT = "Its prompts held each question's support text, which gives the answer away."


@dataclass(frozen=True)
class Answers:
    """The scores that a file lists, by question id and label."""

    system: str
    scores: dict[str, dict[str, float]]
    ranked: bool = True
    caveats: tuple[str, ...] = ()


def read_answers(path: Path, exam: Exam, options: ReadOptions) -> Answers:
    """A TREC run, an `id,answer` table, or a file or folder of harness samples."""
    system = storable(Path(path.name.removesuffix(".gz")).stem)
    if path.is_dir():
        files = sorted(path.glob("samples_*.json*"))
        if not files:
            raise QABenchError(f"{path} holds no samples_*.jsonl. Name the file of the run.")
        return _harness({file: "".join(read_lines(file, None)) for file in files}, exam)
    if module_for(path) == "xlsx":
        return _table(workbook_rows(path), path, exam, options, system)
    text = read_lines(path, options.encoding)
    if is_json(text, path):
        whole = "".join(text)
        if is_sample(next(read_records(whole, path), (None, None))[1]):
            return _harness({path: whole}, exam)
    elif form := trec.form_of(text):
        if form is trec.QRELS:
            raise QABenchError(f"{path} holds qrels, not a run. Give it to evaluate --key.")
        return _trec(list(trec.run_entries(text, path)), path, exam, system)
    return _table(text_rows(text, path, NO_OPTIONS), path, exam, options, system)


def _harness(files: dict[Path, str], exam: Exam) -> Answers:
    samples = Samples(exam)
    for path, text in files.items():
        samples.add(read_records(text, path), path)
    return Answers("lm-eval", samples.scores, caveats=(_SAW_SUPPORT,) * samples.saw_support)


def _trec(entries: list[trec.Entry], path: Path, exam: Exam, system: str) -> Answers:
    ids = ById(exam, trec=True)
    scores: dict[str, dict[str, float]] = {}
    places: dict[tuple[str, str], str] = {}
    for entry in entries:
        try:
            question = ids.question(entry.id)
            label = ids.label(question, entry.label)
            if (earlier := places.setdefault((question.id, label), entry.place)) != entry.place:
                raise FlawError(
                    f"option {quoted(label)} of {quoted(question.id)} is also on {earlier}. Keep "
                    "one line for each option, and one run in each file."
                )
        except FlawError as flaw:
            raise flaw.at(path, entry.place) from None
        scores.setdefault(question.id, {})[label] = entry.value
    return Answers(storable(unquote(entries[0].system)) or system, scores)


def _table(rows: list[Row], path: Path, exam: Exam, options: ReadOptions, system: str) -> Answers:
    lines = list(answer_lines(rows, path, NO_OPTIONS, predicted=True))
    drafts = [d for d in draft_answers(lines, path, ById(exam, trec=False)) if d.answer]
    if not drafts:
        raise QABenchError(f"{path} answers no question. Check that it is the right file.")
    # Predictions are labels by custom, whatever the flags say of the exam's own key.
    if all(any(option.label == draft.answer for option in draft.options) for draft in drafts):
        options = ReadOptions(answer_as="label")
    picks = zip(drafts, read_key(drafts, path, options), strict=True)
    scores = {draft.id or "": dict.fromkeys(labels, 1.0) for draft, labels in picks}
    return Answers(system, scores, ranked=False)

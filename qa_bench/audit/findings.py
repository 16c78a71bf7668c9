"""An exam's audit, saved as `audits/<exam hash>.json` for any run on its questions to find."""

from collections.abc import Sequence
from typing import Annotated, Literal

from pydantic import BaseModel, Field

from qa_bench.errors import QABenchError
from qa_bench.exam import Exam, Question
from qa_bench.files.hashing import digest, exam_hash
from qa_bench.files.manifests import read_versioned, versioned_json
from qa_bench.files.run_folder import open_run
from qa_bench.files.writing import write_file
from qa_bench.progress import log
from qa_bench.run import Run
from qa_bench.runs.store import stored_manifests
from qa_bench.runs.workspace import Workspace

FORMAT = 1

FINDINGS = {
    "duplicate": "Duplicates",
    "near-duplicate": "Near-duplicates",
    "duplicate-across": "Duplicates in another split",
    "near-duplicate-across": "Near-duplicates in another split",
    "repeated-option": "Repeated options",
    "in-corpus": "Word for word in the corpus",
    "uncovered": "Not covered by the corpus",
}
Finding = Annotated[str, Field(pattern=f"^({'|'.join(FINDINGS)})$")]


class Shortcut(BaseModel, frozen=True):
    """How far a rule gets that never reads the stem."""

    check: Literal["position", "length", "options-only"]
    rule: str
    questions: int
    accuracy: float
    chance: float
    p: float
    """One-sided, and corrected for the number of rules that the check tried."""
    found: bool


class Flag(BaseModel, frozen=True):
    """A finding about one question."""

    finding: Finding
    id: str
    stem: str
    answer: str
    where: str = ""
    """The other question, the passage or the options that it concerns."""
    text: str = ""
    similarity: float | None = None


class Audit(BaseModel, frozen=True):
    """What was checked on one exam, and what was found."""

    exam_hash: str
    dataset: str
    split: str
    questions: int
    shortcuts: list[Shortcut] = []
    checked: dict[Finding, int] = {}
    """How many questions each check could judge. One that could not run is absent."""
    flags: list[Flag] = []
    others: list[str] = []
    """The exams that were searched for duplicates."""
    index: str | None = None
    notes: list[str] = []
    """Which checks could not run, and why."""
    command: str = ""
    made_from: str = ""
    fingerprints: set[str] = set()
    """One for each question, by which a sample of the exam is known."""

    @property
    def title(self) -> str:
        return f"{self.dataset} {self.split}".strip()

    def ids(self, finding: Finding) -> set[str]:
        return {flag.id for flag in self.flags if flag.finding == finding}

    @property
    def unclean(self) -> set[str]:
        """What the clean remainder leaves out. A gap in the corpus is no fault of a question."""
        return {flag.id for flag in self.flags if flag.finding != "uncovered"}


def fingerprints(exam: Exam) -> set[str]:
    def content(question: Question) -> list[object]:
        options = sorted((o.text, o in exam.right(question)) for o in question.options)
        references = sorted(exam.references.get(question.id, ()))
        return [question.id, question.stem, question.context, options or references]

    return {digest(content(question))[:12] for question in exam.questions}


def save_audit(workspace: Workspace, audit: Audit) -> None:
    """Replace any earlier audit of the same exam."""
    record = audit.model_dump(mode="json") | {"fingerprints": sorted(audit.fingerprints)}
    write_file(workspace.root / f"audits/{audit.exam_hash}.json", versioned_json(FORMAT, record))


def saved_audits(workspace: Workspace) -> list[Audit]:
    """Newest first. A damaged one is named and left out."""
    audits = []
    files = workspace.root.glob("audits/*.json")
    for path in sorted(files, key=lambda path: -path.stat().st_mtime):
        try:
            audits.append(Audit.model_validate(read_versioned(path, FORMAT)))
        except QABenchError as error:
            log.warning("%s", error)
        except (ValueError, LookupError, TypeError, RecursionError):
            log.warning("The audit in %s is damaged. Audit its exam again.", path)
    return audits


def audit_of(exam: Exam, audits: Sequence[Audit]) -> Audit | None:
    """That of the exam itself, or else of one that it is a sample of."""
    if not audits:
        return None
    whole, own = exam_hash(exam), fingerprints(exam)
    found = [audit for audit in audits if audit.exam_hash == whole or own <= audit.fingerprints]
    return max(found, key=lambda audit: audit.exam_hash == whole, default=None)


def audited_runs(workspace: Workspace, audit: Audit) -> list[Run]:
    """The workspace's runs on the audit's exam. A damaged one is named and left out."""
    runs = []
    for folder, manifest in stored_manifests(workspace):
        if manifest.exam_hash == audit.exam_hash:
            try:
                runs.append(open_run(folder))
            except QABenchError as error:
                log.warning("%s", error)
    return runs

"""An exam's audit, saved as `audits/<exam hash>.json` so that any run on that exam finds it."""

from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from qa_bench.errors import QABenchError
from qa_bench.files.manifests import read_versioned, versioned_json
from qa_bench.files.writing import write_file
from qa_bench.progress import log
from qa_bench.run import Run
from qa_bench.runs.folder import read_run
from qa_bench.runs.store import stored_manifests
from qa_bench.runs.workspace import Workspace, folder_name

FORMAT = 1

Finding = Literal[
    "duplicate",
    "near-duplicate",
    "duplicate-across",
    "near-duplicate-across",
    "repeated-option",
    "in-corpus",
    "uncovered",
]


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

    @property
    def title(self) -> str:
        return f"{self.dataset} {self.split}".strip()

    def ids(self, finding: Finding) -> set[str]:
        return {flag.id for flag in self.flags if flag.finding == finding}

    @property
    def unclean(self) -> set[str]:
        """What the clean remainder leaves out. A gap in the corpus is no fault of a question."""
        return {flag.id for flag in self.flags if flag.finding != "uncovered"}


def audit_path(workspace: Workspace, exam_hash: str) -> Path:
    return workspace.root / "audits" / f"{folder_name(exam_hash)}.json"


def save_audit(workspace: Workspace, audit: Audit) -> None:
    """Replace any earlier audit of the same exam."""
    content = versioned_json(FORMAT, audit.model_dump(mode="json"))
    write_file(audit_path(workspace, audit.exam_hash), content)


def read_audit(workspace: Workspace, exam_hash: str) -> Audit | None:
    """The exam's saved audit, if it has one."""
    path = audit_path(workspace, exam_hash)
    if not path.exists():
        return None
    try:
        return Audit.model_validate(read_versioned(path, FORMAT))
    except (ValueError, LookupError, TypeError, RecursionError) as error:
        raise QABenchError(f"The audit in {path} is damaged. Run qa-bench audit again.") from error


def audited_runs(workspace: Workspace, audit: Audit) -> list[Run]:
    """The workspace's runs on the audit's exam. A damaged one is named and left out."""
    runs = []
    for folder, manifest in stored_manifests(workspace):
        if manifest.exam_hash == audit.exam_hash:
            try:
                runs.append(read_run(folder))
            except QABenchError as error:
                log.warning("%s", error)
    return runs

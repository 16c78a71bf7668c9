"""Datasets from the Hugging Face Hub."""

from collections import defaultdict
from typing import Any

from qa_bench.errors import QABenchError
from qa_bench.exam import Exam
from qa_bench.exams.assembly import assemble
from qa_bench.exams.catalogue import PublicExam
from qa_bench.exams.merging import merge_exams, prefixed, with_ids
from qa_bench.exams.records import draft_records
from qa_bench.files.options import ReadOptions
from qa_bench.progress import log


def load_hub(name: str, repository: str, config: str | None, split: str | None = None) -> Any:
    """One split, or all by name. `datasets` downloads them once and keeps them."""
    import datasets

    log.debug("Loading %s through Hugging Face datasets.", name)
    try:
        return datasets.load_dataset(repository, config, split=split)
    # Its failures share no base class: they come from the Hub's client, HTTP and its own cache.
    except Exception as error:
        cause = " ".join(str(error).split())[:300] or type(error).__name__
        if "config" in cause.lower() and isinstance(error, ValueError):
            raise QABenchError(f"{name}: {cause} Write hf:{repository}:CONFIG.") from error
        raise QABenchError(
            f"Could not get {name} from the Hugging Face Hub, and no copy is cached: {cause}. Go "
            f"online with HF_HUB_OFFLINE unset, or fetch {repository} on another machine and give "
            "--dataset the path of that copy."
        ) from error


def load_public(name: str, public: PublicExam, split: str, options: ReadOptions) -> Exam:
    """One split, by the Hub's name for it."""
    from qa_bench.exams.arrow import table_records

    dataset = load_hub(name, public.repository, public.config, split)
    records = table_records([dataset.with_format("arrow")[:]])
    exam = assemble(draft_records(records, name, options), name, options)
    return _by_subject(exam) if public.by_subject else exam


def _by_subject(exam: Exam) -> Exam:
    """Numbered within each subject, as when that subject is loaded alone."""
    subjects = defaultdict(list)
    for question in exam.questions:
        subjects[exam.metadata.get(question.id, {}).get("subject", "")].append(question.id)
    numbered = all(q.id == str(number) for number, q in enumerate(exam.questions, 1))
    parts = []
    for subject, ids in subjects.items():
        part = exam.subset(ids)
        parts.append(prefixed(_renumbered(part) if numbered else part, subject))
    return merge_exams(parts)


def _renumbered(exam: Exam) -> Exam:
    return with_ids(exam, {q.id: str(number) for number, q in enumerate(exam.questions, 1)})

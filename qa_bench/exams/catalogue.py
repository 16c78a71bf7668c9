"""The public exams that can be asked for by name, and the Hugging Face Hub that they come from."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from textwrap import fill
from typing import Any

from qa_bench.errors import QABenchError, unknown
from qa_bench.exam import SPLITS, Exam
from qa_bench.exams.assembly import assemble
from qa_bench.exams.draft import Draft
from qa_bench.exams.folders import Dataset, splits_among
from qa_bench.exams.formats.arrow import table_records
from qa_bench.exams.records import draft_records
from qa_bench.files.downloads import Download
from qa_bench.files.options import NO_OPTIONS, ReadOptions
from qa_bench.progress import log

STARTER = "starter"
HUB = "hf:"
OPENBOOKQA = Download(
    "https://s3-us-west-2.amazonaws.com/ai2-website/data/OpenBookQA-V1-Sep2018.zip",
    "82368cf05df2e3b309c17d162e10b888b4d768fad6e171e0a041954c8553be46",
)
_MMLU_SUBJECTS = """
    abstract_algebra anatomy astronomy business_ethics clinical_knowledge college_biology
    college_chemistry college_computer_science college_mathematics college_medicine college_physics
    computer_security conceptual_physics econometrics electrical_engineering elementary_mathematics
    formal_logic global_facts high_school_biology high_school_chemistry high_school_computer_science
    high_school_european_history high_school_geography high_school_government_and_politics
    high_school_macroeconomics high_school_mathematics high_school_microeconomics
    high_school_physics high_school_psychology high_school_statistics high_school_us_history
    high_school_world_history human_aging human_sexuality international_law jurisprudence
    logical_fallacies machine_learning management marketing medical_genetics miscellaneous
    moral_disputes moral_scenarios nutrition philosophy prehistory professional_accounting
    professional_law professional_medicine professional_psychology public_relations security_studies
    sociology us_foreign_policy virology world_religions
"""
MMLU_SUBJECTS = _MMLU_SUBJECTS.split()


@dataclass(frozen=True)
class PublicExam:
    """An exam on the Hugging Face Hub, at `repository` and `config`."""

    repository: str
    config: str | None
    licence: str = ""
    citation: str = ""
    splits: tuple[str, ...] = ("train", "dev", "test")
    default_split: str = "dev"
    dev: str = "validation"
    """What the Hub calls the dev split."""
    reading: ReadOptions = NO_OPTIONS
    by_subject: bool = False
    """Whether ids begin with their subject, so that a prompt's examples can be of the same one."""


_ARC = (
    "Clark et al. 2018, Think you have Solved Question Answering? Try ARC, the AI2 Reasoning "
    "Challenge"
)
_MMLU = PublicExam(
    "cais/mmlu",
    None,
    "MIT",
    "Hendrycks et al. 2021, Measuring Massive Multitask Language Understanding",
    splits=("dev", "test"),
    default_split="test",
    dev="dev",
)
MMLU = "mmlu/<subject>"
CATALOGUE = {
    "arc-easy": PublicExam("allenai/ai2_arc", "ARC-Easy", "CC BY-SA 4.0", _ARC),
    "arc-challenge": PublicExam("allenai/ai2_arc", "ARC-Challenge", "CC BY-SA 4.0", _ARC),
    "openbookqa": PublicExam(
        "allenai/openbookqa",
        "main",
        "none stated",
        "Mihaylov et al. 2018, Can a Suit of Armor Conduct Electricity? A New Dataset for Open "
        "Book Question Answering",
    ),
    "sciq": PublicExam(
        "allenai/sciq",
        None,
        "CC BY-NC 3.0",
        "Welbl et al. 2017, Crowdsourcing Multiple Choice Science Questions",
    ),
    "qasc": PublicExam(
        "allenai/qasc",
        None,
        "CC BY",
        "Khot et al. 2020, QASC: A Dataset for Question Answering via Sentence Composition",
    ),
    "race": PublicExam(
        "ehovy/race",
        "all",
        "non-commercial research",
        "Lai et al. 2017, RACE: Large-scale ReAding Comprehension Dataset From Examinations",
    ),
    "medqa": PublicExam(
        "GBaker/MedQA-USMLE-4-options",
        None,
        "see its data card",
        "Jin et al. 2020, What Disease does this Patient Have?",
        splits=("train", "test"),
        default_split="test",
        reading=ReadOptions(("answer=answer_idx",)),
    ),
    "medmcqa": PublicExam(
        "openlifescienceai/medmcqa",
        None,
        "see its data card",
        "Pal et al. 2022, MedMCQA: A Large-scale Multi-Subject Multi-Choice Dataset for Medical "
        "domain Question Answering",
        reading=ReadOptions(("subject=subject_name",), answer_base=0),
    ),
    "mmlu-pro": PublicExam(
        "TIGER-Lab/MMLU-Pro",
        None,
        "MIT",
        "Wang et al. 2024, MMLU-Pro: A More Robust and Challenging Multi-Task Language "
        "Understanding Benchmark",
        splits=("dev", "test"),
        default_split="test",
        reading=ReadOptions(("answer=answer,subject=category",)),
        by_subject=True,
    ),
    "mmlu": replace(_MMLU, config="all", by_subject=True),
    MMLU: _MMLU,
}


def public_exam(name: str) -> PublicExam | None:
    """The exam with this name, if there is one."""
    family, _, subject = name.partition("/")
    if family != "mmlu" or "." in subject or not subject:
        return CATALOGUE.get(name)
    if subject not in MMLU_SUBJECTS:
        raise unknown("MMLU subject", subject, MMLU_SUBJECTS)
    return replace(_MMLU, config=subject)


def hub_name(text: str) -> tuple[str, str | None]:
    """The repository and config in `hf:owner/name` or `hf:owner/name:config`."""
    if not (found := re.fullmatch(r"hf:(\w[\w.-]*/\w[\w.-]*)(?:[:/](\w[\w.-]*))?", text)):
        raise QABenchError(f'Write "{text}" as hf:owner/name, or as hf:owner/name:config.')
    return found[1], found[2]


def catalogue_records() -> list[dict[str, Any]]:
    """Every name that `--dataset` knows, as JSON objects."""
    starter = PublicExam("", None, "as qa-bench", "Model-written; it comes with qa-bench")
    return [
        {
            "name": name,
            "splits": list(exam.splits),
            "default_split": exam.default_split,
            "hub": exam.repository or None,
            "licence": exam.licence,
            "citation": exam.citation,
            **({"subjects": MMLU_SUBJECTS} if name == MMLU else {}),
        }
        for name, exam in {STARTER: starter, **CATALOGUE}.items()
    ]


def catalogue_text() -> str:
    """The same for people: a block for each exam, since a citation is too long for a table."""
    blocks = []
    for record in catalogue_records():
        default = record["default_split"]
        fields = {
            "splits": ", ".join(s + " (default)" * (s == default) for s in record["splits"]),
            "hub": record["hub"],
            "licence": record["licence"],
            "citation": record["citation"],
            "subjects": ", ".join(record.get("subjects", ())),
        }
        rows = (
            fill(text, 100, initial_indent=f"  {field:10}", subsequent_indent=" " * 12)
            for field, text in fields.items()
            if text
        )
        blocks.append("\n".join([record["name"], *rows]))
    return "\n\n".join(blocks)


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


def open_public(name: str, public: PublicExam, options: ReadOptions) -> Dataset:
    def load(word: str) -> Exam:
        split = SPLITS[word]
        on_hub = "validation" if word.startswith("val") else public.dev if split == "dev" else split
        exam = load_public(name, public, on_hub, public.reading.with_optional_roles(options))
        return replace(exam, name=name, split=split)

    examples = "dev" in public.splits and public.default_split == "test"
    return Dataset(list(public.splits), public.default_split, load, lambda: examples)


def open_hub(name: str, options: ReadOptions) -> Dataset:
    """Any dataset, as `hf:owner/name`. Only loading it shows which splits it has."""
    words = list(load_hub(name, *hub_name(name)))
    # Beside a validation split, one called dev holds a prompt's examples.
    usual = {SPLITS[word]: word for word in sorted(words) if word in SPLITS}
    if not usual and len(words) > 1:
        raise QABenchError(
            f"{name} has no train, dev or test split, only {', '.join(words)}. Save one as a "
            "file, and name that."
        )

    def load(word: str) -> Exam:
        split = SPLITS.get(word, "")
        exam = load_public(name, PublicExam(*hub_name(name)), usual.get(split, words[0]), options)
        return replace(exam, name=name.rpartition("/")[2].replace(":", "-").lower(), split=split)

    default = next((split for split in ("dev", "test", "train") if split in usual), "")
    return Dataset(splits_among(usual), default, load)


def load_public(name: str, public: PublicExam, split: str, options: ReadOptions) -> Exam:
    """One split, by the Hub's name for it."""
    dataset = load_hub(name, public.repository, public.config, split)
    drafts = draft_records(table_records([dataset.with_format("arrow")[:]]), name, options)
    return assemble(_by_subject(drafts) if public.by_subject else drafts, name, options)


def _by_subject(drafts: Iterable[Draft]) -> Iterator[Draft]:
    """Numbered within each subject, as when that subject is loaded alone."""
    subjects = defaultdict(list)
    for draft in drafts:
        subjects[draft.metadata.get("subject", "")].append(draft)
    for subject, own in subjects.items():
        for number, draft in enumerate(own, 1):
            draft.id = f"{subject}/{draft.id or number}"
            yield draft

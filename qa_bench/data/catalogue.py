"""The public exams that can be asked for by name."""

from dataclasses import dataclass, replace
from textwrap import fill
from typing import Any

from qa_bench.errors import QABenchError, unknown

STARTER = "starter"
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
    licence: str
    citation: str
    splits: tuple[str, ...] = ("train", "dev", "test")
    default_split: str = "dev"
    dev: str = "validation"
    """What the Hub calls the dev split."""


_ARC = (
    "Clark et al. 2018, Think you have Solved Question Answering? Try ARC, the AI2 Reasoning "
    "Challenge"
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
    MMLU: PublicExam(
        "cais/mmlu",
        None,
        "MIT",
        "Hendrycks et al. 2021, Measuring Massive Multitask Language Understanding",
        splits=("dev", "test"),
        default_split="test",
        dev="dev",
    ),
}


def public_exam(name: str) -> PublicExam | None:
    """The exam with this name, if there is one."""
    family, _, subject = name.partition("/")
    if family != "mmlu" or "." in subject:
        return CATALOGUE.get(name)
    if not subject:
        raise QABenchError("Name a subject of MMLU, as in mmlu/anatomy. See qa-bench datasets.")
    if subject not in MMLU_SUBJECTS:
        raise unknown("MMLU subject", subject, MMLU_SUBJECTS)
    return replace(CATALOGUE[MMLU], config=subject)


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

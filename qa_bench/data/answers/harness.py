"""What lm-evaluation-harness writes with `--log_samples`, for a multiple-choice task."""

import math
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from qa_bench.data.answers.matching import ByText, pair_options
from qa_bench.data.exams.draft import FlawError, letter, quoted
from qa_bench.data.exams.records import Record, draft_records
from qa_bench.data.limits import MAX_SCORE
from qa_bench.data.options import NO_OPTIONS
from qa_bench.errors import QABenchError
from qa_bench.exam import Exam, Question


class Samples:
    """Log-likelihoods by question and label, matched by text: the harness numbers by position."""

    def __init__(self, exam: Exam) -> None:
        self._exam, self._by_text = exam, ByText(exam)
        self.scores: dict[str, dict[str, float]] = {}
        self.saw_support = False
        """Whether a prompt held SciQ's `support`, as the harness's own task has it."""

    def add(self, records: Iterable[Record], path: Path) -> None:
        for place, sample in records:
            try:
                self._add(sample)
            except FlawError as flaw:
                raise flaw.at(path, place) from None

    def _add(self, sample: Any) -> None:
        prompts, choices, scores = _requests(sample)
        doc = sample["doc"]
        texts = [*_strings(doc), *choices]
        if choices == [letter(position) for position in range(len(choices))]:
            choices = _options_in(doc)
        matches = [
            (question, labels)
            for question in self._by_text.within(texts)
            if (labels := pair_options(question, choices))
        ]
        if not matches:
            raise self._mismatch(doc, texts)
        # An exam may ask the same question twice.
        fresh = [match for match in matches if match[0].id not in self.scores]
        if not fresh:
            raise FlawError(f"{quoted(matches[0][0].stem)} is answered twice. Keep one sample.")
        question, labels = min(fresh, key=lambda match: _distance(match[0], doc, choices))
        if len(labels) != len(scores):
            raise FlawError(f"there are {len(scores)} scores for {len(labels)} options.")
        self.scores[question.id] = {
            label: score for label, score in zip(labels, scores, strict=True) if score > -MAX_SCORE
        }
        support = str(doc.get("support") or "").strip()
        self.saw_support |= bool(support) and support in prompts[0]

    def _mismatch(self, doc: dict[str, Any], texts: list[str]) -> FlawError:
        stem = quoted(next((text for text in texts if " " in text), str(doc)))
        if self._by_text.has_stem(texts):
            cause = f"the options scored for {stem} are not those in {self._exam.title}"
        else:
            cause = f"{self._exam.title} has no question {stem}"
        return FlawError(f"{cause}. Check --dataset and --split: the harness mostly runs on test.")


def is_sample(record: Any) -> bool:
    return isinstance(record, dict) and "doc" in record and bool(_responses(record))


def _responses(sample: dict[str, Any]) -> Any:
    return sample.get("filtered_resps") or sample.get("resps")


def _requests(sample: Any) -> tuple[list[str], list[str], list[float]]:
    """The prompt, continuation and log-likelihood of each option."""
    try:
        arguments = sample["arguments"]
        if isinstance(arguments, dict):
            # The responses go by number, and a tool that sorts keys puts gen_args_10 before _2.
            names = sorted(arguments, key=lambda name: (len(name), name))
            arguments = [(arguments[name]["arg_0"], arguments[name]["arg_1"]) for name in names]
        prompts = [request[0] + "" for request in arguments]
        choices = [request[1].strip() for request in arguments]
        pairs = [r[0] if isinstance(r[0], list) else r for r in _responses(sample)]
        scores = [float(score) for score, _ in pairs]
        sample["doc"].keys()
    except (LookupError, TypeError, ValueError, AttributeError):
        scores = []
    if len(scores) < 2 or len(scores) != len(choices):
        raise FlawError(
            "the sample has no log-likelihood for each option. Import a multiple_choice task, or "
            "write a generative one's answers as an id,answer table."
        )
    if any(math.isnan(score) or score > MAX_SCORE for score in scores):
        raise FlawError("a log-likelihood is not a number. Run the harness again, in float32.")
    # For acc_mutual_info the harness asks for every option once more, with no prompt.
    half = len(choices) // 2
    count = half if choices[:half] == choices[half:] and not any(prompts[half:]) else len(choices)
    return prompts[:count], choices[:count], scores[:count]


def _options_in(doc: dict[str, Any]) -> list[str]:
    """What the letters A, B, … stood for, in a task that scores letters as MMLU's does."""
    unordered = any("distractor" in name for name in doc)
    try:
        drafts = [] if unordered else list(draft_records([("doc", doc)], "", NO_OPTIONS))
    except QABenchError:
        drafts = []
    if not drafts:
        raise FlawError(
            "the sample scores letters, and its doc does not show which option each stands for. "
            "Write the answers as an id,answer table."
        )
    texts = {option.label: option.text for option in drafts[0].options}
    letters = [letter(position) for position in range(len(texts))]
    return [texts[label] for label in (letters if set(letters) == set(texts) else texts)]


def _distance(question: Question, doc: dict[str, Any], choices: list[str]) -> tuple[bool, bool]:
    return question.id != doc.get("id"), [option.text for option in question.options] != choices


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings(item)

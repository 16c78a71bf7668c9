"""What lm-evaluation-harness writes with `--log_samples`: a file of samples for each task."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean
from typing import Any

from qa_bench.errors import QABenchError
from qa_bench.exam import Option, Question
from qa_bench.exams.choices import check_count
from qa_bench.exams.draft import Draft, FlawError, letter, quoted
from qa_bench.exams.files import read_lines
from qa_bench.exams.keys import read_key
from qa_bench.exams.records import Record, draft_records
from qa_bench.files.limits import MAX_SCORE
from qa_bench.files.options import NO_OPTIONS, ReadOptions
from qa_bench.files.text import JSON, storable
from qa_bench.imports.answers import Log, Sample, named_by, pair_options, taken_first

FILE_NAME = re.compile(r"(?:samples_)?(?P<task>.*?)(?P<date>_\d{4}-\d\d-\d\dT[\d.-]+)?\.jsonl?.*")
_SAW_SUPPORT = "Its prompts held each question's support text, which gives the answer away."
_ANSWERS = ("answer", "label", "gold")
_FIELD = 10
"""A shorter string may be in a prompt by chance."""

# An option's score, from its log-likelihood, its text and its log-likelihood with no prompt.
_METRICS: dict[str, Callable[[float, str, float], float]] = {
    "acc": lambda score, text, alone: score,
    "acc_norm": lambda score, text, alone: score / len(text) if text else -math.inf,
    "acc_bytes": lambda score, text, alone: score / len(text.encode()) if text else -math.inf,
    "acc_mutual_info": lambda score, text, alone: score - alone,
}


@dataclass(frozen=True)
class _Line:
    """A sample, and what the key and the id are worked out from once the whole file is read."""

    sample: Sample
    number: str
    credit: float | None
    targets: tuple[frozenset[str], frozenset[str]]
    """The right labels if the target is a position, and if it is an answer."""
    draft: Draft
    generated: bool
    saw_support: bool


def is_sample(record: Any) -> bool:
    return isinstance(record, dict) and "doc" in record and bool(_responses(record))


def read_samples(records: Iterable[Record], path: Path, take: str | None) -> Log:
    """`take` names a metric, or one of the filters that extract a generated answer."""
    name = FILE_NAME.fullmatch(path.name)
    task = storable(name["task"] if name else path.stem)
    results = _results(path, name["date"] if name else None)
    delimiter = _within(results, "configs", task, "target_delimiter")
    by_filter: dict[str, list[Record]] = defaultdict(list)
    for place, record in records:
        if not is_sample(record):
            raise QABenchError(f"{path}, {place}: this is not a harness sample. Delete it.")
        by_filter[storable(str(record.get("filter", "none")))].append((place, record))
    kept, metric, figures = _taken(by_filter, take, path)
    lines: dict[tuple[object, ...], _Line] = {}
    for place, record in kept:
        try:
            line = _line(place, record, metric, " " if delimiter is None else str(delimiter))
            if lines.setdefault((line.number, line.sample.question), line) is not line:
                stem = quoted(line.sample.question.stem)
                raise FlawError(f"{stem} is answered twice. Keep one sample.")
        except FlawError as flaw:
            raise flaw.at(path, place) from None
    found = list(lines.values())
    credits = [line.credit for line in found if line.credit is not None]
    model = storable(str(_within(results, "model_name") or ""))
    size = str(_within(results, "n-samples", task, "original"))
    return Log(
        path,
        "lm-eval",
        task,
        model,
        list(_finished(found)),
        ranked=not any(line.generated for line in found),
        accuracy=fmean(credits) if len(credits) == len(found) else None,
        size=int(size) if size.isdecimal() else 0,
        figures=figures,
        caveats=[_SAW_SUPPORT] * any(line.saw_support for line in found),
    )


def _results(samples: Path, date: str | None) -> Any:
    """The summary that the harness wrote at the same moment, if it is still beside the samples."""
    for path in samples.parent.glob(f"*{date}.json") if date else ():
        with suppress(QABenchError, ValueError, RecursionError):
            return JSON.decode("".join(read_lines(path, "utf-8")))
    return None


def _within(value: Any, *names: str) -> Any:
    for name in names:
        value = value.get(name) if isinstance(value, dict) else None
    return value


def _taken(
    by_filter: dict[str, list[Record]], take: str | None, path: Path
) -> tuple[list[Record], str, list[str]]:
    """One filter's samples, the field that holds their credit, and what there was to take."""
    kept = next(iter(by_filter.values()))
    first = kept[0][1]
    if _is_generated(first):
        figures = taken_first(take, list(by_filter), path)
        metrics = ("exact_match", *_strings(first.get("metrics")))
        return by_filter[figures[0]], next((name for name in metrics if name in first), ""), figures
    # Only mutual information needs requests of its own.
    offered = [m for m in _METRICS if m in first or m == take != "acc_mutual_info"]
    figures = taken_first(take, offered or ["acc"], path)
    return kept, figures[0], figures


def _line(place: str, record: dict[str, Any], metric: str, delimiter: str) -> _Line:
    prompts, continuations, likelihoods = _requests(record)
    # For acc_mutual_info the harness asks for every option once more, with no prompt.
    half = len(continuations) // 2
    twice = continuations[:half] == continuations[half:] and not any(prompts[half:])
    count = half if twice else len(continuations)
    doc, alone = record["doc"], likelihoods[count:] or [0.0] * count
    question, labels, draft = _question(doc, prompts[: count or 1], continuations[:count])
    texts = {option.label: option.text for option in question.options}
    shown = replace(
        question, options=tuple(Option(letter(i), texts[x]) for i, x in enumerate(labels))
    )

    def named(answer: str) -> frozenset[str]:
        return frozenset(labels[shown.labels.index(mark)] for mark in named_by(answer, shown))

    if count:
        if count < len(labels):
            raise FlawError(f"there are {count} scores for {len(labels)} options.")
        sized = prompts if len(set(continuations)) == 1 else continuations
        values = [
            _METRICS[metric](likelihoods[i], storable(sized[i]).removeprefix(delimiter), alone[i])
            for i in range(count)
        ]
        # A task may score six letters where a question has five options.
        listed = zip(labels, values, strict=False) if max(values) in values[: len(labels)] else ()
        scores = {label: value for label, value in listed if abs(value) < MAX_SCORE}
    else:
        scores = dict.fromkeys(named(next(_strings(_responses(record)), "")), 1.0)
    target = str(record.get("target", "")).strip()
    by_number = {str(position): label for position, label in enumerate(labels)}
    positions = {by_number.get(number.strip(), "") for number in target.strip("[]").split(",")}
    said = [x for x, text in zip(labels, continuations, strict=False) if text.strip() == target]
    support = str(doc.get("support") or "").strip()
    return _Line(
        Sample(place, question, [*_strings(doc)], scores, metadata=draft.metadata),
        str(record.get("doc_id")),
        _credit(record.get(metric)),
        (
            frozenset(() if "" in positions else positions),
            frozenset(() if said == labels else said[:1] or named(target)),
        ),
        draft,
        generated=not count,
        saw_support=bool(support) and support in prompts[0],
    )


def _responses(record: dict[str, Any]) -> Any:
    return record.get("filtered_resps") or record.get("resps")


def _is_generated(record: dict[str, Any]) -> bool:
    """Whether there is one reply, rather than a log-likelihood for each option."""
    return isinstance(responses := _responses(record), list) and len(responses) == 1


def _requests(record: dict[str, Any]) -> tuple[list[str], list[str], list[float]]:
    """The prompt, continuation and log-likelihood of each option; a lone prompt for a reply."""
    try:
        arguments = record["arguments"]
        if isinstance(arguments, dict):
            # The responses go by number, and a tool that sorts keys puts gen_args_10 before _2.
            names = sorted(arguments, key=lambda name: (len(name), name))
            arguments = [(arguments[name]["arg_0"], arguments[name]["arg_1"]) for name in names]
        prompts = [request[0] + "" for request in arguments]
        record["doc"].keys()
        if _is_generated(record) and not isinstance(arguments[0][1], str):
            return prompts, [], []
        continuations = [request[1] + "" for request in arguments]
        pairs = [r[0] if isinstance(r[0], list) else r for r in _responses(record)]
        scores = [float(score) for score, _ in pairs]
    except (LookupError, TypeError, ValueError, AttributeError):
        scores = []
    if len(scores) < 2 or len(scores) != len(continuations):
        raise FlawError(
            "the sample has no log-likelihood for each option, and no generated answer. Import a "
            "multiple_choice or generate_until task."
        )
    if any(math.isnan(score) or score > MAX_SCORE for score in scores):
        raise FlawError("a log-likelihood is not a number. Run the harness again, in float32.")
    return prompts, continuations, scores


def _credit(value: Any) -> float | None:
    try:
        return float(value)
    except (TypeError, ValueError):
        return None


def _ids(lines: Sequence[_Line]) -> list[str]:
    """The dataset's own, or else numbers from 1, as the exam's file would give."""
    own = [line.sample.question.id for line in lines]
    numbers = [str(int(line.number) + 1) if line.number.isdecimal() else "" for line in lines]
    usable = (ids for ids in (own, numbers) if all(ids) and len(set(ids)) == len(ids))
    return next(usable, [str(number) for number in range(1, len(lines) + 1)])


def _key(lines: Sequence[_Line]) -> Sequence[frozenset[str] | None]:
    """The log writes a position and an option "1" alike, so the harness's own verdicts decide."""
    keys = [key for key in zip(*(line.targets for line in lines), strict=True) if all(key)]
    drafts = [line.draft for line in lines if line.draft.answer]
    for base in (None, 0, 1) if not keys and len(drafts) == len(lines) else ():
        with suppress(QABenchError):
            keys.append(tuple(read_key(drafts, "", ReadOptions(answer_base=base))))

    def agreement(key: Sequence[frozenset[str]]) -> int:
        picks = (max(s.sample.scores, key=s.sample.scores.__getitem__, default="") for s in lines)
        return sum((p in k) == s.credit for p, k, s in zip(picks, key, lines, strict=True))

    return max(keys, key=agreement) if keys else [None] * len(lines)


def _finished(lines: Sequence[_Line]) -> Iterator[Sample]:
    key = _key(lines)
    single = all(right and len(right) == 1 for right in key)
    for line, id_, right in zip(lines, _ids(lines), key, strict=True):
        sample = replace(line.sample, question=replace(line.sample.question, id=id_), right=right)
        # To the harness "b." or "A or B" is no "B". Reading more kindly would not give its figure.
        hedged = single and len(sample.scores) > 1
        if line.generated and line.credit == 0 and (hedged or frozenset(sample.scores) == right):
            sample = replace(sample, scores={})
        yield sample


def _question(
    doc: dict[str, Any], prompts: Sequence[str], continuations: Sequence[str]
) -> tuple[Question, list[str], Draft]:
    """The question, its labels in the harness's order, and the doc as an exam's reader sees it.

    A doc is a row of a dataset, in that dataset's layout. A generative task has no continuations.
    """
    draft, texts = _draft(doc), [*_strings(doc)]
    choices = [continuation.strip() for continuation in continuations]
    if len(set(choices)) == 1 and len(set(prompts)) > 1:
        # As in WinoGrande, each option ends a prompt of its own, and one ending is scored.
        choices = [max(filter(p.rstrip().endswith, texts), key=len, default=p) for p in prompts]
    elif [c.strip("().:").upper() for c in choices] == [letter(i) for i in range(len(choices))]:
        choices = _lettered(doc, draft, prompts[0], texts)
    check_count(len(choices))
    options = tuple(Option(letter(i), storable(text)) for i, text in enumerate(choices))
    if draft is None:
        answer = next((str(doc[name]) for name in _ANSWERS if name in doc), None)
        draft = Draft("", None, storable(_stem(prompts[0], texts, choices)), options, answer)
    question = Question(draft.id or "", draft.stem, draft.options, draft.context)
    if labels := pair_options(question, choices):
        return question, labels, draft
    labels = [option.label for option in options]
    return replace(question, options=options), labels, replace(draft, options=options, slots=())


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str) and value.strip():
        yield value.strip()
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings(item)


def _draft(doc: dict[str, Any]) -> Draft | None:
    try:
        drafts = list(draft_records([("doc", doc)], "", NO_OPTIONS))
    except QABenchError:
        return None
    return drafts[0] if len(drafts) == 1 and drafts[0].stem else None


def _stem(prompt: str, texts: list[str], choices: list[str]) -> str:
    """The doc's fields that the prompt shows, without its instructions and examples."""
    fields = [text for text in dict.fromkeys(texts) if len(text) > _FIELD and text not in choices]
    shown = [text for text in fields if text in prompt]
    whole = [text for text in shown if not any(text != other and text in other for other in shown)]
    return "\n".join(sorted(whole, key=prompt.rindex)) or max(fields, key=len, default=prompt)


def _lettered(doc: dict[str, Any], draft: Draft | None, prompt: str, texts: list[str]) -> list[str]:
    """What A, B, … stood for. A task may shuffle, so the prompt is believed before the doc."""
    ordered = draft and not any(re.search("distractor|incorrect", name.lower()) for name in doc)
    in_doc = {option.label: option.text for option in draft.options} if draft and ordered else {}
    letters = [letter(position) for position in range(len(in_doc))]
    listed = _listed(prompt, [*texts, *in_doc.values()])
    if len(listed) >= max(len(in_doc), 2):
        return listed
    if len(in_doc) < 2:
        raise FlawError(
            "the sample does not show which option each letter stands for. Import a "
            "multiple-choice task, or write the answers as an id,answer table."
        )
    return [in_doc[label] for label in (letters if set(letters) == set(in_doc) else in_doc)]


def _listed(prompt: str, texts: list[str]) -> list[str]:
    """The last run of "A. text", "(B) text", … in a prompt. Those before it are examples."""
    longest_first = sorted(set(texts), key=len, reverse=True)
    last: list[str] = []
    found: list[str] = []
    end = 0
    for mark in re.finditer(r"(?<![A-Za-z0-9])([A-Za-z])[.:)\]]\s*", prompt):
        text = next((text for text in longest_first if prompt.startswith(text, mark.end())), None)
        if mark.start() < end:
            continue
        if text and mark[1].upper() in ("A", letter(len(found))):
            found = [text] if mark[1].upper() == "A" else [*found, text]
            last, end = found if len(found) > 1 else last, mark.end() + len(text)
        elif found and mark[1].upper() == letter(len(found)):
            found = last = []  # the list goes on in words that are not the doc's
    return last

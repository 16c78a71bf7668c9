"""The question in a harness sample. Its `doc` is a row of a dataset, in that dataset's layout."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from qa_bench.errors import QABenchError
from qa_bench.exam import Option, Question
from qa_bench.exams.choices import check_count
from qa_bench.exams.draft import Draft, FlawError, letter
from qa_bench.exams.records import draft_records
from qa_bench.files.options import NO_OPTIONS
from qa_bench.files.text import storable
from qa_bench.imports.matching import pair_options

_ANSWERS = ("answer", "label", "gold")
_FIELD = 10
"""A shorter string may be in a prompt by chance."""


def read_question(
    doc: dict[str, Any], prompts: Sequence[str], continuations: Sequence[str]
) -> tuple[Question, list[str], Draft]:
    """The question, its labels in the harness's order, and the doc as an exam's reader sees it.

    A generative task has no continuations.
    """
    draft, texts = _draft(doc), [*strings(doc)]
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


def strings(value: Any) -> Iterator[str]:
    if isinstance(value, str) and value.strip():
        yield value.strip()
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from strings(item)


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

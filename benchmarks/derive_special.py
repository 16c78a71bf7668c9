"""Derive an exam full of special options by rewriting a real one.

    python -m benchmarks.derive_special DATASET FOLDER

Each special option is right about as often as any other, so its presence gives nothing away.
"All of the above" is never derived: a question with one right answer cannot make it true.
"""

import json
import random
import re
import sys
from dataclasses import replace
from pathlib import Path

from qa_bench.exam import Exam, Option, Question
from qa_bench.exams.datasets import load_exam, splits_of
from qa_bench.special import referents

_PAIR = re.compile(r"(\w+(?: \w+)?) and (\w+(?: \w+)?)\.?")


def rewrite(question: Question, right: str) -> tuple[list[str], str]:
    """Three ordinary options and a special one, and the text that is then right."""
    draws = random.Random(question.id)
    wrong = [option.text for option in question.options if option.text != right]
    draws.shuffle(wrong)
    special_is_right = draws.random() < 0.25
    pair = _PAIR.fullmatch(right)
    if pair and special_is_right and pair[1] != pair[2]:
        texts = draws.sample([pair[1], pair[2], wrong[0]], 3)
        letters = sorted("ABC"[texts.index(part)] for part in pair.groups())
        special = "both {} and {}".format(*letters)
    else:
        texts = draws.sample(wrong[:3] if special_is_right else [right, *wrong[:2]], 3)
        both = "both {} and {}".format(*sorted(draws.sample("ABC", 2)))
        special = both if pair and not special_is_right else "none of the above"
    return [*texts, special], special if special_is_right else right


def derive(exam: Exam) -> Exam:
    questions, key = [], {}
    for question in exam.questions:
        distinct = {option.text for option in question.options}
        if len(distinct) < 4 or len(exam.right(question)) != 1 or referents(question):
            continue
        texts, right = rewrite(question, exam.right(question)[0].text)
        questions.append(replace(question, options=tuple(map(Option, "ABCD", texts))))
        key[question.id] = frozenset("ABCD"[texts.index(right)])
    return replace(exam, questions=tuple(questions), key=key)


if __name__ == "__main__":
    dataset, folder = sys.argv[1], Path(sys.argv[2])
    folder.mkdir(parents=True, exist_ok=True)
    for split in splits_of(dataset):
        lines = (
            json.dumps(record) + "\n" for record in derive(load_exam(dataset, split)).records()
        )
        (folder / f"{split}.jsonl").write_text("".join(lines), encoding="utf-8")

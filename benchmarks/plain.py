"""Programs that benchmarks run: `copy EXAM FILE`, `tied-runs EXAM FOLDER N`."""

import json
import sys
from pathlib import Path
from random import Random


def copy(exam: str, target: str) -> None:
    records = [json.loads(line) for line in Path(exam).read_bytes().splitlines()]
    Path(target).write_text("".join(f"{json.dumps(record)}\n" for record in records), "utf-8")


def tied_runs(file: str, folder: str, count: str) -> None:
    """Systems of rising skill, whose scores are small whole numbers and so often tie."""
    import qa_bench as qb

    exam = qb.load_exam(file)
    for number in range(int(count)):
        draw, skill = Random(number), 2 * number / int(count)
        scores = {
            q.id: [round(draw.gauss(skill * (o in exam.right(q)), 1)) for o in q.options]
            for q in exam.questions
        }

        def score(self, questions, scores=scores):
            return [scores[question.id] for question in questions]

        qb.run_system(
            type(f"System{number}", (qb.Runner,), {"score": score}), exam, workspace=folder
        )


if __name__ == "__main__":
    {"copy": copy, "tied-runs": tied_runs}[sys.argv[1]](*sys.argv[2:])

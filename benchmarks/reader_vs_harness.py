"""`reader` against lm-evaluation-harness: the same causal model, prompt and questions, in float32.

pip install "lm-eval[hf]" && pip install --upgrade chardet  # which lm-eval sets back to 6
python benchmarks/reader_vs_harness.py --dataset arc-easy --rounds 3
"""

import argparse
import sys
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import perf_counter, process_time

import numpy as np

from qa_bench import run_system
from qa_bench.exams.datasets import load_exam
from qa_bench.files.cache import Cache
from qa_bench.parts.declaration import Context
from qa_bench.systems.registry import SYSTEMS

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


@dataclass(frozen=True)
class Result:
    questions: int
    same_choices: int
    largest_difference: float
    """Between the two log-probabilities of any one option."""
    ours: list[float]
    """Seconds in each round, from the questions' text to their scores, the model being loaded."""
    harness: list[float]

    @property
    def agrees(self):
        return self.same_choices >= 0.99 * self.questions

    @property
    def ratios(self):
        return [theirs / ours for ours, theirs in zip(self.ours, self.harness, strict=True)]


def compare(questions, model=MODEL, rounds=3, batch_size=16, clock=perf_counter):
    """Score the questions with each tool in turn, `rounds` times."""
    import torch
    from lm_eval.api.instance import Instance
    from lm_eval.models.huggingface import HFLM

    device = str(torch.accelerator.current_accelerator(check_available=True) or "cpu")
    harness = HFLM(model, dtype="float32", device=device, batch_size=batch_size)

    def by_harness(questions):
        # The prompt of the harness's own ARC tasks, written out here and not taken from `reader`.
        requests = [
            Instance("loglikelihood", {}, (f"Question: {q.stem}\nAnswer:", f" {option.text}"), 0)
            for q in questions
            for option in q.options
        ]
        found = iter(harness.loglikelihood(requests, disable_tqdm=True))
        return [np.array([next(found)[0] for _ in q.options]) for q in questions]

    def by_reader(questions):
        size = reader.batch_size
        batches = (questions[start : start + size] for start in range(0, len(questions), size))
        return [np.array(answer.scores) for batch in batches for answer in reader.score(batch)]

    seconds, scores = {by_reader: [], by_harness: []}, {}
    with TemporaryDirectory() as folder:
        part = SYSTEMS.part({"name": "reader", "model": model, "prompt": "text"})
        reader = part.build(Context(cache=Cache(Path(folder))))
        for tool in seconds:
            tool(questions[:2])
        for _ in range(rounds):
            for tool, times in seconds.items():
                start = clock()
                scores[tool] = tool(questions)
                times.append(clock() - start)
    pairs = list(zip(scores[by_reader], scores[by_harness], strict=True))
    return Result(
        len(questions),
        sum(int(ours.argmax() == theirs.argmax()) for ours, theirs in pairs),
        max(float(np.abs(ours - theirs).max()) for ours, theirs in pairs),
        seconds[by_reader],
        seconds[by_harness],
    )


def same_choices(exam, examples=(), chat=False, model=MODEL):
    """For a prompt that the harness builds by itself: the same choices, and the largest difference.

    `examples` is an exam whose questions both tools show, in its order.
    """
    import datasets
    from lm_eval import simple_evaluate

    def rows(source):
        return datasets.Dataset.from_list(
            [
                {
                    "stem": q.stem,
                    "texts": [option.text for option in q.options],
                    "right": q.options.index(source.right(q)[0]),
                }
                for q in source.questions
            ]
        )

    task = {
        "task": "exam",
        "custom_dataset": lambda **_: {"test": rows(exam), "train": rows(examples or exam)},
        "test_split": "test",
        "fewshot_split": "train",
        "fewshot_config": {"sampler": "first_n"},
        "output_type": "multiple_choice",
        "doc_to_text": "Question: {{stem}}\nAnswer:",
        "doc_to_choice": "texts",
        "doc_to_target": "right",
        "metric_list": [{"metric": "acc"}],
    }
    shape = {
        "num_fewshot": len(examples),
        "apply_chat_template": chat,
        "fewshot_as_multiturn": chat,
    }
    arguments = {"pretrained": model, "dtype": "float32"}
    logged = simple_evaluate("hf", arguments, [task], device="cpu", bootstrap_iters=0, **shape)
    samples = sorted(logged["samples"]["exam"], key=lambda sample: sample["doc_id"])
    theirs = [np.array([each[0] for each in sample["filtered_resps"]]) for sample in samples]
    settings = {"model": model, "prompt": "text", "shots": len(examples), "chat": chat}
    with TemporaryDirectory() as folder:
        run = run_system("reader", exam, train=examples, settings=settings, workspace=folder)
    pairs = list(zip((run.scores[q.id] for q in exam.questions), theirs, strict=True))
    largest = max(float(np.abs(ours - other).max()) for ours, other in pairs)
    return sum(int(ours.argmax() == other.argmax()) for ours, other in pairs), largest


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--dataset", default="arc-easy")
    parser.add_argument("--split", default="dev")
    parser.add_argument("--limit", type=int)
    parser.add_argument("--model", default=MODEL)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--batch-size", type=int, default=16, help="The harness's batch size.")
    parser.add_argument("--cpu-time", action="store_true", help="For a machine that is busy.")
    parser.add_argument(
        "--shots", type=int, default=0, help="Compare choices alone, with examples."
    )
    parser.add_argument("--chat", action="store_true", help="Likewise, with the chat template.")
    given = parser.parse_args()
    exam = load_exam(given.dataset, given.split)
    if given.shots or given.chat:
        exam = exam.sample(given.limit or len(exam))
        examples = load_exam(given.dataset, "train").sample(given.shots) if given.shots else ()
        same, largest = same_choices(exam, examples, given.chat, given.model)
        print(f"Same choice: {same} of {len(exam)} questions; largest difference {largest:.1e}")
        return int(same < 0.99 * len(exam))
    questions = (exam.sample(given.limit) if given.limit else exam).questions
    clock = process_time if given.cpu_time else perf_counter
    result = compare(questions, given.model, given.rounds, given.batch_size, clock)
    print(f"{given.model} on {exam.title}")
    print(f"Same choice: {result.same_choices} of {result.questions} questions")
    print(f"Largest difference in log-probability: {result.largest_difference:.1e}")
    for name, times in (("reader", result.ours), ("lm-evaluation-harness", result.harness)):
        print(f"{name}: {result.questions / median(times):.2f} questions/s")
    ratios = result.ratios
    print(f"Ratio: {median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f}, n={len(ratios)})")
    return 0 if result.agrees else 1


if __name__ == "__main__":
    sys.exit(main())

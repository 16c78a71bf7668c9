"""How long a large report takes to build, open and filter: `python benchmarks/report_speed.py`.

The runs are seeded and synthetic, and harder on the report than real ones: four of the twenty
systems each draw a dozen passages a question, independently, from a corpus of textbook size.
It needs Playwright, and `chromium` on the PATH.
"""

import resource
import shutil
import subprocess
import sys
from pathlib import Path
from string import ascii_lowercase
from tempfile import TemporaryDirectory
from time import perf_counter

import numpy as np
from playwright.sync_api import sync_playwright

from qa_bench.exam import Exam, Option, Question
from qa_bench.files.hashing import digest, exam_contents, exam_hash
from qa_bench.run import Inputs, Manifest, Run
from qa_bench.runs.store import save_run
from qa_bench.runs.workspace import Workspace

QUESTIONS, SYSTEMS, RETRIEVERS, PASSAGES, WORDS = 14_000, 20, 4, 57_468, 40_000
LABELS = "ABCD"
DRAWN = ".question[aria-busy=false]"
# From a change of filter until the list and the first question are painted, in milliseconds.
FILTER = """async ([name, value]) => {
  const field = document.querySelector(`[name=${name}]`), start = performance.now();
  field.value = value;
  field.dispatchEvent(new Event("input", { bubbles: true }));
  while (document.querySelector(".question[aria-busy=true]")) await new Promise(r => setTimeout(r));
  await new Promise(resolve => requestAnimationFrame(() => setTimeout(resolve)));
  return performance.now() - start;
}"""


class Prose:
    """Made-up words with Zipf's frequencies, the commoner ones shorter."""

    def __init__(self, random):
        self.random = random
        lengths = 2 + np.log(np.arange(1, WORDS + 1)).astype(int) * 2 // 3
        self.words = np.array(["".join(random.choice(list(ascii_lowercase), n)) for n in lengths])
        self.shares = np.cumsum(1 / np.arange(1, WORDS + 1))

    def __call__(self, length):
        ranks = self.shares.searchsorted(self.random.random(length) * self.shares[-1])
        return " ".join(self.words[ranks].tolist())


def save_runs(workspace):
    random = np.random.default_rng(0)
    prose = Prose(random)
    corpus = [{"id": f"p{n}", "text": prose(95), "source": prose(5)} for n in range(PASSAGES)]
    questions = tuple(
        Question(f"q{n}", prose(22), tuple(Option(label, prose(5)) for label in LABELS))
        for n in range(QUESTIONS)
    )
    right = random.integers(len(LABELS), size=QUESTIONS)
    key = {q.id: frozenset(LABELS[place]) for q, place in zip(questions, right, strict=True)}
    metadata = {q.id: {"subject": f"subject {n % 5}"} for n, q in enumerate(questions)}
    exam = Exam("synthetic", "dev", questions, key, metadata)

    def passages():
        found = zip(random.integers(PASSAGES, size=12), LABELS * 3, strict=True)
        return {"passages": [corpus[n] | {"scores": {o: random.random()}} for n, o in found]}

    def words():
        neighbour = {"id": "t", "stem": prose(22), "answer": prose(5), "similarity": 0.5}
        return {"neighbours": [neighbour], "dropped": prose(12).split()}

    for number in range(SYSTEMS):
        name = f"system-{number}"
        scores = random.normal(size=(QUESTIONS, len(LABELS))).astype(np.float32)
        scores[np.arange(QUESTIONS), right] += number / 12
        manifest = Manifest(
            identity=digest(name),
            inputs=Inputs(system=name, exam=exam_contents(exam)),
            system=name,
            dataset=exam.name,
            split=exam.split,
            exam_hash=exam_hash(exam),
        )
        evidence = {id_: passages() if number < RETRIEVERS else words() for id_ in key}
        by_id = dict(zip(key, scores, strict=True))
        save_run(workspace, Run(name, manifest, exam, by_id, evidence))


def browse(report, chromium):
    """Seconds until the first question is drawn, and for the slowest of five filters."""
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page()
        start = perf_counter()
        page.goto(report.as_uri())
        page.wait_for_selector(DRAWN)
        opened = perf_counter() - start
        filters = [
            *(("search", "q23"), ("search", "e"), ("right", "system-7")),
            *(("wrong", "system-0"), ("slice", "subject: subject 3")),
        ]
        return opened, max(page.evaluate(FILTER, change) for change in filters) / 1000


def main():
    chromium = shutil.which("chromium") or sys.exit("There is no chromium on the PATH.")
    with TemporaryDirectory() as folder:
        save_runs(Workspace(Path(folder)))
        start = perf_counter()
        command = [sys.executable, "-m", "qa_bench", "report", "--workspace", folder]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        built = perf_counter() - start
        cpu = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        report = Path(folder) / "report.html"
        opened, filtered = browse(report, chromium)
        print(f"{QUESTIONS:,} questions, {SYSTEMS} systems")
        print(f"Build   {built:.1f} s ({cpu:.1f} s of CPU)")
        print(f"Size    {report.stat().st_size / 1e6:.1f} MB")
        print(f"Open    {opened:.2f} s")
        print(f"Filter  {filtered:.2f} s")


if __name__ == "__main__":
    main()

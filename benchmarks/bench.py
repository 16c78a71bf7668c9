"""The workspace that benchmarks share, and their inputs."""

import json
import random
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import count, islice
from pathlib import Path
from typing import Any

from benchmarks.measure import Cost, python, show
from qa_bench.exams.datasets import load_exam


@dataclass
class Bench:
    data: Path
    folder: Path
    rounds: int
    scale: float
    disagreed: bool = False

    def size(self, full: int) -> int:
        return max(round(full * self.scale), 20)

    def command(self, *words: object) -> Cost:
        return python("qa_bench", *words, "--workspace", self.folder)

    def run(self, system: str, dataset: Path, *words: object) -> Cost:
        return self.command(
            "run", "--system", system, "--dataset", dataset, "--force", "--json", *words
        )

    def agree(self, what: str, agreed: bool, figure: str) -> None:
        show(what, f"{'agree' if agreed else 'DISAGREE'}: {figure}")
        self.disagreed |= not agreed

    def write(self, name: str, records: Iterable[object]) -> Path:
        path = self.folder / name
        if not path.exists():
            with path.open("w", encoding="utf-8") as file:
                file.writelines(f"{json.dumps(record)}\n" for record in records)
        return path

    def texts(self) -> Iterator[str]:
        for path in sorted((self.data / "textbooks").rglob("*.jsonl")):
            for line in path.read_bytes().splitlines():
                yield json.loads(line)["contents"]

    def corpus(self, copies: int = 1) -> Path:
        """The textbooks, so many times over."""
        if copies == self.scale == 1:
            return self.data / "textbooks"
        size = self.size(sum(1 for _ in self.texts()))
        texts = (text for _ in range(copies) for text in islice(self.texts(), size))
        return self.write(f"corpus-{copies}.jsonl", passages(texts))

    @cached_property
    def index(self) -> Path:
        return Path(self.command("index", self.corpus(), "--name", "textbooks").output.strip())

    def split(self, split: str) -> Path:
        records = list(load_exam(self.data / "arc-easy", split).records())
        return self.write(f"arc-easy-{split}.jsonl", records[: self.size(len(records))])

    def questions(self, number: int) -> Path:
        """ARC-Easy's training questions and then, to make up the number, altered copies of them."""
        return self.write(f"questions-{number}.jsonl", islice(self._questions(), number))

    def _questions(self) -> Iterator[dict[str, Any]]:
        records = list(load_exam(self.data / "arc-easy", "train").records())
        words = [word for record in records for word in record["stem"].split()]
        draw = random.Random(0)
        for copy in count():
            for record in records:
                # Two more words, so that no engine can answer a copy from memory.
                extra = draw.choices(words, k=2 if copy else 0)
                stem = " ".join([*extra, record["stem"]])
                yield {**record, "id": f"{record['id']}-{copy}", "stem": stem}


def passages(texts: Iterable[str]) -> Iterator[dict[str, str]]:
    return ({"id": f"p{number}", "contents": text} for number, text in enumerate(texts))

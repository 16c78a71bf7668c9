"""An experiment's own tables take the reading passage as the unit."""

import json
from pathlib import Path

SYSTEM = """
from qa_bench.settings import Settings
from qa_bench.systems.runner import Runner

class Reach(Settings):
    passages: int = 0

class Reader(Runner):
    settings: Reach

    def score(self, questions):
        return [[int(q.context.split()[1]) < self.settings.passages, 0.5] for q in questions]
"""
CONFIG = """
pool = "stories"
[published]
source = "a paper"
[exams.stories]
[[systems]]
system = "reader.py:Reader"
grid.passages = [8, 12]
[[systems]]
system = "reader.py:Reader"
settings.passages = 8
"""


def test_the_grid_the_pool_and_the_published_table(cli):
    Path("reader.py").write_text(SYSTEM)
    Path("study.toml").write_text(CONFIG)
    Path("stories").mkdir()
    for split in ("dev", "test"):
        rows = "".join(f"Story {n // 5} of {split},Question {n}?,yes,no,A\n" for n in range(100))
        Path("stories", f"{split}.csv").write_text("context,question,A,B,answer\n" + rows)
    assert (
        " ".join(cli("experiment", "study.toml").stdout.split()).count(
            "take the passage as the unit"
        )
        == 1
    )
    for name in ("grid-*", "pooled", "published"):
        (file,) = Path("reports/study").glob(f"{name}.md")
        assert "60.0 (38.7, 78.1)" in file.read_text()  # Wilson's interval for 12 of 20
        assert "take the passage as the unit" in file.read_text()
        if name != "published":
            assert json.loads(file.with_suffix(".json").read_text())[1]["p"] == 2 / 2**4


def test_a_pool_judges_every_row_by_one_metric(cli):
    rows = "".join(f"{n},Which {n}?,x,y,z,AC\n" for n in range(8))
    Path("sets.csv").write_text("id,question,A,B,C,answer\n" + rows)
    Path("sets.py").write_text(
        "import qa_bench as qb\n"
        "class Sets(qb.Runner):\n"
        "    needs = classmethod(lambda cls, settings: qb.Needs(sets=True))\n"
        "    def score(self, questions): return [[1, 0, 0] for _ in questions]\n"
    )
    systems = '[[systems]]\nsystem = "first"\n[[systems]]\nsystem = "sets.py:Sets"\n'
    Path("study.toml").write_text('pool = "sets.csv"\n[exams."sets.csv"]\n' + systems)
    cli("experiment", "study.toml")
    pooled = json.loads(Path("reports/study/pooled.json").read_text())
    assert [row["Exact (95% CI)"] for row in pooled] == [0, 0]

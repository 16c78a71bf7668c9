"""Fixtures that tests of every package share."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, settings
from typer.testing import CliRunner

from qa_bench.cli.app import app
from qa_bench.exam import Exam, Option, Question
from qa_bench.files.hashing import digest, exam_contents, exam_hash
from qa_bench.run import Inputs, Manifest, Run
from qa_bench.runs.store import default_name
from qa_bench.runs.workspace import Workspace
from tests.mock_server import serve

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=50,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def pytest_terminal_summary(terminalreporter):
    """CI runs what the light install skipped again, with the extras."""
    if file := os.environ.get("QA_BENCH_SKIPPED"):
        skipped = terminalreporter.stats.get("skipped", ())
        functions = dict.fromkeys(report.nodeid.partition("[")[0] for report in skipped)
        Path(file).write_text("".join(f"{name}\n" for name in functions), encoding="utf-8")


@pytest.fixture(scope="session")
def real_data():
    """The folder of public exams and textbooks."""
    if "QA_BENCH_DATA" not in os.environ:
        pytest.skip("set QA_BENCH_DATA to the folder of real data")
    return Path(os.environ["QA_BENCH_DATA"]).resolve()


@pytest.fixture
def workspace(tmp_path, monkeypatch):
    """An empty workspace, which is also the current folder."""
    monkeypatch.chdir(tmp_path)
    return Workspace(tmp_path)


@pytest.fixture
def faulty():
    """A chat server that plays its `script`, and keeps its `requests`."""
    with serve() as server:
        yield server


@pytest.fixture
def cli(workspace):
    """Call the command in this process, in an empty workspace, and check its exit status."""

    def call(*words, status=0):
        result = CliRunner().invoke(app, [str(word) for word in words], catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return call


@pytest.fixture(scope="session")
def command():
    """Run the command as a process of its own, and check its exit status."""

    def call(*words, cwd, status=0, env=None):
        result = subprocess.run(
            [sys.executable, "-m", "qa_bench", *map(str, words)],
            cwd=cwd,
            env={**os.environ, **(env or {})},
            capture_output=True,
            encoding="utf-8",
        )
        assert result.returncode == status, result.stderr
        return result

    return call


@pytest.fixture(scope="session")
def make_exam():
    """An exam from rows of (stem, option texts, right letters), with ids q1, q2, …"""

    def make(rows, *, name="exam", split="dev", metadata=None):
        questions, key = [], {}
        for number, (stem, texts, right) in enumerate(rows, 1):
            options = tuple(Option(chr(65 + i), text) for i, text in enumerate(texts))
            questions.append(Question(f"q{number}", stem, options))
            key[f"q{number}"] = frozenset(right)
        return Exam(name, split, tuple(questions), key, metadata or {})

    return make


@pytest.fixture(scope="session")
def make_run():
    """An unsaved run from a row of scores per question; None leaves the question out."""

    def make(exam, rows, *, system="mine", name=None, seed=None, evidence=None, **fields):
        scores = {
            question.id: np.array(row, np.float32)
            for question, row in zip(exam.questions, rows, strict=True)
            if row is not None
        }
        inputs = Inputs(
            system=system,
            exam=exam_contents(exam),
            seed=seed,
            settings=fields.get("settings", {}),
            index=fields.get("index"),
        )
        manifest = Manifest(
            identity=digest(inputs.model_dump()),
            inputs=inputs,
            system=system,
            dataset=exam.name,
            split=exam.split,
            exam_hash=exam_hash(exam),
            named=name is not None,
            **fields,
        )
        return Run(name or default_name(manifest), manifest, exam, scores, evidence or {})

    return make

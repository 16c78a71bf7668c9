"""The two promises: programs keep working, and stored runs and indexes keep opening."""

import inspect
import json
import shutil
from pathlib import Path

import pytest
from typer.main import get_command

import qa_bench as qb
from qa_bench.cli.app import app
from qa_bench.corpus.settings import CorpusSettings
from qa_bench.parts.part import Spec
from qa_bench.retrieval.registry import RETRIEVERS
from qa_bench.settings import setting_text
from qa_bench.systems.registry import SYSTEMS

FIXTURES = Path(__file__).parent / "fixtures"


def parameters(function):
    """Names in order, with a star before those that must be named."""
    words = []
    for parameter in inspect.signature(function).parameters.values():
        if parameter.kind is parameter.KEYWORD_ONLY and "*" not in words:
            words.append("*")
        words.append(parameter.name + "=" * (parameter.default is not parameter.empty))
    return " ".join(words)


def surface():
    for name in ("Runner.fit", "Runner.score", "Runner.needs", "Retriever.search", "Exam.right"):
        owner, method = name.split(".")
        yield f"python {name}({parameters(getattr(getattr(qb, owner), method))})"
    for name in qb.__all__:
        plain = name in ("QABenchError", "Settings", "Context", "Run")
        yield f"python {name}" + ("" if plain else f"({parameters(getattr(qb, name))})")
    for name, command in get_command(app).commands.items():
        words = [word for parameter in command.params for word in parameter.opts]
        yield f"command {name}: {' '.join(words)}"
    models = {
        prefix + name: registry.settings_model(registry.find(name)[1])
        for prefix, registry in (("", SYSTEMS), ("retriever=", RETRIEVERS))
        for name in registry.built_in
    }
    for name, model in {**models, "index": CorpusSettings}.items():
        fields = (f"{key}={setting_text(f.default)}" for key, f in model.model_fields.items())
        yield f"settings {name}: {' '.join(fields)}".strip()


def test_the_public_surface_is_as_pinned():
    """Add to the file when the surface grows. Whatever stands in it must keep working."""
    assert list(surface()) == (FIXTURES / "public_surface.txt").read_text().splitlines()


@pytest.mark.parametrize("line", (FIXTURES / "flat_keys.txt").read_text().splitlines())
def test_every_released_flat_key_is_taken_and_keeps_its_default(line):
    system, *words = line.split()
    given = dict(word.split("=") for word in words)
    assert SYSTEMS.part(Spec(system, given)) == SYSTEMS.part(system)


@pytest.mark.parametrize("version", sorted((FIXTURES / "stored").iterdir()), ids=lambda p: p.name)
def test_a_stored_run_and_index_open_whole(cli, workspace, version):
    shutil.copytree(version, workspace.root, dirs_exist_ok=True)
    stored = qb.load_run("stored")
    expected = json.loads((version / "expected.json").read_text())
    assert {key: qb.evaluate(stored)[key] for key in expected} == pytest.approx(expected)
    assert all(stored.evidence[question.id]["passages"] for question in stored.exam.questions)
    cli("report", "-o", "report.html")
    assert f"{100 * expected['accuracy']:.1f}" in Path("report.html").read_text(encoding="utf-8")
    again = qb.run_system("lucene", stored.exam, index="stored", force=True)
    for id_, scores in stored.scores.items():
        assert again.scores[id_] == pytest.approx(scores, abs=1e-3)


def test_a_stored_retrieval_opens_whole_and_serves_as_a_retriever(workspace):
    shutil.copytree(FIXTURES / "stored/runs-2", workspace.root, dirs_exist_ok=True)
    stored = qb.load_run("stored-retrieval")
    assert qb.evaluate(stored)["map"] == pytest.approx(0.95)
    again = qb.retrieve("stored-retrieval", stored.exam, index="stored", hits=5)
    assert qb.evaluate(again)["map"] == pytest.approx(0.95)

"""One question put to several systems, without leaving a run behind."""

from collections.abc import Sequence
from dataclasses import replace
from string import ascii_uppercase

from qa_bench.errors import QABenchError
from qa_bench.exam import Exam, Option, Question
from qa_bench.exams.catalogue import STARTER
from qa_bench.models.kept_replies import finish_command
from qa_bench.progress import log
from qa_bench.run import Run
from qa_bench.runs.execution import run_aside
from qa_bench.runs.indexes import index_names
from qa_bench.runs.request import Request
from qa_bench.runs.resolution import request_training
from qa_bench.runs.workspace import Workspace
from qa_bench.systems.registry import SYSTEMS


def typed_question(stem: str, options: Sequence[str]) -> Question:
    if len(options) == 1 or len(options) > len(ascii_uppercase):
        raise QABenchError("Give from 2 to 26 options, each with -o.")
    if not all(text.strip() for text in (stem, *options)):
        raise QABenchError("The stem and each option need some text.")
    return Question("question", stem, tuple(map(Option, ascii_uppercase, options)))


def ask(
    workspace: Workspace, question: Question, systems: Sequence[str], shared: Request
) -> list[Run]:
    """A run of one question for each system, written as `name key=value …`.

    Each takes those of `shared.settings` that it has, and learns from `shared`'s training exam.
    """
    specs = [SYSTEMS.read(system) for system in systems]
    takers = {k: [s for s in specs if SYSTEMS.takes(s, k)] for k in shared.settings}
    # With no index of the user's own, an exam called "starter" gets the starter's.
    own = set(index_names(workspace)) - {STARTER}
    exam = Exam("question" if own else STARTER, "", (question,))
    train = request_training(shared)
    runs = []
    for text, spec in zip(systems, specs, strict=True):
        given = {k: v for k, v in shared.settings.items() if spec in (takers[k] or specs)}
        asked = replace(shared, system=spec.name, settings={**given, **spec.settings})
        asked = replace(asked, dataset=exam, train=[train] if train else [])
        runs.append(replace(run_aside(workspace, asked), name=str(text)))
    finish_command(workspace.cache, shared.token)
    if not shared.train and any(run.manifest.train for run in runs):
        log.info("Systems that learn used the starter exam. Name your own with --train.")
    return runs

"""A system's controls: itself with no passages, with random ones, and with the gold evidence."""

from dataclasses import replace

from qa_bench.errors import QABenchError
from qa_bench.parts.part import Part
from qa_bench.progress import log
from qa_bench.retrieval.registry import RETRIEVERS
from qa_bench.run import CONTROLS, Run
from qa_bench.running.request import Request


def reads_passages(system: Part) -> bool:
    """A solver that only adds up a retriever's scores can do nothing with a control's passages."""
    return "retriever" in system.held and "passages" in type(system.settings).model_fields


def with_retriever(system: Part, name: str) -> Part:
    update: dict[str, object] = {"retriever": RETRIEVERS.part(name)}
    if name == "none":  # so that all closed-book controls are one run
        update["passages"] = type(system.settings).model_fields["passages"].default
    return replace(system, settings=system.settings.model_copy(update=update))


def control_requests(request: Request) -> dict[str, Request]:
    """By the control's name. Random and gold passages need an index to come from."""
    system = request.part
    if not reads_passages(system):
        raise QABenchError(
            f"Controls are for a system that reads passages, and {system.name} does not. Use "
            "--system reader with a retriever."
        )
    retriever = system.held["retriever"]
    if retriever.name in CONTROLS:
        raise QABenchError(
            f"Controls are compared with a real retriever, and this run's is {retriever.name}. "
            "Name one, as in --set retriever=lucene."
        )
    index = request.index or retriever.needs.index_name
    plain = replace(request, settings={}, index=index, name=None, label=None, rotate=False)
    names = CONTROLS if retriever.needs.index else CONTROLS[:1]
    return {name: replace(plain, system=with_retriever(system, name)) for name in names}


def is_possible(control: str, run: Run) -> bool:
    if control == "gold" and not run.gold:
        log.warning(
            "Warning: the corpus holds no gold evidence for %s, so the gold control is left out.",
            run.exam.title,
        )
    return control != "gold" or bool(run.gold)

"""A system's controls: itself with no passages, with random ones, and with the gold evidence."""

from dataclasses import replace

from qa_bench.errors import QABenchError
from qa_bench.parts.part import Part
from qa_bench.progress import log
from qa_bench.retrieval.registry import RETRIEVERS
from qa_bench.run import CONTROLS, Run
from qa_bench.running.request import Request
from qa_bench.systems.registry import RETRIEVE


def with_retriever(system: Part, name: str) -> Part:
    update: dict[str, object] = {"retriever": RETRIEVERS.part(name)}
    if name == "none" and (count := type(system.settings).model_fields.get("passages")):
        update["passages"] = count.default  # so that all closed-book controls are one run
    return replace(system, settings=system.settings.model_copy(update=update))


def control_requests(request: Request) -> dict[str, Request]:
    """By the control's name. Random and gold passages need an index to come from."""
    system = request.part
    retriever = system.held.get("retriever")
    if retriever is None or system.name == RETRIEVE:
        raise QABenchError(
            f"Controls replace the retriever of a system that reads passages, and {system.name} "
            "is none. Use them with reader or lucene."
        )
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

"""From a request to a job: its exams loaded, its index opened, and its parts' needs met."""

import re
from collections.abc import Callable
from dataclasses import replace
from itertools import islice
from threading import Lock
from typing import Any

from qa_bench.errors import QABenchError
from qa_bench.exam import Exam, Gold
from qa_bench.exams.datasets import load_exam, load_train_argument, load_training
from qa_bench.exams.merging import merge_exams
from qa_bench.exams.trec import with_evidence
from qa_bench.language import check_language
from qa_bench.parts.declaration import Context
from qa_bench.parts.part import Part
from qa_bench.passage import locate
from qa_bench.retrieval.index import Index
from qa_bench.runs.gold_places import gold_passages
from qa_bench.runs.indexes import resolve_index
from qa_bench.runs.job import Job, uses_key
from qa_bench.runs.request import Request, member_parts
from qa_bench.runs.workspace import Workspace
from qa_bench.systems.registry import RETRIEVE


def resolve(workspace: Workspace, request: Request, dataset: object = None) -> Job:
    """Check the request and load its inputs, all but its members' scores.

    `dataset` is where an exam that is already loaded came from.
    """
    if request.runs != workspace.runs:
        request = replace(request, runs=workspace.runs)
    system, needs = request.part, request.part.needs
    language = check_language(request.language) if request.language else None
    exam = request_exam(request)
    _check_fairness(request, exam)
    _check_depth(system)
    for part in system.walk():  # so that a refusal comes before any reply is paid for
        part.kind.check_exam(part.settings, exam.questions)
    train = request_training(request) if needs.train else None
    if needs.train is True and train is None:
        raise QABenchError(
            f"{system} learns from a training exam, and {exam.name} brings none. Name one "
            "with --train, or give --dataset a folder that has a train file."
        )
    index, cache = None, workspace.cache
    # Passages that come from outside are judged against an index too, if one is named.
    if needs.index or (request.index and _finds_passages(system)):
        name = request.index or needs.index_name
        index = resolve_index(workspace, name, language, exam, dataset or request.dataset)
    if train and needs.training_gold:
        held = gold_passages(train, index, cache) if train.gold else {}
        gold = {id_: tuple(Gold(passage.id) for passage in own) for id_, own in held.items()}
        taught = replace(train, gold=gold)
    context = Context(
        cache=cache,
        seed=request.seed,
        language=language or (index.language if index else "en"),
        opened_index=index,
        train=taught if train and needs.training_gold else None,
        gold=gold_passages(exam, index, cache) if needs.gold else {},
        task=exam.task,
        by_document=system.name == RETRIEVE and _ranks_documents(system, exam, index),
        key=(exam.key or {}) if uses_key(system) else {},
        sets=needs.sets and exam.answering == "set",
        command=request.token,
        reuse=request.reuse,
        force=request.force,
        passages=request.passages,
        repeated=request.rotate,
    )
    return Job(request, system, exam, train, context)


def _ranks_documents(system: Part, exam: Exam, index: Index | None) -> bool:
    """Whether whole documents are judged, the index has cut them, and a deeper search is cheap."""
    retriever: Any = system.held["retriever"]
    if not index or index.command is None or retriever.provenance.opaque:
        return False
    pieces = (piece for own in exam.gold.values() for piece in own)
    judged = (piece.is_document and not re.search(r"#\d", piece.doc) for piece in pieces)
    cut = (locate(id_)[1] for id_ in islice(index.ids(), 1000))
    return not retriever.settings.reranks and any(judged) and any(cut)


def _finds_passages(system: Part) -> bool:
    retriever = system.held.get("retriever")
    return retriever.provenance.opaque if retriever else system.name == "service"


def _check_depth(system: Part) -> None:
    """Retrievers that are fused each find at least as many passages as are asked for."""
    retriever: Any = system.held.get("retriever")
    if retriever and retriever.is_ours and "depth" in (settings := retriever.settings).changed():
        usual, asked = type(settings).model_fields["depth"].default, system.needs.passages
        if max(settings.depth, usual) <= asked:
            raise QABenchError(
                f"`depth` changes nothing unless it is over the {asked} hits wanted."
            )


def _check_fairness(request: Request, exam: Exam) -> None:
    kind: Any = request.part.kind
    if exam.task != "choice" and request.part.is_ours and not kind.open_ended:
        fit = "`qa-bench retrieve`" if exam.task == "retrieval" else "reader, extractive or service"
        raise QABenchError(
            f"{request.part.name} chooses among options, and {exam.title} has none. Use {fit}. If "
            "the file has options, name their columns with --columns options=…"
        )
    if request.rotate and exam.task != "choice":
        raise QABenchError(f"{exam.title} has no options to rotate.")
    if request.judge and (exam.task != "text" or request.part.name == RETRIEVE):
        raise QABenchError(f"--judge marks written answers, and this run on {exam.title} has none.")
    if any(member.name == RETRIEVE for member in member_parts(request.part)):
        raise QABenchError("A retrieval answers no question, so it cannot be a member.")
    if request.rotate and request.part.name == RETRIEVE:
        raise QABenchError("A retrieval chooses no option, so it cannot be rotated.")
    if uses_key(request.part) and request.part.name != RETRIEVE:
        raise QABenchError(
            "A retriever with query=answer searches for the right option, so no system may read "
            "what it finds. Use it with `qa-bench retrieve`, or choose query=options."
        )
    if uses_key(request.part) and not exam.key:
        raise QABenchError(f"query=answer needs a key, and {exam.title} has none.")


def request_exam(request: Request) -> Exam:
    exam = request.dataset
    if isinstance(exam, Exam):
        exam.check()
    else:
        exam = load_exam(exam, request.split, request.reading)
    if request.evidence is not None:
        exam = with_evidence(exam, request.evidence)
    if request.limit is not None and request.limit < 1:
        raise QABenchError("--limit must be 1 or more.")
    return exam.sample(request.limit) if request.limit else exam


def request_training(request: Request) -> Exam | None:
    """The exams that `--train` names, merged, or else the dataset's own training split."""
    if request.train:
        exams = [
            exam if isinstance(exam, Exam) else load_train_argument(exam, request.reading)
            for exam in request.train
        ]
    elif isinstance(request.dataset, Exam):
        return None
    else:
        own = load_training(request.dataset, request.reading, examples=request.part.needs.examples)
        exams = [own] if own else []
    for exam in exams:
        exam.check()
        if not (exam.key or exam.references or exam.task == "retrieval"):
            raise QABenchError(f"The training exam {exam.title} has no key to learn from.")
    return merge_exams(exams) if len(exams) > 1 else next(iter(exams), None)


class ExamCache:
    """It does not see a file change, so it must not outlive the command."""

    def __init__(self) -> None:
        self._exams: dict[object, Exam | None] = {}
        self._lock = Lock()

    def resolve(self, workspace: Workspace, request: Request) -> Job:
        if any(isinstance(exam, Exam) for exam in (request.dataset, *request.train)):
            return resolve(workspace, request)
        needs = request.part.needs
        exam = self._once(request_exam, request, request.split, request.limit, request.evidence)
        details = (needs.examples, *request.train)
        train = self._once(request_training, request, *details) if needs.train else None
        assert exam is not None
        loaded = replace(
            request,
            system=request.part,
            dataset=exam,
            limit=None,
            evidence=None,
            train=[train] if train else [],
        )
        return replace(resolve(workspace, loaded, request.dataset), request=request)

    def _once(
        self, load: Callable[[Request], Exam | None], request: Request, *details: object
    ) -> Exam | None:
        key = (load, request.dataset, request.reading, *details)
        with self._lock:
            if key not in self._exams:
                self._exams[key] = load(request)
            return self._exams[key]

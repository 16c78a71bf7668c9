"""A run's gold evidence. It is no part of the run's identity unless a part is given it."""

from dataclasses import replace

from qa_bench.errors import QABenchError
from qa_bench.exam import Exam, Gold
from qa_bench.exams.draft import quoted
from qa_bench.files.cache import Cache
from qa_bench.progress import log
from qa_bench.retrieval.gold import MatchedGold, match_gold
from qa_bench.retrieval.lucene.index import Index
from qa_bench.run import Run
from qa_bench.runs.folder import with_rankings
from qa_bench.runs.job import Job


def gold_to_measure(job: Job) -> MatchedGold | None:
    """For a job that retrieves, on an exam that has evidence."""
    exam, index = job.exam, job.context.opened_index
    retriever = job.system.held.get("retriever")
    if not exam.gold or retriever is None or (retriever.name == "none" and not job.retrieves):
        return None
    matched = match_gold(exam, index, job.context.cache)
    if not matched.passages and (mismatch := _mismatch(exam, index)):
        if job.retrieves or job.request.evidence:
            raise QABenchError(mismatch)
        log.info("%s So recall is not measured.", mismatch.partition(":")[0] + ".")
    return matched


def with_gold(run: Run, job: Job, matched: MatchedGold | None) -> Run:
    """A run that is repeated without `--evidence` keeps what it was given before."""
    if matched is None:
        return run
    used = sorted({*run.manifest.cache, *job.context.cache.used})
    update: dict[str, object] = {"gold": matched.counts, "cache": used}
    if run.manifest.gold != matched.counts:
        update["commands"] = job.manifest.commands
    manifest = run.manifest.model_copy(update=update)
    exam = replace(run.exam, gold=job.exam.gold)
    return with_rankings(replace(run, manifest=manifest, exam=exam, gold=matched.passages))


def required_gold(exam: Exam, index: Index | None, cache: Cache) -> MatchedGold:
    if not exam.gold:
        raise QABenchError(
            f"This retriever needs gold evidence, and {exam.title} has none. Put its qrels in the "
            f"exam's folder as {exam.split or '<split>'}.qrels, or name a column of text with "
            "--columns evidence=HEADER."
        )
    matched = match_gold(exam, index, cache)
    if not matched.passages:
        raise QABenchError(
            _mismatch(exam, index)
            or f"The corpus holds none of the gold evidence of {exam.title}. Index one that does."
        )
    return matched


def with_gold_ids(exam: Exam, index: Index | None, cache: Cache) -> Exam:
    """The exam with its evidence as ids of the index's passages."""
    passages = required_gold(exam, index, cache).passages
    ids = {id_: tuple(Gold(doc=passage.id) for passage in own) for id_, own in passages.items()}
    return replace(exam, gold=ids)


def _mismatch(exam: Exam, index: Index | None) -> str | None:
    """Ids that match nothing are a mistake. Text that matches nothing is the corpus's failure."""
    ids = (gold.doc for each in exam.gold.values() for gold in each if gold.doc)
    if index is None or (example := next(ids, None)) is None:
        return None
    return (
        f"The gold evidence names no passage of the index {index.name}: its ids are like "
        f"{quoted(example)}, and the index's like {quoted(next(index.passages()).id)}. Give "
        "--index the corpus that was judged."
    )

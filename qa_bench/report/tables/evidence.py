"""What tables say of gold evidence."""

from qa_bench.report.tables.figures import counted
from qa_bench.run import Run

NO_EVIDENCE = "give qrels with --evidence FILE, or a column of text with --columns evidence=HEADER"


def held_text(run: Run) -> str:
    """How much of the gold evidence its corpus holds, for a run on an exam that has some."""
    gold = run.manifest.gold
    assert gold is not None
    pieces = f"{counted(gold.pieces, 'piece')} of gold evidence"
    held = f"the corpus holds {gold.held:,} of {pieces}"
    if run.manifest.index is None:
        held = f"no index was searched, so {gold.held:,} of {pieces} are taken on trust"
    return f"{held}; {len(run.gold):,} of {counted(len(run.exam), 'question')} judged"

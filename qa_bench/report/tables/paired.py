"""The columns that test each row of a table against one of them."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from qa_bench.evaluation.metrics import Metric
from qa_bench.evaluation.statistics import ALPHA, POWER, Paired
from qa_bench.report.table import NOTHING, Cell
from qa_bench.report.tables.figures import about_cell, counted, p_cell, score_cell
from qa_bench.report.tables.layout import Columns, Layout

_POWER = (
    "Detectable: the smallest true Δ that this many questions could show. Needed: about how many "
    f"questions the Δ seen needs. Both are for {POWER:.0%} power, before Holm's correction."
)


def paired_columns(
    tests: Sequence[tuple[Paired, float] | str],
    reference: str,
    metric: Metric,
    layout: Layout,
    remarks: Sequence[str] = (),
) -> Columns:
    """For each row, its test and its corrected p, or a word that says why it has none.

    What the exam could have shown is usual only where some difference is not significant.
    """

    def cells(cell: Callable[[Paired, float], Cell], worded: bool = False) -> list[Cell]:
        return [
            Cell(None, test if worded else NOTHING) if isinstance(test, str) else cell(*test)
            for test in tests
        ]

    def delta(test: Paired, p_holm: float) -> Cell:
        interval = test.interval if layout.intervals else None
        mark = "" if p_holm > ALPHA else "▲" if test.delta > 0 else "▼"
        return replace(score_cell(test.delta, metric, interval, signed=True), marks=mark)

    corrected = [test[1] for test in tests if not isinstance(test, str)]
    marked = f"▲ ▼ Significantly above or below {reference} (Holm ≤ {ALPHA:g})."
    method = (
        f"Δ and p: paired sign-flip test against {reference}. Holm: p corrected over this table's "
        f"{counted(len(corrected), 'other row')}."
    )
    notes = [method, *remarks]
    columns = Columns()
    significant = any(p <= ALPHA for p in corrected)
    columns.add("delta", layout.header("Δ"), cells(delta, True), [marked] * significant + notes)
    columns.add("p", "p", cells(lambda test, _: p_cell(test.p)), notes)
    columns.add("holm", "Holm", cells(lambda _, p_holm: p_cell(p_holm)), notes)
    undecided = any(p > ALPHA for p in corrected)
    columns.add(
        "detectable",
        "Detectable",
        cells(lambda test, _: score_cell(test.detectable, metric)),
        [_POWER],
        usual=undecided,
    )
    columns.add(
        "needed",
        "Needed",
        cells(lambda test, _: about_cell(test.needed)),
        [_POWER],
        usual=undecided,
    )
    return columns

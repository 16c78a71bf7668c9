"""What `check` and `items` find, as tables and for other programs."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from qa_bench.evaluation.board import Board
from qa_bench.evaluation.gate import Gate
from qa_bench.evaluation.items import FEWEST_JUDGES, Items
from qa_bench.progress import log
from qa_bench.report.columns import exam_notes
from qa_bench.report.render import json_text, render
from qa_bench.report.table import (
    NOTHING,
    Cell,
    Table,
    Value,
    counted,
    decimal_cell,
    excerpt,
    make_table,
    one_line,
    record_table,
    score_cell,
)

_SHOWN = 20
_DETECTABLE = "The smallest drop that this exam could have caught is about {:.3f}."
_TOO_FEW = "These questions are too few to show any drop. --strict fails on any that breaks."
_TITLES = {
    "id": "Question",
    "answer_text": "Right answer",
    "choice_text": "Its answer",
    "question": "Stem",
}
_UNSHOWN = {"prompt", "reasoning", "finish_reason", "usage", "model"}


def gate_tables(gate: Gate) -> list[Table]:
    notes = list(exam_notes(gate.run.exam))
    if gate.test:
        notes.append(_DETECTABLE.format(gate.detectable) if gate.detectable else _TOO_FEW)
    checks = ((c.name, "passed" if c.passed else "FAILED", c.detail) for c in gate.checks)
    title = f"{gate.run.name}: {'passed' if gate.passed else 'FAILED'}"
    tables = [make_table(title, ["Check", "Result", "Detail"], checks, notes)]
    broke = f"{counted(len(gate.broke), 'question')} broke"
    return [*tables, questions_table(broke, gate.broke)] if gate.broke else tables


def gate_record(gate: Gate) -> dict[str, Any]:
    checks, test = [check._asdict() for check in gate.checks], gate.test
    figures = {"delta": test and test.delta, "p": test and test.p, "detectable": gate.detectable}
    record = {"run": gate.run.name, "passed": gate.passed, "checks": checks}
    return record | figures | {"broke": gate.broke}


def junit_xml(gate: Gate) -> bytes:
    """A test case for each check. A failure lists the questions that broke."""
    from xml.etree.ElementTree import Element, SubElement, tostring

    tests, failures = str(len(gate.checks)), str(sum(not check.passed for check in gate.checks))
    suite = Element("testsuite", name="qa-bench check", tests=tests, failures=failures)
    lines = (one_line(f"{each['id']}: {each['stem']}") for each in gate.broke)
    broke = re.sub("[\ufffe\uffff]", "", "\n".join(lines))
    for check in gate.checks:
        case = SubElement(suite, "testcase", classname=one_line(gate.run.name), name=check.name)
        if not check.passed:
            SubElement(case, "failure", message=check.detail).text = broke
    return bytes(tostring(suite, "utf-8", xml_declaration=True))


def questions_table(
    title: str,
    records: Sequence[Mapping[str, Any]],
    notes: Iterable[str] = (),
    *,
    whole: bool = False,
) -> Table:
    """Unless it is wanted `whole`: long texts are cut, and empty columns and prompts left out."""
    if whole:
        return record_table(records, ["id"])

    def cell(value: Value) -> Cell | Value:
        if isinstance(value, str):
            return excerpt(value, 70)
        return decimal_cell(value) if isinstance(value, float) else value

    filled = {name for own in records for name in own if own[name] not in (None, "")}
    headers = {n: _TITLES.get(n, n.capitalize().replace("_", " ")) for n in filled - _UNSHOWN}
    rows = [{headers[n]: cell(own[n]) for n in own if n in headers} for own in records]
    return record_table(rows, title=title, notes=notes)


def render_items(items: Items, format: str) -> str:
    moves = [_moves_table(items.before, items.board)] if items.before else []
    if format == "csv":
        return render([record_table(items.records())], format)
    if format != "json":
        return render([*moves, *item_tables(items)], format)
    if not items.can_judge:
        log.info("These runs cannot judge the key, so no question is called suspect.")
    record = {"systems": len(items.rows), "can_judge": items.can_judge, "items": items.records()}
    suspects = [suspect._asdict() for suspect in items.suspects]
    ranks = moves[0].records() if moves else None
    return json_text(record | {"suspects": suspects, "ranks": ranks})


def item_tables(items: Items) -> list[Table]:
    """The suspects, and the hardest questions."""
    title, records = items.board.exam.title, {record["id"]: record for record in items.records()}
    notes = [
        f"Difficulty: 1 less the mean {items.board.lead.title} of {len(items.rows)} "
        "systems. Separation: its correlation with their scores on the other questions.",
        *exam_notes(items.board.exam),
    ]
    if not items.can_judge and items.board.lead.of == "answers":
        notes.append(
            "These runs cannot judge the key, so no question is called suspect. That takes "
            f"{FEWEST_JUDGES} systems that score halfway from chance to full marks, and "
            f"{len(items.strong)} do."
        )
    hardest = sorted(records.values(), key=lambda record: -record["difficulty"])[:_SHOWN]
    shown = [{k: v for k, v in r.items() if k not in ("choices", "suspect")} for r in hardest]
    tables = [questions_table(f"The hardest questions of {title}", shown, notes)]
    if suspects := items.suspects:
        rows = [
            (id_, excerpt(records[id_]["question"]), records[id_]["answer"], reason)
            for id_, reason in suspects[:_SHOWN]
        ]
        heading = f"Suspect questions of {title}: the first {len(rows)} of {len(suspects):,}"
        tables.insert(0, make_table(heading, ["Question", "Stem", "Key", "Reason"], rows))
    return tables


def _moves_table(before: Board, after: Board) -> Table:
    """Each system under the old key and the new."""
    old = {row.runs[0].name: row for row in before.rows}
    rows: list[list[Cell | Value]] = []
    for row in after.rows:
        then = old[row.runs[0].name]
        ranks = before.rank(then), after.rank(row)
        moved = (ranks[0] or 0) - (ranks[1] or 0)
        scores = (score_cell(own.mean(after.lead), after.lead) for own in (then, row))
        rows.append([then.label, *scores, *ranks, Cell(moved, f"{moved:+d}" if moved else NOTHING)])
    size = f"{len(after.exam):,} of {len(before.exam):,} questions"
    headers = ["System", "Before", "After", "Rank before", "Rank after", "Moved"]
    return make_table(f"{after.title} under the corrected key: {size}", headers, rows)

"""Runs and qrels, in each form that tools write and people save."""

import gzip
import json
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from urllib.parse import quote

import ir_measures
import pytest
from hypothesis import given
from hypothesis import strategies as st

import qa_bench as qb
from qa_bench.errors import QABenchError
from qa_bench.exam import Gold
from qa_bench.exams import trec

CASES = Path(__file__).parents[1] / "fixtures" / "rankings"
QUIZ = "id,question,A,B,answer\nq1,Why?,x,y,A\nq2,How?,x,y,B\nq3,When?,x,y,B\n"
GRADES = {"q1": {"d1": 1, "d2": 2, "d3": 0}, "q2": {"d4": 3, "d7": -2}, "q3": {"d1": 0}}
SCORES = {"q1": {"d2": 9.5, "d1": 3.25, "d3": -1.0}, "q2": {"d7": 0.5, "d4": 0.25}}


def written(form, values):
    return "".join(
        form.format(q=q, d=d, v=v, rank=n + 1, n=n, left=len(row) - n) + "\n"
        for q, row in values.items()
        for n, (d, v) in enumerate(row.items())
    )


TREC = written("{q} 0 {d} {v}", GRADES)
QRELS = {
    "trec": TREC + "other 0 d9 1\n",
    "Q0 and tabs": written("{q}\tQ0\t{d}\t{v}", GRADES),
    "rounds of judging": written("{q} {n}.5 {d} {v}", GRADES),
    "subtopics": written("{q} {n} {d} {v}", GRADES),
    "aligned": written("{q}  0\t\t{d} {v}", GRADES),
    "windows": TREC.replace("\n", "\r\n\r\n").encode("utf-16"),
    "comments": f"Judged in May 2024\n# by two people\n{TREC}# end",
    "judged again": TREC.replace("d4 3", "d4 1") + TREC,
    "gzip": gzip.compress(TREC.encode()),
    "trec with a header": "topic iteration docno relevance\n" + TREC,
    "beir": "\ufeffquery-id\tcorpus-id\tscore\n" + written("{q}\t{d}\t{v}", GRADES),
    "beir with no header": written("{q}\t{d}\t{v}", GRADES),
    "commas": '"Query ID","Doc ID","Score"\n' + written("{q}, {d}, {v}.0\n,,", GRADES),
    "semicolons": "Frage;Text;Wert\n" + written("{q};{d};{v}", GRADES),
    "ir_datasets": "query_id,doc_id,relevance,iteration\n" + written("{q},{d},{v},0", GRADES),
    "ir_datasets with no header": written("{q}\t{d}\t{v}\t0", GRADES),
    "another order, named": "score\tdocid\tqid\n" + written("{v}\t{d}\t{q}", GRADES),
    "swapped": written("{d}\t{q}\t{v}", GRADES),
    "swapped trec": written("{d} 0 {q} {v}", GRADES),
    "zero third": written("{q} {d} 0 {v}", GRADES),
    "ranx": json.dumps(GRADES, indent=2),
}
RUNS = {
    "trec": written("{q} Q0 {d} {rank} {v} mine", SCORES),
    "trec with no tag": written("{q} Q0 {d} {rank} {v}", SCORES),
    "score before rank": written("{q} Q0 {d} {v} {rank} mine", SCORES),
    "trec with a header": "qid Q0 docno rank score tag\n"
    + written("{q} 0 {d} {n} {v} mine", SCORES),
    "ms marco": written("{q}\t{d}\t{rank}", SCORES),
    "ms marco from 0": written("{q}\t{d}\t{n}", SCORES),
    "ms marco, swapped": written("{d}\t{q}\t{rank}", SCORES),
    "ms marco, sorted by passage": "".join(
        sorted(written("{q} {d} {rank}", SCORES).splitlines(True))
    ),
    "three columns with scores": written("{q} {d} {v}", SCORES),
    "whole scores": written("{q} {d} {left}", SCORES),
    "colbert": written("{q}\t{d}\t{rank}\t{v}", SCORES),
    "pyterrier's frame": ",qid,docno,score,rank\n" + written("{n},{q},{d},{v},{n}", SCORES),
    "ranx": json.dumps(SCORES),
}


@pytest.fixture
def exam(write):
    return qb.load_exam(write(QUIZ))


def grades(exam):
    return {id_: {gold.doc: gold.grade for gold in found} for id_, found in exam.gold.items()}


def scores(text):
    found = {}
    for entry in trec.run_entries(text.splitlines(keepends=True), Path("run"), {"q1", "q2"}):
        found.setdefault(entry.id, {})[entry.label] = float(entry.value)
    return found


@pytest.mark.parametrize("form", QRELS)
def test_qrels_keep_their_grades_however_they_are_saved(form, exam, write):
    assert grades(trec.with_evidence(exam, write(QRELS[form], "gold"))) == GRADES


@pytest.mark.parametrize("form", RUNS)
def test_every_form_of_run_gives_the_same_order(form):
    order = {q: sorted(row, key=row.get, reverse=True) for q, row in scores(RUNS[form]).items()}
    assert order == {q: list(row) for q, row in SCORES.items()}
    assert trec.form_of(RUNS[form].splitlines()) in (trec.RUN, trec.EITHER)


@pytest.mark.parametrize("qrels", ["graded.qrels", "ranx-qrels.json"])
@pytest.mark.parametrize("run", ["run.trec", "msmarco-run.tsv", "ranx-run.json"])
def test_what_is_read_has_ir_measures_figures(qrels, run):
    exam = trec.with_evidence(qb.load_exam(CASES / "exam.jsonl"), CASES / qrels)
    measures = [ir_measures.AP, ir_measures.nDCG @ 10]
    found = ir_measures.calc_aggregate(measures, grades(exam), scores((CASES / run).read_text()))
    assert [found[measure] for measure in measures] == pytest.approx([0.9167, 0.7494], abs=1e-4)


@pytest.mark.parametrize("form", ["{q} {d} {v}", "{d} {q} {v}"])
def test_passages_that_are_numbered_as_the_questions_are(form, write):
    exam = qb.load_exam(write(QUIZ.replace("\nq", "\n")))
    values = {"1": {"2": 1, "3": 1, "7": 2}, "2": {"1": 1, "8": 1}, "3": {"9": 1, "2": 1}}
    assert grades(trec.with_evidence(exam, write(written(form, values), "gold"))) == values


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("7 0 d1 1\n", 'judges no question of exam: its ids are like "7", .* like "q1"'),
        (RUNS["trec"], "holds a run, not qrels"),
        (RUNS["colbert"], "holds a run, not qrels"),
        ("".join(f"q1\td{n}\t{n}\n" for n in range(1, 11)), "holds a run, not qrels"),
        (RUNS["ranx"], 'under "q1": the grade 9.5 is not a whole number'),
        ("q1 0 d1\nq2 0 d2 1\n", "line 1"),
        ("q1 Q0 7\n", "line 1"),
        ("q1 my d1 1\nq1 d2 1\nq2 d2 1\n", "line 1"),
        (TREC + "q2 0 7\n", "line 7"),
        (TREC + "q2 0 d5 yes\n", "line 7"),
        ('{"q1": {"d1": "high"}}', 'under "q1"'),
        ('{"q1": {"d1": 1}', "not valid JSON"),
        ("\n", "holds no judgements"),
    ],
)
def test_what_is_not_qrels_is_refused(content, message, exam, write):
    with pytest.raises(QABenchError, match=message):
        trec.with_evidence(exam, write(content, "gold"))


@pytest.mark.parametrize("text", [TREC, "q1 d1 1\nq1 d2 1\n", '{"q1": {"d1": 1, "d2": 1}}'])
def test_qrels_are_no_run(text):
    with pytest.raises(QABenchError, match="holds qrels, not a run"):
        scores(text)


@pytest.mark.parametrize(
    "text",
    ["id,a,b,c\nq1,0,2,1", "id,answer\nq1,it is 3 4", "q1,about 3 4\nq2,ice", '{"q1": "B"}', ""],
)
def test_a_table_of_answers_is_neither(text):
    assert trec.form_of(text.splitlines()) is None


ID = st.text(st.sampled_from('a1 %20#é\t\xa0",;'), min_size=1, max_size=6)


@given(question=ID, passage=ID)
def test_the_ids_that_we_write_read_back(question, passage, exam, write):
    def encoded(id_):
        return "".join(quote(c) if c.isspace() or c in "%#" else c for c in id_)

    exam = replace(exam, questions=(replace(exam.questions[0], id=question),))
    path = write(f"{encoded(question)} 0 {encoded(passage)} 1\n", "gold")
    assert trec.with_evidence(exam, path).gold == {question: (Gold(passage),)}


def test_an_id_that_others_encoded_is_left_alone(exam, write):
    judged = trec.with_evidence(exam, write("q1 0 Caf%C3%A9%20Noir 1\nq1 0 5% 1\n", "gold"))
    assert grades(judged) == {"q1": {"Caf%C3%A9%20Noir": 1, "5%": 1}}


@given(st.lists(st.sampled_from(["q1", "0", "Q0", "1", "-.5", "nan", "true", *' \t\n,"{'])))
def test_any_text_is_read_or_refused(pieces):
    lines = " ".join(pieces).splitlines()
    trec.form_of(lines)
    for read in (trec.run_entries, trec.judgements):
        with suppress(QABenchError):
            assert all(entry.value.is_finite() for entry in read(lines, Path("run"), {"q1"}))

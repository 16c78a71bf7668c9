"""Test collections as they are published, any measure, the mean, and ways of cutting."""

import json
import random
from pathlib import Path

import ir_measures
import numpy as np
import pandas as pd
import pytest

import qa_bench as qb

RETRIEVERS = ("rm3", "lucene")
WORDS = [f"{a}{b}ol" for a in "bcdfghjk" for b in "aeiou"]


def made_up(seed):
    """Documents, queries and grades. Query 0 matches nothing, and the last has no judgment."""
    draw = random.Random(seed)
    documents = {f"d{n}": " ".join(draw.choices(WORDS, k=30)) for n in range(60)}
    queries = {f"q{n}": " ".join(documents[f"d{n}"].split()[:4]) for n in range(21)} | {"q0": "zz"}
    qrels = {f"q{n}": {f"d{n}": 2, f"d{n + 20}": 1, f"d{n + 40}": 0} for n in range(20)}
    return documents, queries, qrels


def write(file, lines):
    Path(file).parent.mkdir(parents=True, exist_ok=True)
    Path(file).write_text("".join(f"{line}\n" for line in lines), "utf-8")


def beir(name, seed=0):
    documents, queries, qrels = made_up(seed)
    for file, texts in {"corpus": documents, "queries": queries}.items():
        write(f"{name}/{file}.jsonl", (json.dumps({"_id": k, "text": v}) for k, v in texts.items()))
    rows = [f"{q}\t{d}\t{grade}" for q, own in qrels.items() for d, grade in own.items()]
    write(f"{name}/qrels/test.tsv", ["query-id\tcorpus-id\tscore", *rows])
    return name


def trec(name):
    documents, queries, qrels = made_up(0)
    texts = (f"<DOC>\n<DOCNO>{k}</DOCNO>\n<TEXT>{v}</TEXT>\n</DOC>" for k, v in documents.items())
    write(f"{name}/docs.trec", texts)
    topics = (f"<top>\n<num> Number: {k}\n<title> {v}\n</top>" for k, v in queries.items())
    write(f"{name}/topics.txt", topics)
    write(f"{name}/qrels", (f"{q} 0 {d} {n}" for q, own in qrels.items() for d, n in own.items()))
    return name


def figures(cli, *words):
    return json.loads(cli(*words, "--json").stdout)


def test_every_measure_equals_ir_measures_on_the_users_own_qrels(cli):
    names = ["nDCG@10", "P@3", "AP(rel=2)@5", "RR@10", "Bpref", "Judged@10", "Rprec", "NumRelRet"]
    result = cli("retrieve", "--dataset", beir("own"), "--json", *(f"--measure={n}" for n in names))
    found, qrels = json.loads(result.stdout), made_up(0)[2]
    assert "1 of the 21 queries have no judgment" in result.stderr
    for name in names:
        run, measure = ir_measures.read_trec_run(found["run"]), ir_measures.parse_measure(name)
        assert found["retrieval"][name] == pytest.approx(measure.calc_aggregate(qrels, list(run)))
    assert found["retrieval"]["judged"] == 20 and 0.3 < found["retrieval"]["unjudged@10"] < 1
    again = figures(cli, "evaluate", found["name"], "--measure", "Success@1")
    assert 0.3 < again["retrieval"]["Success@1"] <= 0.95


def test_every_layout_gives_one_figure(cli):
    expected = figures(cli, "retrieve", "--dataset", beir("own"))
    write("topics.tsv", (f'"{id_}"\t"{text}"\t' for id_, text in made_up(0)[1].items()))
    loose = ("--dataset", "topics.tsv", "--evidence", "own/qrels/test.tsv", "--index", "own")
    for words in (
        ("retrieve", "--dataset", trec("classic")),
        ("retrieve", *loose),
        ("import", expected["run"], "--dataset", "own", "--name", "theirs"),
    ):
        assert figures(cli, *words)["map"] == pytest.approx(expected["map"])


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (["7 0 d1 1"], '"7"'),
        (["q1 0 doc-1 1"], '"doc-1", and the index\'s like "d0"'),
    ],
)
def test_bad_judgments_are_named(cli, lines, message):
    write("bad.qrels", lines)
    words = ("retrieve", "--dataset", beir("own"), "--evidence", "bad.qrels")
    assert message in cli(*words, status=2).stderr
    write("bad.qrels", ["q1 0 d1 1", "q1 0 d1 2"])
    assert "line 2: a passage is graded again" in cli(*words).stderr


def test_gold_that_the_corpus_lacks_is_a_miss_by_name(cli):
    whole = figures(cli, "retrieve", "--dataset", beir("own"))["map"]
    write("own/corpus.jsonl", Path("own/corpus.jsonl").read_text().splitlines()[:20])
    result = figures(cli, "retrieve", "--dataset", "own")
    assert result["map"] <= 0.5 and result["map"] != whole
    assert {"question": "q0", "id": "d20"} in result["retrieval"]["lacking"]


def test_one_config_gives_the_usual_table(cli):
    exams = "".join(f"[exams.{beir(name, n)}]\n" for n, name in enumerate(("one", "two", "three")))
    systems = {"BM25": "lucene", "RM3": "rm3", "Random": "random"}
    rows = (
        f'[[systems]]\nsystem = "retrieve"\nlabel = "{label}"\nsettings.retriever = "{name}"\n'
        for label, name in systems.items()
    )
    write("c.toml", ['mean = true\nmeasures = "nDCG@10"\nbaseline = "BM25"', exams, *rows])
    cli("experiment", "c.toml")
    table = Path("reports/c/leaderboard.tex").read_text().partition(r"\end{table")[0]
    assert "Mean" in table and r"\Downarrow" in table
    qb.retrieve("lucene", "one", settings={"k1": 2})
    rows = json.loads(cli("leaderboard", "--mean", "--measure=nDCG@10", "--format=json").stdout)
    means = {row["label"]: row for row in rows if row["dataset"] == "mean"}
    assert means.keys() == systems.keys()
    for label, mean in means.items():
        own = [row["nDCG@10"] for row in rows if row["label"] == label and row is not mean]
        assert len(own) == 3 and mean["nDCG@10"] == pytest.approx(sum(own) / 3)
        assert mean["ci"][0] < mean["nDCG@10"] < mean["ci"][1]
    assert means["Random"]["p_holm"] < 0.001


@pytest.fixture
def manual(workspace):
    """Two documents of 40 sentences, and a query for every fourth, with its place."""
    asked = []
    for name in "ab":
        lines = [f"The valve {name}{n}x opens at dawn and shuts at dusk daily." for n in range(40)]
        write(f"docs/{name}.md", [text := " ".join(lines)])
        for n in range(0, 40, 4):
            start = text.index(lines[n])
            asked.append((f"{name}{n}x", f"{name}.md", start, lines[n]))
    return asked


GOLD = {
    "span": lambda doc, start, text: {"doc": doc, "start": start, "end": start + len(text)},
    "quotation": lambda doc, start, text: {"text": text},
}


@pytest.mark.parametrize("form", GOLD)
def test_gold_text_holds_for_any_cutting_and_size_gains_nothing(cli, manual, form):
    records = ({"id": q, "stem": q, "evidence": [GOLD[form](*place)]} for q, *place in manual)
    write("asked.jsonl", map(json.dumps, records))
    corpus = '[corpora.docs]\npaths = "docs"\ngrid.words = [11, 220]'
    exam = '[exams.asked]\ndataset = "asked.jsonl"\n[[systems]]\nsystem = "retrieve"'
    write("c.toml", ['measures = ["TextR@11", "TextR@999"]', corpus, exam])
    cli("experiment", "c.toml")
    small, large = json.loads(Path("reports/c/leaderboard.json").read_text())
    assert [row["retrieval"]["TextR@999"] for row in (small, large)] == pytest.approx([1, 1])
    assert small["TextR@11"] == pytest.approx(1) and large["TextR@11"] < 0.3
    assert large["p"] < 0.01


def test_a_document_ranks_by_its_best_passage_and_a_users_texts_are_judged(manual):
    by_name = [{"stem": q, "evidence": [{"id": doc}]} for q, doc, *_ in manual]
    index = qb.index("docs", settings={"words": 20})
    run = qb.retrieve("lucene", by_name, index=index)
    assert qb.evaluate(run)["map"] == 1 and [doc for doc, _ in run.rankings["1"]] == ["a.md"]
    quoted = [{"stem": q, "evidence": [{"text": text}]} for q, *_, text in manual]
    texts = {q: text for q, *_, text in manual[:5]}
    own = qb.retrieve(lambda query: [f"Note. {texts.get(query, 'Nothing here.')}"], quoted)
    assert qb.evaluate(own, measures="TextR@50")["retrieval"]["TextR@50"] == pytest.approx(0.25)


def test_the_recommended_retriever_finds_what_shares_no_word_and_what_shares_a_rare_one(workspace):
    pytest.importorskip("sentence_transformers")
    texts = ["A physician treats sick people.", "Part zq77 is a washer.", "Granite is a rock."]
    index = qb.index([{"id": str(n), "text": text} for n, text in enumerate(texts)])
    found = (qb.search(query, "recommended", index=index) for query in ("doctor", "zq77"))
    assert [hits[0]["id"] for hits in found] == ["0", "1"]
    exam = qb.load_exam("starter").sample(30)
    run = qb.run("lucene", exam, settings={"retriever": "recommended"}, index="starter")
    assert qb.evaluate(run)["accuracy"] > 0.5


def test_a_ranking_is_as_deep_as_its_measure_in_documents_however_they_are_cut(cli):
    text = "Sails catch wind. " * 30
    write("deep/corpus.jsonl", (json.dumps({"_id": f"d{n}", "text": text}) for n in range(150)))
    write("deep/queries.jsonl", [json.dumps({"_id": "q", "text": "sails"})])
    write("deep/qrels/test.tsv", (f"q\td{n}\t1" for n in range(150)))
    cutting = {"name": "cut", "settings": {"words": 20}}
    # A run that was judged by passages counted passages, so it must not be reused.
    write("spans", [f"q 0 {next(qb.index('deep/corpus.jsonl', **cutting).ids())} 1"])
    cli("retrieve", "--dataset", "deep", "--index", "cut", "--evidence", "spans")
    found = figures(cli, "retrieve", "--dataset", "deep", "--index", "cut", "--measure", "R@100")
    assert found["retrieval"]["R@100"] == pytest.approx(100 / 150)
    assert "--hits 200" in cli("evaluate", found["name"], "--measure", "R@200").stderr
    deeper = figures(cli, "retrieve", "--dataset", "deep", "--measure", "R@200")
    assert deeper["retrieval"]["R@200"] == 1
    assert "at least" in cli("items", "--dataset", "deep", status=2).stderr


def test_after_an_edit_to_the_corpus_a_name_means_the_latest_run(cli):
    original = Path(beir("c"), "corpus.jsonl").read_text()
    for text in (original, original.replace("baol", "x").replace("ceol", "y"), original):
        Path("c/corpus.jsonl").write_text(text)
        ours = [figures(cli, "retrieve", "--dataset", "c", "--retriever", r) for r in RETRIEVERS]
        found = json.loads(cli("compare", *RETRIEVERS, "--format", "json").stdout)
        assert [found[side]["runs"] for side in "ab"] == [[each["name"]] for each in ours]


@pytest.mark.parametrize(
    "text",
    [
        "topic\tquery\n7\tsalt & (a) tin or (b) lead\n3\tiron < 5\n9\ttext\n",
        "num,query\n7,salt & (a) tin or (b) lead\n3,iron < 5\n9,text\n",
        "query_id,text\n7,salt & (a) tin or (b) lead\n3,iron < 5\n9,text\n",
        "9\ttext\n7\tsalt & (a) tin or (b) lead\n3\tiron < 5\n",
        "<top><num>7<title>salt &amp; (a) tin or (b) lead</top><top><num>3<title>iron < 5</top>"
        "<top><num>9<title>text</top>",
        '<topics><topic number="7"><query>salt &amp; (a) tin or (b) lead</query></topic>\n'
        '<topic number="3" type="single"><query>iron &lt; 5</query></topic>\n'
        '<topic number="9"><query>text</query><narrative>More</narrative></topic></topics>',
    ],
)
def test_topics_keep_their_ids_and_texts(workspace, text):
    Path("topics.txt").write_text(text)
    found = {question.id: question.stem for question in qb.load_exam("topics.txt").questions}
    assert found == {"7": "salt & (a) tin or (b) lead", "3": "iron < 5", "9": "text"}


@pytest.mark.parametrize(
    "how",
    [{"sep": "\t"}, {"sep": "\t", "index_label": False}, {"sep": "\t", "header": False}, {}, None],
)
def test_qrels_as_pandas_and_r_save_them(cli, how):
    expected = figures(cli, "retrieve", "--dataset", beir("c"))["map"]
    frame = pd.read_csv("c/qrels/test.tsv", sep="\t")
    text = frame.to_json(orient="records", lines=True) if how is None else frame.to_csv(**how)
    Path("c/qrels/test.tsv").write_text(text)
    assert figures(cli, "retrieve", "--dataset", "c")["map"] == expected


@pytest.mark.parametrize(
    ("columns", "header"), [("query qid docid docno rank score", True), ("qid docno score rank", 0)]
)
def test_runs_as_pyterrier_lays_them_out(cli, columns, header):
    run = qb.retrieve(dataset=beir("c"))
    rows = [
        {"query": "a b", "qid": id_, "docid": n, "docno": doc, "rank": n, "score": 99.5 - n}
        for id_, hits in run.hits.items()
        for n, (doc, _) in enumerate(hits)
    ]
    pd.DataFrame(rows)[columns.split()].to_csv("theirs.csv", index=False, header=bool(header))
    assert figures(cli, "import", "theirs.csv", "--dataset", "c")["map"] == qb.evaluate(run)["map"]


@pytest.mark.parametrize(
    "hits", [np.array(["d2", "d1"]), pd.Series(["d2", "d1"]), pd.Series({"d1": 0.5, "d2": 2.0})]
)
def test_a_function_may_return_an_array_or_a_series(workspace, hits):
    run = qb.retrieve(lambda _: hits, beir("c"))
    assert [doc for doc, _ in run.hits["q1"]] == ["d2", "d1"]


def test_gold_may_be_a_file_whose_name_ends_in_a_sign(workspace):
    write("notes/C#.md", ["It is a language."])
    write("notes/moon.md", ["It is a rock."])
    exam = [{"stem": "language", "evidence": ["C#.md"]}]
    assert qb.evaluate(qb.retrieve(dataset=exam, index=qb.index("notes")))["map"] == 1


SAID = "The default timeout is 30 seconds."


def text_recall(documents, stem, evidence, words=100):
    for name, text in documents.items():
        write(f"notes/{name}", [text])
    index = qb.index("notes", settings={"words": words}, force=True)
    run = qb.retrieve(dataset=[{"stem": stem, "evidence": [evidence]}], index=index)
    found = qb.evaluate(run, measures="TextR@500")["retrieval"]
    return found["TextR@500"], found["MAP"]


@pytest.mark.parametrize("end", [len(SAID), 80])
def test_a_quotation_counts_in_its_own_document_wherever_an_edit_moves_it(workspace, end):
    gold = {"doc": "upload.txt", "start": 0, "end": end, "text": SAID}
    documents = {"upload.txt": f"{SAID} Files go up.", "login.txt": f"{SAID} Passwords expire."}
    assert text_recall(documents, "passwords", gold) == (0, 0)
    assert text_recall(documents, "files", gold) == (1, 1)
    shifted = {"upload.txt": f"Nothing of any interest is said in here.\n\n{SAID}"}
    assert text_recall(shifted, "nothing", gold, words=8) == (0, 0)
    assert text_recall({"upload.txt": "Gone, with all that it said."}, "passwords", gold) == (1, 1)


@pytest.mark.parametrize("words", [8, 100])
def test_a_quotation_that_the_corpus_lacks_is_a_miss_however_it_is_cut(workspace, words):
    text = "Boats need a good deep harbour. Boats need {} in winter. Boats need a crew of ten men."
    assert text_recall({"a.md": text.format("tar")}, "boats", text.format("oil"), words) == (0, 0)


def test_a_quotation_may_be_copied_with_its_markdown(workspace):
    text = "1. Open the [lid](parts.html) with care\n2. Press the knob"
    assert text_recall({"a.md": text}, "knob", text) == (1, 1)


@pytest.mark.parametrize(
    ("text", "indexed"),
    [
        ("sku,description\na1,A red iron pot\nb2,A tall green jug", "A red iron pot"),
        ("question,answer\nWho pays?,The buyer\nWhen?,On delivery", "Who pays? The buyer"),
    ],
)
def test_two_columns_under_a_header(workspace, text, indexed):
    write("a.csv", [text])
    first, _ = qb.index("a.csv").passages()
    assert first.text == indexed


def test_a_loaded_collection_brings_its_corpus_whatever_index_there_is(cli):
    qb.retrieve(dataset=beir("first"))
    loaded = qb.load_exam(beir("second", seed=1))
    some, whole = qb.retrieve(dataset=loaded.sample(5)), qb.retrieve(dataset=loaded)
    assert some.manifest.index == whole.manifest.index == "second"
    assert whole.hits == qb.retrieve(dataset="second").hits


@pytest.mark.parametrize("retriever", ["lucene", "mine.py:Mine"])
def test_other_qrels_make_another_run_and_edited_ones_do_not(cli, retriever):
    search = "def search(self, queries, k): return [[qb.Hit('d1', '', 1)] for _ in queries]"
    write("mine.py", ["import qa_bench as qb", "class Mine(qb.Retriever):", f"    {search}"])
    first = qb.retrieve(retriever, beir("own"))
    score = qb.evaluate(first.name)["retrieval"]
    write("few.qrels", ["q1 0 d1 1"])
    second = qb.retrieve(retriever, "own", evidence="few.qrels")
    assert second.name != first.name and qb.evaluate(first.name)["retrieval"] == score
    assert qb.retrieve(retriever, "own").name == first.name
    if retriever == "lucene":  # which is reused
        write("few.qrels", ["q1 0 d2 1"])
        assert qb.retrieve(retriever, "own", evidence="few.qrels").name == second.name


def test_a_collections_index_is_no_default_for_an_exam(cli):
    cli("retrieve", "--dataset", beir("own"))
    write("quiz.csv", ["question,A,B,answer", "Which?,baol,zz,A"])
    assert "--index" in cli("run", "--system=lucene", "--dataset=quiz.csv", status=2).stderr
    cli("index", "own/corpus.jsonl", "--name", "mine")
    assert qb.run("lucene", "quiz.csv").manifest.index == "mine"


def test_a_bare_name_is_compared_on_the_other_sides_corpus(cli):
    whole = [qb.retrieve(name, beir("own")) for name in RETRIEVERS]
    write("own/corpus.jsonl", Path("own/corpus.jsonl").read_text().splitlines()[:5])
    qb.retrieve("lucene", "own")
    assert qb.compare("rm3", "lucene").attrs["p"] == qb.compare(*whole).attrs["p"]


def test_a_sample_counts_neither_in_the_mean_nor_in_a_comparison(cli):
    for name, seed in (("first", 0), ("second", 1)):
        for retriever in RETRIEVERS:
            qb.retrieve(retriever, beir(name, seed))

    def shown():
        table = cli("leaderboard", "--mean").stdout
        return table[table.rindex("Mean of") :], qb.compare(*RETRIEVERS, datasets="first").attrs[
            "p"
        ]

    before = shown()
    for retriever in RETRIEVERS:
        qb.retrieve(retriever, "first", limit=15)
    assert shown() == before


@pytest.mark.parametrize("flags", [[], ["--common"]])
def test_the_mean_names_the_qrels_that_it_leaves_out(cli, flags):
    for name, seed in (("first", 0), ("second", 1)):
        qb.retrieve(dataset=beir(name, seed))
    write("few.qrels", [f"q{n} 0 d{n + 1} 1" for n in range(1, 13)])
    qb.retrieve(dataset="first", evidence="few.qrels")
    qb.retrieve(dataset="first", limit=4)
    table = " ".join(cli("leaderboard", "--mean", *flags).stdout.split())
    assert "the mean leaves out first test (n=12)" in table

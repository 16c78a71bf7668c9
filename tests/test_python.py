"""A whole study from Python, with what people have in hand."""

import json
import sys
from pathlib import Path
from types import SimpleNamespace
from uuid import uuid4

import pandas as pd
import pytest

import qa_bench as qb
from qa_bench.cli.flags import COMMANDS

TEXTS = {"ice": "Ice floats on water.", "iron": "Magnets attract iron.", "sun": "The Sun is hot."}
CORPUS = pd.DataFrame({"id": list(TEXTS), "text": list(TEXTS.values())})
ASKED = {"ice": "What floats on water?", "iron": "What do magnets attract?"}
QUERIES = [{"id": id_, "stem": stem, "evidence": [{"id": id_}]} for id_, stem in ASKED.items()]


def test_each_command_has_its_function():
    assert COMMANDS.keys() - set(qb.__all__) == {"import"}


def test_a_study(workspace):
    exam = pd.DataFrame(
        {"question": list(ASKED.values()), "A": "ice", "B": "iron", "answer": ["A", "B"]}
    )
    mine, bm25 = (
        qb.run(lambda question: "ice", exam),
        qb.run("lucene", exam, index=CORPUS, settings={"top": 1}),
    )
    test = qb.compare(mine, bm25).attrs
    assert (test["delta"], test["p"]) == (-0.5, 1) and test["delta_ci"][0] < -0.5
    assert qb.show(mine, wrong=True)["id"].tolist() == ["2"]
    table = qb.results(mine, bm25)
    assert list(table) == ["row", "seed", "question", "measure", "value"]
    means = table[table.measure == "accuracy"].groupby("row").value.mean()
    board = qb.leaderboard([mine, bm25])
    assert means.to_dict() == dict(zip(board.label, board.accuracy, strict=True))
    board.plot().savefig("figure.pdf")
    assert Path("figure.pdf").stat().st_size and "<table" in board._repr_html_()


def pyterrier():
    pt = pytest.importorskip("pyterrier")
    rows = [{"query": q.strip("?") + " ", "docno": id_, "score": 1.0} for id_, q in ASKED.items()]
    return pt.apply.generic(lambda topics: topics.merge(pd.DataFrame(rows)))


def counts(text):
    return [0.1, text.count("float"), text.count("attract")]


def langchain():
    stores = pytest.importorskip("langchain_core.vectorstores")

    class Counts:
        embed_query = staticmethod(counts)

        def embed_documents(self, texts):
            return list(map(self.embed_query, texts))

    store = stores.InMemoryVectorStore(Counts())
    store.add_texts(list(TEXTS.values()), ids=list(TEXTS))
    return store.as_retriever()


def llama_index():
    core = pytest.importorskip("llama_index.core")
    nodes = [core.schema.TextNode(id_=id_, text=text) for id_, text in TEXTS.items()]

    class Counts(core.MockEmbedding):
        _get_query_embedding = _get_text_embedding = staticmethod(counts)

    return core.VectorStoreIndex(
        nodes, embed_model=Counts(3), transformations=[list]
    ).as_retriever()


def function():
    return lambda query, k: [(id_, 1.0) for id_, stem in ASKED.items() if stem == query][:k]


@pytest.mark.parametrize("make", [pyterrier, langchain, llama_index, function])
def test_another_librarys_retriever(workspace, make):
    assert qb.evaluate(qb.retrieve(make(), QUERIES))["map"] == 1


@pytest.mark.parametrize("given", [7, {"a": 1}, [], [{"colour": "red"}], pd.DataFrame()])
def test_what_is_no_exam_or_corpus_gets_our_error(workspace, given):
    with pytest.raises(qb.QABenchError):
        qb.load_exam(given)


def test_the_example_notebook_ends_in_a_figure(workspace):
    nbformat, nbclient = map(pytest.importorskip, ("nbformat", "nbclient"))
    notebook = nbformat.read(Path(__file__).parents[1] / "examples/study.ipynb", 4)
    nbclient.NotebookClient(notebook, resources={"metadata": {"path": "."}}).execute()
    shown = [
        kind for c in notebook.cells for o in c.get("outputs", ()) for kind in o.get("data", ())
    ]
    assert {"text/html", "image/png"} <= set(shown) and Path("scores.pdf").exists()


def test_show_says_how_far_down_the_gold_was(cli):
    cli("run", "--system", "lucene", "--set", "top=1")
    cli("run", "--system", "first")
    wrong = json.loads(cli("show", "lucene", "--wrong", "--json").stdout)
    assert all(row["score"] < 1 for row in wrong)
    deep = next(row for row in wrong if "unread at rank" in (row["gold"] or ""))
    assert "unread" in cli("show", "lucene", deep["id"]).stdout
    lost = cli("show", "lucene", "--against", "first", "--format", "csv").stdout.splitlines()
    assert len(lost) - 1 == qb.compare("lucene", "first").attrs["losses"]
    assert "magnet" in cli("search", "magnets", "--hits", 1).stdout.lower()


def test_slices_by_a_sheet_and_a_list_of_ids(cli):
    ids = [question.id for question in qb.run("first").exam.questions]
    qb.run("lucene")
    Path("tags.csv").write_text("id,level\n" + "".join(f"{i},hard\n" for i in ids[:30]) + "x,odd\n")
    Path("ids.txt").write_text("\n".join(ids[:30]))
    _, first = json.loads(cli("leaderboard", "--by", "tags.csv", "--format", "json").stdout)
    _, only = json.loads(cli("leaderboard", "--only", "ids.txt", "--format", "json").stdout)
    parts = first["slices"]["level"]
    assert {name: part["questions"] for name, part in parts.items()} == {"hard": 30, "the rest": 50}
    assert all(parts["hard"][name] == only[name] for name in ("accuracy", "ci", "p"))


@pytest.mark.parametrize("field", ["text", "label"])
def test_an_options_text_may_look_like_a_label(workspace, field):
    options = [["B", "A", "AB", "O"], ["AA", "Aa", "aa"], ["Co", "CO"], ["ice", "air"]]
    exam = [{"stem": f"Which {n}?", "options": own, "answer": "B"} for n, own in enumerate(options)]
    exam = qb.load_exam(exam, reading=qb.ReadOptions(answer_as="label"))
    run = qb.run(lambda question: getattr(question.options[1], field), exam)
    assert qb.evaluate(run)["accuracy"] == 1


QUIZ = [
    {"question": f"Which {n}?", "A": "iron", "B": "tin", "C": "gold", "answer": "C"}
    for n in "123456"
]


@pytest.mark.parametrize(
    "scores", [pd.Series({"C": 2, "A": 1, "B": 0}), {"gold": -4.0}, pd.Series([0, 1, 2])]
)
def test_scores_by_label_or_text_go_to_their_options(workspace, scores):
    assert qb.evaluate(qb.run(lambda _: scores, QUIZ))["accuracy"] == 1


def test_a_function_may_name_a_set_of_options(workspace):
    exam = [row | {"answer": key} for row, key in zip(QUIZ, ["B, C", "A, C", "C"], strict=False)]
    found = qb.evaluate(qb.run(lambda q: "B, C" if q.id == "1" else "C", exam))
    assert (found["metric"], found["exact"]) == ("exact", pytest.approx(2 / 3))


def test_a_function_that_a_notebook_defines_anew_is_not_reused(workspace, monkeypatch):
    def run(letter):
        exec(f"def model(q): return '{letter}'", names := {"__name__": "__main__"})
        monkeypatch.setattr(sys.modules["__main__"], "model", names["model"], raising=False)
        made = qb.run(names["model"], QUIZ, reuse=True)
        return made.cached, qb.evaluate(made)["accuracy"]

    assert list(map(run, "ACC")) == [(False, 0), (False, 1), (True, 1)]


def test_a_functions_runs_under_one_label_are_its_seeds(workspace):
    for seed, letter in enumerate("AC"):
        qb.run(lambda _, letter=letter: letter, QUIZ, label="mine", seed=seed)
    assert qb.leaderboard()[["label", "accuracy"]].values.tolist() == [["mine", 0.5]]


def test_a_short_sheets_old_key_is_no_system(workspace):
    Path("wide.csv").write_text("id,answer,gpt\n1,B,A\n" + "".join(f"{n},C,A\n" for n in "23456"))
    run = qb.import_run("wide.csv", QUIZ)
    assert (run.manifest.system, run.companions) == ("gpt", ())


def test_distances_never_turn_a_ranking_upside_down(workspace):
    exam = [{"id": f"q{n}", "stem": f"q{n}", "evidence": [{"id": "d0"}]} for n in range(4)]
    nearest = [{"id": f"d{n}", "score": n / 10} for n in range(5)]

    class Store:
        def retrieve(self, query, k):
            return [SimpleNamespace(node=None, **record) for record in nearest]

    assert qb.evaluate(qb.retrieve(Store(), exam))["retrieval"]["MRR"] == 1
    with pytest.raises(qb.QABenchError, match="as distances do"):
        qb.retrieve(lambda query: nearest, exam)
    shuffled = qb.retrieve(lambda query: [*nearest[1:], nearest[0]], exam)
    assert qb.evaluate(shuffled)["retrieval"]["MRR"] == 1 / 5


RIVER, MARKET = "The river Abmere runs through Bawick.", "Cowick has a market."


def figures(retriever, *gold, **options):
    exam = [{"id": "q", "stem": "Which river runs through Bawick?", "evidence": list(gold)}]
    return qb.evaluate(qb.retrieve(retriever, exam, **options))["retrieval"]


@pytest.mark.parametrize(
    ("returned", "gold", "reciprocal_rank"),
    [
        ([{"doc_id": "d", "text": text} for text in (MARKET, RIVER)], {"text": RIVER}, 1 / 2),
        (["x", *({"doc_id": "d", "text": text} for text in (MARKET, RIVER))], {"id": "d"}, 1 / 2),
        ([{"id": str(uuid4()), "text": RIVER, "metadata": {"id": "d"}}], {"id": "d"}, 1),
        (["faq.md", "User Guide.md"], {"id": "User Guide.md"}, 1 / 2),
        (["市场在考威克。", "阿布米尔河流经巴威克。"], {"text": "阿布米尔河流经巴威克"}, 1 / 2),
        (
            ["The daily dose is 15 mg.", "The daily dose is 1.5 mg."],
            {"text": "daily dose is 1.5 mg"},
            1 / 2,
        ),
    ],
)
def test_whatever_a_function_returns_is_matched_to_the_gold(
    workspace, returned, gold, reciprocal_rank
):
    assert figures(lambda query: returned, gold)["MRR"] == reciprocal_rank


def test_a_short_quotation_is_not_found_inside_a_word(workspace):
    run = qb.retrieve(
        lambda query: ["The price of justice."],
        [{"id": "q", "stem": "What melts?", "evidence": [{"text": "ice"}]}],
    )
    assert qb.evaluate(run, measures="TextR@50")["retrieval"]["TextR@50"] == 0


def test_a_function_is_told_how_many_hits_are_wanted(workspace):
    ids = [f"d{n}" for n in range(9)]
    assert figures(lambda query, top_k=3: ids[:top_k], {"id": "d4"})["MRR"] == 1 / 5
    assert figures(lambda query, **options: ids, {"id": "d4"})["MRR"] == 1 / 5
    assert figures(lambda query, *, k=1: ids[:k], {"id": "d4"})["MRR"] == 1 / 5
    for misread in ((ids, [0.5] * 9), [(0.5, "d4")]):
        with pytest.raises(qb.QABenchError, match=r"\(id, score\)"):
            figures(lambda query, *, given=misread: given, {"id": "d4"})
    with pytest.raises(qb.QABenchError, match="dict of lists"):
        figures(lambda query: {"ids": [ids], "distances": [[0.1] * 9]}, {"id": "d4"})


def test_a_trec_file_is_judged_whole(workspace):
    index = qb.index([{"id": f"d{n}", "text": f"Text {n}."} for n in range(200)])
    Path("mine.trec").write_text("".join(f"q Q0 d{n} {n + 1} {200 - n} mine\n" for n in range(200)))
    assert figures("mine.trec", {"id": "d149"}, index=index)["MAP"] == pytest.approx(1 / 150)
    assert figures("mine.trec", {"id": "d149"}, index=index, hits=100)["MAP"] == 0
    assert "keeps 100 of the 200" in qb.leaderboard_text()


def test_a_stored_retrieval_is_refused_once_its_ids_name_other_text(workspace):
    Path("facts.txt").write_text(f"{RIVER}\n{MARKET}\n")
    qb.index("facts.txt")
    assert figures("lucene", {"text": RIVER}, name="bm25")["MRR"] == 1
    Path("facts.txt").write_text(f"{MARKET}\n{RIVER}\n")
    qb.index("facts.txt", force=True)
    with pytest.raises(qb.QABenchError, match="is other text"):
        figures("bm25", {"text": RIVER})


def test_one_long_document_does_not_crowd_out_the_next(workspace):
    Path("docs").mkdir()
    Path("docs/long.md").write_text(
        "".join(f"# Part {n}\n\nBawick river {n}.\n\n" for n in range(60))
    )
    Path("docs/short.md").write_text("A river, and much else besides that is of no account here.")
    assert figures("lucene", {"id": "short.md"}, index=qb.index("docs"), hits=2)["MRR"] == 1 / 2


def test_one_runs_settings_do_not_stick_to_an_object(workspace):
    class Echo(qb.Retriever):
        def search(self, queries, k):
            return [[qb.Hit(query, query, 1)] for query in queries]

    echo = Echo(None)
    runs = [qb.retrieve(echo, limit=1, settings=own) for own in ({}, {"query": "stem"}, {})]
    assert runs[0].hits == runs[2].hits != runs[1].hits


def test_a_secret_among_your_own_settings_is_not_stored(workspace):
    class Keyed(qb.Settings):
        api_key: str = ""

    class Mine(qb.Runner):
        settings: Keyed

        def score(self, questions):
            assert self.settings.api_key == "hush-hush"
            return [[0] * len(q.options) for q in questions]

    qb.run(Mine, limit=2, settings={"api_key": "hush-hush"})
    qb.report()
    assert not [
        file for file in Path().rglob("*.*") if file.is_file() and b"hush" in file.read_bytes()
    ]


@pytest.mark.parametrize("name", ["service", "retrieve", "lucene"])
def test_your_function_may_have_one_of_our_names(workspace, name):
    Path("mine.py").write_text(f"def {name}(question):\n    return question.options[0].text\n")
    assert qb.run(f"mine.py:{name}", limit=2).manifest.system == f"own-{name}"


def test_the_index_command_adds_lucenes_files_to_an_index_that_a_run_built(workspace):
    qb.retrieve(limit=1)
    assert not Path("indexes/starter/lucene").exists()
    assert (qb.index().path / "lucene").is_dir()


@pytest.mark.parametrize(
    ("retriever", "settings"), [("hybrid", {"depth": 50}), ("recommended", {"fb_docs": 5})]
)
def test_a_setting_that_this_search_would_ignore_is_refused(workspace, retriever, settings):
    pytest.importorskip("sentence_transformers")
    with pytest.raises(qb.QABenchError, match="changes nothing"):
        qb.retrieve(retriever, settings=settings)

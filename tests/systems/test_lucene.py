import json
import random
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

import qa_bench as qb
from qa_bench.retrieval.lucene.jvm import java

CHINESE = Path(__file__).parents[1] / "fixtures" / "chinese"


def index_of(*texts, **options):
    lines = [json.dumps({"id": f"d{n}", "contents": text}) for n, text in enumerate(texts)]
    Path("corpus.jsonl").write_text("\n".join(lines), encoding="utf-8")
    return qb.build_index("corpus.jsonl", **options)


def anserini_index(folder, texts, *flags):
    arguments = ["-input", "", "-index", str(Path(folder).resolve()), "-collection"]
    indexer = java("io.anserini.index.SimpleIndexer")([*arguments, "JsonCollection", *flags])
    for number, text in enumerate(texts):
        indexer.addRawDocument(json.dumps({"id": f"d{number}", "contents": text}))
    indexer.close()


@pytest.mark.parametrize(
    ("settings", "combine"),
    [
        ({}, sum),
        ({"top": 1}, sum),
        ({"top": 5, "aggregate": "mean", "k1": 1.2, "b": 0.75}, lambda s: sum(s) / len(s)),
        ({"aggregate": "max"}, max),
    ],
)
def test_scores_equal_those_of_anserinis_searcher(workspace, settings, combine):
    qb.build_index()
    run = qb.run_system("lucene", settings=settings)
    searcher = java("io.anserini.search.SimpleSearcher")(str(workspace.indexes / "starter/lucene"))
    searcher.set_bm25(settings.get("k1", 0.9), settings.get("b", 0.4))
    for question in run.exam.questions:
        hits = [
            searcher.search(f"{question.stem} {option.text}", settings.get("top", 3))
            for option in question.options
        ]
        expected = [combine([hit.score for hit in found]) for found in hits]
        assert run.scores[question.id] == pytest.approx(expected, rel=1e-7)


def test_our_index_scores_as_one_that_anserini_built_alone(workspace, make_exam):
    texts = [
        "Magnets attract iron.",
        "Iron rusts in wet air, and iron is a metal.",
        "Air is a gas.",
    ]
    exam = make_exam([("What do magnets attract?", ["iron", "air", "wood"], "A")])
    anserini_index("theirs", texts, "-storeRaw")
    ours = qb.run_system("lucene", exam, index=index_of(*texts))
    theirs = qb.run_system("lucene", exam, index="theirs")
    assert theirs.scores["q1"].tolist() == ours.scores["q1"].tolist()
    assert theirs.evidence["q1"]["passages"][0]["text"] == texts[0]


def test_an_index_from_a_newer_lucene_says_what_to_install(workspace, make_exam):
    anserini_index("theirs", ["Magnets attract iron."])
    [commit] = Path("theirs").glob("segments_*")
    data = bytearray(commit.read_bytes())
    data[16] = 99  # the last byte of the format version, after the magic number and "segments"
    commit.write_bytes(data)
    with pytest.raises(qb.QABenchError, match=r"newer Lucene.*pyserini"):
        qb.run_system("lucene", index="theirs")


def test_the_order_of_options_does_not_change_accuracy(workspace):
    exam, draws = qb.load_exam(), random.Random(0)
    shuffled = [replace(q, options=tuple(draws.sample(q.options, 4))) for q in exam.questions]
    plain = qb.evaluate(qb.run_system("lucene", exam))
    other = qb.evaluate(qb.run_system("lucene", replace(exam, questions=tuple(shuffled))))
    assert other["name"] != plain["name"]
    assert other["accuracy"] == plain["accuracy"] > 0.5


@pytest.mark.parametrize("engine", ["pyserini", "shared"])
def test_text_that_has_bitten_other_tools(workspace, make_exam, engine):
    many = " ".join(f"w{n}x" for n in range(1500))
    index_of("A rocket 🚀 flies 𠮷.", "Cells have a wall.", many, "Nothing here.")
    exam = make_exam(
        [
            ("Pick", ["🚀", "🧊"], "A"),
            ('+cells -wall: "a (b) AND [c]*', ["x", "y"], "A"),
            ("cells wall", ["x", "y"], "A"),
            ("Is it the?", ["a", "the"], "A"),
            (many, ["rocket", "rocket", "zebra"], "A"),
            (" ".join(many.split()[:750]), ["zebra", "y"], "A"),
        ]
    )
    run = qb.run_system("lucene", exam, settings={"engine": engine})
    scores = {id_: row.tolist() for id_, row in run.scores.items()}
    assert scores["q1"][0] > scores["q1"][1] == 0
    assert run.evidence["q1"]["passages"][0]["text"] == "A rocket 🚀 flies 𠮷."
    assert scores["q2"] == scores["q3"] != [0, 0]
    assert scores["q4"] == [0, 0]
    assert scores["q5"][0] == scores["q5"][1] > scores["q5"][2]
    assert scores["q5"][2] == pytest.approx(2 * scores["q6"][0], rel=1e-4)


def test_chinese_matches_options_of_one_character(workspace, make_exam):
    qb.build_index(CHINESE / "passages.txt", language="zh")
    assert qb.evaluate(qb.run_system("lucene", CHINESE))["accuracy"] > 0.6
    lone = qb.run_system("lucene", make_exam([("?", ["铁", "龘"], "A")]))
    assert lone.scores["q1"][0] > lone.scores["q1"][1] == 0


def test_another_language_stems_by_its_own_rules(workspace, make_exam):
    index_of("Die Häuser sind alt.", "Der Hund bellt.", language="de")
    run = qb.run_system("lucene", make_exam([("Die", ["Haus", "und"], "A")]))
    assert run.scores["q1"][0] > run.scores["q1"][1] == 0
    with pytest.raises(qb.QABenchError, match='built for the language "de"'):
        qb.run_system("lucene", index="corpus", language="fr")


def test_text_in_another_script_is_never_a_quiet_chance_score(cli):
    assert "--language zh" in cli("index", CHINESE / "passages.txt").stderr
    result = cli("run", "--system", "lucene", "--dataset", CHINESE, "--json")
    assert "--language zh" in result.stderr
    assert "--language zh" in json.loads(result.stdout)["caveats"][0]


def test_a_copied_index_is_the_same_index(workspace):
    first = qb.run_system("lucene")
    shutil.copytree(workspace.indexes / "starter", "elsewhere")
    assert qb.run_system("lucene", index="elsewhere").name == first.name

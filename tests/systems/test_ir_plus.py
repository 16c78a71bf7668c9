import json
import random
from math import log

import numpy as np
import pytest

from qa_bench.corpus.reading import STARTER_CORPUS, read_corpus
from qa_bench.corpus.source import CorpusSettings
from qa_bench.exam import Option, Question
from qa_bench.exams.datasets import load_exam
from qa_bench.files.cache import Cache
from qa_bench.files.options import NO_OPTIONS
from qa_bench.parts.declaration import Context
from qa_bench.passage import Passage
from qa_bench.retrieval.bm25 import open_engine
from qa_bench.retrieval.index import open_index, write_index
from qa_bench.systems.ir_plus import WEIGHTS
from qa_bench.systems.ir_plus_features import FEATURES, PRECEDENTS
from qa_bench.systems.ir_plus_kernels import MEASURES
from qa_bench.systems.registry import SYSTEMS

TEXTS = [
    "Leaves hold chlorophyll. Roots take up water.",
    "Chlorophyll makes leaves green.",
    "Magnets attract iron and nickel.",
    "Magnets attract cobalt.",
    "Wood floats in water.",
    "Granite is a rock.",
]


def question(stem, *options):
    return Question("q", stem, tuple(Option(chr(65 + i), text) for i, text in enumerate(options)))


@pytest.fixture(scope="module")
def open_context(tmp_path_factory):
    def context(texts, language="en"):
        folder = tmp_path_factory.mktemp("index")
        write_index(folder, (Passage(f"p{i}", t) for i, t in enumerate(texts)), language, "")
        return Context(
            cache=Cache(tmp_path_factory.mktemp("cache")), opened_index=open_index(folder)
        )

    return context


@pytest.fixture(scope="module")
def context(open_context):
    return open_context(TEXTS)


@pytest.fixture
def system(context):
    return SYSTEMS.part("ir-plus").build(context)


def test_the_built_in_weights_are_those_of_todays_features():
    assert tuple(json.loads(WEIGHTS.read_text())["spreads"]) == MEASURES
    assert tuple(json.loads(WEIGHTS.read_text())["without_training"]) == FEATURES
    assert tuple(json.loads(WEIGHTS.read_text())["with_training"]) == (*FEATURES, *PRECEDENTS)


def test_passages_are_kept_sentence_by_sentence(system, context):
    _, ends, firsts = system.linker.postings.sentences(context.cache)
    assert np.diff(firsts).tolist() == [2, 1, 1, 1, 1, 1]
    assert np.diff(ends).tolist() == [3, 4, 4, 4, 3, 3, 2]


def test_measures_match_lucene_and_a_case_worked_out_by_hand(system, context):
    (links,) = system.linker.link([question("leaves", "chlorophyll", "roots", "granite")])
    chlorophyll, roots, granite = (dict(zip(MEASURES, row, strict=True)) for row in links.measures)
    # "Leaves" is in 2 passages of 6, and so is "chlorophyll": 2 together, where 2/3 are expected.
    assert chlorophyll["association max"] == pytest.approx(log((2 + 1) / (2 / 3 + 1)))
    assert granite["association signed"] == pytest.approx(log(1 / (1 / 3 + 1)))
    assert roots["passage both top 1"] > 0 == roots["sentence both top 1"]
    assert chlorophyll["sentence both top 1"] > 0 == granite["passage sum top 1"]
    assert chlorophyll["proximity top 1"] > roots["proximity top 1"] > 0
    # Both terms come in the same two passages, so they have the same topicality.
    term = links.asked.stem[0]
    topicality = system.linker.weights[term] / system.linker.postings.idf()[term]
    best = open_engine(context.index, context.cache).search(["leaves chlorophyll"], 1)[0][0]
    assert chlorophyll["passage sum top 1"] == pytest.approx(topicality * best.score, abs=1e-3)


def test_it_answers_untrained_and_its_parts_add_up(system):
    (answer,) = system.score([question("What makes leaves green?", "iron", "chlorophyll", "wood")])
    assert np.argmax(answer.scores) == 1
    assert answer.evidence["passages"][0]["text"] == TEXTS[1]
    assert np.sum(list(answer.evidence["parts"].values()), 0) == pytest.approx(
        answer.scores, abs=0.01
    )


def test_a_negated_stem_turns_the_evidence_round(system):
    stems = ("Which do magnets attract?", "Which do magnets NOT attract?")
    plain, negated = system.score([question(s, "nickel", "granite", "cobalt") for s in stems])
    assert np.argmin(plain.scores) == np.argmax(negated.scores) == 1
    assert "negated" in negated.evidence["note"]


def test_empty_unknown_and_long_texts_get_finite_scores_and_equal_options_tie(system):
    long = " ".join(TEXTS) * 200
    questions = [
        question(stem, "", "the", "zzz", long, "iron", "iron") for stem in ("", "qqq", long)
    ]
    for answer in system.score(questions):
        assert np.isfinite(answer.scores).all()
        assert answer.scores[4] == answer.scores[5]


def test_it_learns_what_the_corpus_does_not_say(system, make_exam):
    asked = question("Which rock?", "wood", "nickel", "roots")
    for right in range(3):
        row = (asked.stem, [option.text for option in asked.options], chr(65 + right))
        system.fit(make_exam([row] * 30))
        assert np.argmax(system.score([asked])[0].scores) == right


def test_a_training_question_never_sees_its_own_key(system, make_exam):
    draw, words = random.Random(0), " ".join(TEXTS).split()
    rows = [(" ".join(draw.sample(words, 4)), draw.sample(words, 3), "A") for _ in range(20)]
    before = system.examples(make_exam(rows))[1]
    after = system.examples(make_exam([(*rows[0][:2], "B"), *rows[1:]]))[1]
    assert np.array_equal(before[0], after[0])
    assert not np.array_equal(before[1:], after[1:])


def test_it_reads_chinese(open_context):
    texts = [
        "叶绿素使叶子变绿。根吸收水分。",
        "磁铁吸引铁和镍。",
        "木头浮在水上。",
        "花岗岩是岩石。",
    ]
    system = SYSTEMS.part("ir-plus").build(open_context(texts, "zh"))
    questions = [
        question("什么使叶子变绿？", "花岗岩", "叶绿素"),
        question("磁铁吸引什么？", "镍", "水"),
    ]
    assert [np.argmax(answer.scores) for answer in system.score(questions)] == [1, 0]


def test_it_beats_chance_on_the_starter_with_no_training(open_context):
    texts = [p.text for p in read_corpus([STARTER_CORPUS], CorpusSettings(), NO_OPTIONS)]
    exam = load_exam("starter", "dev")
    answers = SYSTEMS.part("ir-plus").build(open_context(texts)).score(exam.questions)
    chosen = (q.options[np.argmax(a.scores)] for q, a in zip(exam.questions, answers, strict=True))
    assert np.mean([o in exam.right(q) for o, q in zip(chosen, exam.questions, strict=True)]) > 0.5

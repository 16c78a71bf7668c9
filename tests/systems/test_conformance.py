import random
from importlib.util import find_spec

import pytest

import qa_bench as qb
from qa_bench.retrieval.registry import RETRIEVERS
from qa_bench.systems.registry import BUILT_IN

NEURAL = {
    "dense": {},
    "hybrid": {},
    "recommended": {},
    "extractive": {},
    "reader": {"model": "google/flan-t5-small"},
}


@pytest.mark.parametrize("system", [name for name in BUILT_IN if name != "service"])
def test_every_system_keeps_the_contract(system):
    if system in NEURAL and not find_spec("sentence_transformers"):
        pytest.skip("the neural extra is not installed")
    qb.check_system(system, settings=NEURAL.get(system))


class SeesItsBatch(qb.Runner):
    def score(self, questions):
        return [[len(questions)] * len(q.options) for q in questions]


class Unseeded(qb.Runner):
    def fit(self, train):
        self.offset = random.random() * 1e6

    def score(self, questions):
        return [[self.offset] * len(q.options) for q in questions]


class AssumesFourOptions(qb.Runner):
    def score(self, questions):
        return [[1, 2, 3, 4] for _ in questions]


class NotFinite(qb.Runner):
    def score(self, questions):
        return [[1e39] * len(q.options) for q in questions]


class OddEvidence(qb.Runner):
    def score(self, questions):
        return [qb.Scored([0] * len(q.options), {"it": object()}) for q in questions]


class ReturnsNothing(qb.Runner):
    def score(self, questions):
        pass


@pytest.mark.parametrize(
    ("runner", "message"),
    [
        (SeesItsBatch, "alone than in a batch"),
        (Unseeded, "built again"),
        (AssumesFourOptions, '"two options" 2 finite scores'),
        (NotFinite, "finite scores"),
        (OddEvidence, "not JSON"),
        (ReturnsNothing, "0 answers for 13 questions"),
    ],
)
def test_a_breach_is_named(runner, message):
    with pytest.raises(qb.QABenchError, match=message):
        qb.check_system(runner)


@pytest.mark.parametrize("name", [name for name in RETRIEVERS.built_in if name != "context"])
def test_every_retriever_ranks_a_question_alike_alone_and_among_others(tmp_path, name):
    if name in NEURAL and not find_spec("sentence_transformers"):
        pytest.skip("the neural extra is not installed")
    train = qb.load_exam("starter", "train").sample(40)
    many, few = (
        qb.retrieve(name, limit=limit, hits=5, train=train, force=True, workspace=tmp_path)
        for limit in (6, 2)
    )
    for id_, hits in few.hits.items():
        ranking, among = dict(hits), dict(many.hits[id_])
        assert list(ranking.values()) == sorted(ranking.values(), reverse=True)
        assert len(ranking) == len(hits) <= 5
        assert ranking == pytest.approx(among, abs=1e-5)

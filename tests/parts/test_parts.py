"""Every spelling of a part is one value, and parts compose."""

import json
import shlex
from importlib.util import find_spec
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import qa_bench as qb
from qa_bench.experiment.config import read_config
from qa_bench.experiment.plan import Plan
from qa_bench.parts.part import Spec
from qa_bench.systems.registry import MEMBERS, SYSTEMS

OWN = """
import qa_bench as qb

class Boosted(qb.Settings):
    boost: float = 1
    words: tuple[str, ...] = ()

class Flat(qb.Retriever):
    settings: Boosted

    def __init__(self, index):
        self.hit = qb.Hit("p", "Magnets attract iron.", self.settings.boost)

    def search(self, queries, k):
        return [[self.hit] for _ in queries]
"""


class Sign(qb.Runner):
    def __init__(self, sign=1, scale=1):
        self.sign = sign * scale

    def score(self, questions):
        return [[self.sign * n for n in range(len(q.options))] for q in questions]


@pytest.mark.parametrize(
    "settings",
    [
        {"retriever": "hybrid", "retriever.depth": "50", "retriever.k1": "1.4"},
        {"retriever": {"name": "hybrid", "depth": 50}, "k1": 1.4},
        {"retriever": {"depth": 50, "k1": 1.4}, "retriever.name": "hybrid"},
        {"retriever": "Hybrid depth=50 k1=1.4"},
    ],
)
def test_flags_tables_and_flat_keys_are_one_value(settings):
    flat = SYSTEMS.part(Spec("reader", {"retriever": "hybrid", "depth": 50, "k1": 1.4}))
    assert SYSTEMS.part(Spec("reader", settings)) == flat
    assert str(flat) == "reader retriever=hybrid k1=1.4 depth=50"
    assert "k1" not in type(flat.settings).model_fields


def members(depth):
    prefix = st.text("a '\",=\\é", max_size=4).map(str.strip)
    leaves = st.one_of(
        st.sampled_from(["first", "a stored run"]),
        st.builds(lambda text: Spec("dense", {"query_prefix": text}), prefix),
    )
    if not depth:
        return leaves
    lists = st.lists(members(depth - 1), min_size=1, max_size=2)
    return leaves | st.builds(lambda inner: Spec("fusion", {"members": inner}), lists)


@given(members(3))
def test_a_part_reads_back_from_its_text(spec):
    part = MEMBERS.part(spec)
    assert MEMBERS.part(str(part)) == part


def test_either_spelling_is_one_run(workspace):
    first = qb.run_system("lucene", settings={"k1": 1.4})
    for system, settings in [
        ("lucene", {"retriever.k1": "1.4"}),
        ({"name": "lucene", "retriever": {"k1": 1.4}}, {}),
    ]:
        again = qb.run_system(system, settings=settings)
        assert (again.cached, again.name) == (True, first.name)
    assert qb.evaluate(first)["settings"]["k1"] == 1.4


@pytest.mark.skipif(not find_spec("sentence_transformers"), reason="needs the neural extra")
def test_dense_is_short_for_the_solver_over_that_retriever(workspace):
    Path("facts.txt").write_text("Magnets attract iron.\nCows eat grass.\n")
    given = {"index": qb.build_index("facts.txt"), "limit": 2}
    short = qb.run_system("dense", **given)
    long = qb.run_system("lucene", settings={"retriever": "dense"}, **given)
    assert qb.evaluate(long)["mrr"] == qb.evaluate(short)["mrr"]
    assert (short.manifest.system, long.manifest.system) == ("dense", "lucene")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("lucene k1=1 retriever.k1=2", "twice"),
        ("lucene retriever.depth=3", 'no lucene setting "depth"'),
        ("reader retriever=lucene k1=much", "k1=much"),
        ("lucene top.x=1", 'no lucene setting "top.x"'),
        ("lucene retriever=", "empty"),
        ("fusion members=", "at least one"),
    ],
)
def test_a_mistake_is_named(text, message):
    with pytest.raises(qb.QABenchError, match=message):
        SYSTEMS.part(text)


def test_nesting_has_a_limit():
    table = {"name": "special-options"}
    table["member"] = table
    with pytest.raises(qb.QABenchError, match="nested 8 deep"):
        SYSTEMS.part(table)


def test_a_users_retriever_takes_settings(cli):
    Path("own.py").write_text(OWN)
    sets = ["retriever=own.py:Flat", "retriever.boost=4", "retriever.words=a,b"]
    words = [word for each in sets for word in ("--set", each)]
    run = qb.load_run(json.loads(cli("run", "--system", "lucene", *words, "--json").stdout)["name"])
    assert {score for row in run.scores.values() for score in row} == {4}
    assert run.manifest.changed["words"] == ["a", "b"]
    assert "boost=4.0" in shlex.split(run.manifest.commands[-1])
    assert "boost" in cli("systems", "own.py:Flat").stdout


def test_classes_and_objects_are_retrievers_and_members(workspace):
    class Own(qb.Retriever):
        uses_index = False

        def search(self, queries, k):
            return [[qb.Hit("p", "text", len(query))] for query in queries]

    longest = qb.evaluate(qb.run_system("longest"))["accuracy"]
    for retriever in (Own, Own(None)):
        run = qb.run_system("lucene", settings={"retriever": retriever})
        assert (qb.evaluate(run)["accuracy"], run.manifest.commands) == (longest, [])
    given = [Sign, Sign(3), Sign(-1), {"name": "first"}]
    fused = qb.run_system("fusion", settings={"members": given, "method": "sum"}, limit=1)
    assert [row.tolist() for row in fused.scores.values()] == [[0, 2, 4, 6]]


def test_a_path_within_a_member_is_beside_the_config(workspace):
    Path("my study").mkdir()
    Path("my study/own.py").write_text(OWN)
    Path("my study/c.toml").write_text(
        '[[systems]]\nsystem = "fusion"\nsettings.members = ["lucene retriever=own.py:Flat", '
        '{name = "lucene", retriever = {name = "own.py:Flat", boost = 2}}]'
    )
    (sweep,) = Plan(read_config("my study/c.toml")).sweeps
    part = sweep.requests(sweep.points[0], sweep.rest)[0][1].part
    assert [m.held["retriever"].source for m in part.settings.members] == [
        "my study/own.py:Flat"
    ] * 2


def test_systems_lists_the_retrievers_too(cli):
    assert "Reciprocal rank fusion" in " ".join(cli("systems").stdout.split())
    assert all("System" in row for row in json.loads(cli("systems", "--format", "json").stdout))
    listed = json.loads(cli("systems", "--retrievers", "--format", "json").stdout)
    assert {"lucene", "dense", "hybrid", "none"} <= {row["Retriever"] for row in listed}


@pytest.mark.parametrize(
    ("system", "idle"),
    [
        ("reader", "k1=2"),
        ("reader retriever=lucene", "depth=3"),
        ("lucene", "rerank_depth=9"),
        ("lucene retriever=random", "b=0.5"),
        ("fusion method=rank", "training=50"),
    ],
)
def test_a_setting_that_would_change_nothing_is_refused(system, idle):
    with pytest.raises(qb.QABenchError, match=idle.partition("=")[0]):
        SYSTEMS.part(f"{system} {idle}")

import json
import shlex
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import qa_bench as qb
from qa_bench.models.lettering import reordered
from qa_bench.special import referents, rotations
from tests.mock_server import options_in, says

ROWS = [
    ("four", ["right", "x", "y", "z"], "A"),
    ("three", ["x", "right", "y"], "B"),
    ("special", ["x", "y", "right", "none of the above"], "C"),
]


class Knows(qb.Runner):
    def score(self, questions):
        return [[float(o.text == "right") for o in q.options] for q in questions]


def test_a_system_that_goes_by_position_and_one_that_knows(workspace, make_exam):
    first = qb.run_system("first", make_exam(ROWS), rotate=True)
    rotation = first.manifest.rotation
    assert qb.evaluate(first)["accuracy"] == pytest.approx(1 / 3)
    assert rotation.mean == pytest.approx((1 / 4 + 1 / 3 + 1 / 3) / 3)
    assert (rotation.all_right, rotation.same_choice, rotation.positions) == (0, 0, [1, 0, 0, 0])
    knows = qb.run_system(Knows, make_exam(ROWS), rotate=True).manifest.rotation
    assert (knows.mean, knows.all_right, knows.same_choice) == (1, 1, 1)
    assert knows.positions == pytest.approx([11 / 36] * 3 + [1 / 12])
    assert len(qb.leaderboard()) == 2


def test_a_system_that_ignores_order_never_changes_its_choice_even_among_ties(workspace):
    run = qb.run_system("longest", rotate=True)
    accuracy, rotation = qb.evaluate(run)["accuracy"], run.manifest.rotation
    assert (rotation.mean, rotation.all_right) == pytest.approx((accuracy, accuracy))
    assert rotation.same_choice == 1


@given(st.permutations(["w", "x", "y", "all of the above", "?"]), st.permutations("wxy"))
def test_special_options_keep_their_place_and_meaning(make_exam, texts, named):
    one, other = ("ABCDE"[texts.index(text)] for text in named[:2])
    texts = [f"Both {one} and ({other.lower()})." if text == "?" else text for text in texts]
    (question,) = make_exam([("stem", texts, "A")]).questions

    def meaning(question):
        return {
            place: (kind, {question.options[n].text for n in positions})
            for place, (kind, positions) in referents(question).items()
        }

    moved = [reordered(question, order) for order in rotations(question)]
    assert [meaning(each) for each in moved] == [meaning(question)] * 3
    assert len({[o.text for o in each.options].index("w") for each in moved}) == 3


def last_options(stem, texts, labels="ABCD"):
    """What the last option says in each order."""
    question, seen = qb.Question("q", stem, tuple(map(qb.Option, labels, texts))), []
    exam = qb.Exam("own", "", (question,), {"q": frozenset(labels[-1])})
    qb.run(lambda asked: seen.append(asked.options[-1].text) or [0] * 4, exam, rotate=True)
    return seen


@pytest.mark.parametrize(
    ("stem", "texts", "labels"),
    [
        ("Which antigens?", ["A", "B", "O", "Both A and B"], "ABCD"),
        ("Which blood groups?", ["O only", "AB only", "It cannot be known", "A and B"], "ABCD"),
        ("Which blood groups?", ["Type O", "Type AB", "Type A", "A or B"], "ABCD"),
        ("Which vitamins?", ["B12", "D and E", "K", "Both A and C"], "ABCD"),
        ("Which of the rods A and B bends?", ["thin", "thick", "long", "Neither A nor B"], "ABCD"),
        ("1. Ice melts. 2. Tin melts.", ["The first", "The last", "Neither", "1 and 2"], "1234"),
        ("Which claims hold?", ["1 only", "2 only", "3 only", "Both 1 and 2"], "1234"),
    ],
)
def test_letters_that_name_things_stay_as_written(workspace, stem, texts, labels):
    assert set(last_options(stem, texts, labels)) == {texts[-1]}


@pytest.mark.parametrize(
    ("texts", "labels", "moved"),
    [
        (["Vitamin C", "Vitamin D", "Iron", "Both A and B"], "ABCD", "Both B and C"),
        (["Na", "K", "Ca", "A and B only"], "ABCD", "B and C only"),
        (["A", "B", "O", "Options A and B"], "ABCD", "Options B and C"),
        (["tin", "ice", "wax", "Both 1 and 2"], "1234", "Both 2 and 3"),
        (["tin", "ice", "wax", "both (a) and (b)"], "1234", "both (b) and (c)"),
    ],
)
def test_letters_that_name_options_follow_them(workspace, texts, labels, moved):
    assert moved in last_options("A sample is heated. Which is left?", texts, labels)


@pytest.mark.parametrize(
    ("texts", "shown"),
    [
        (["tin", "ice", "wax"], ["Both A and B", "Both A and C", "Both B and C"]),
        (["1 only", "2 only", "3 only"], ["Both 1 and 2"] * 3),
    ],
)
def test_a_lettered_prompt_names_numbered_options_by_letter(workspace, faulty, texts, shown):
    options = tuple(map(qb.Option, "1234", [*texts, "Both 1 and 2"]))
    exam = qb.Exam("own", "", (qb.Question("q", "Which?", options),), {"q": frozenset("4")})
    faulty.script = [says("D")]
    settings = {"endpoint": faulty.address, "model": "m", "scoring": "reply"}
    assert qb.run("reader", exam, settings=settings, rotate=True).manifest.rotation.mean == 1
    assert sorted(options_in(body)["D"] for _, body in faulty.requests) == shown


def test_members_are_rotated_too_and_a_config_asks_for_it(cli):
    Path("c.toml").write_text(
        '[exams.starter]\nsplits = "dev"\nlimit = 12\n[[systems]]\nsystem = "fusion"\n'
        'rotate = true\nsettings = {members = ["longest"], method = "sum"}'
    )
    cli("experiment", "c.toml")
    run = qb.load_run("fusion")
    assert run.manifest.rotation.same_choice == 1
    assert "--rotate" in shlex.split(run.manifest.commands[-1])
    assert json.loads(cli(*shlex.split(run.manifest.commands[-1])[1:], "--json").stdout)["cached"]


def test_retrieval_is_not_repeated(workspace, make_exam):
    asked = []

    class Counts(qb.Retriever):
        uses_index = False

        def search(self, queries, k):
            asked.extend(queries)
            return [[qb.Hit("p", "text", float("right" in query))] for query in queries]

    run = qb.run_system("lucene", make_exam(ROWS), settings={"retriever": Counts}, rotate=True)
    assert run.manifest.rotation.all_right == 1
    assert len(asked) == 11


def test_a_member_keeps_its_training_exam_in_every_order(workspace):
    settings = {"members": ["options-only"], "method": "sum"}
    assert (
        qb.run_system("fusion", settings=settings, rotate=True).manifest.rotation.same_choice == 1
    )


@pytest.mark.parametrize("member", [False, True])
def test_a_file_of_each_options_passages_follows_the_options(workspace, make_exam, member):
    exam = make_exam(ROWS[:2])
    Path("a.txt").write_text("Ice floats.\n")
    qb.build_index("a.txt")
    Path("mine.trec").write_text("q1#A Q0 #1 1 5 x\nq2#B Q0 #1 1 5 x\n")
    fusion = "fusion", {"members": ["lucene retriever=mine.trec"], "method": "sum"}
    system, settings = fusion if member else ("lucene", {"retriever": "mine.trec"})
    qb.run_system(system, exam, settings=settings)
    rotation = qb.run_system(system, exam, settings=settings, rotate=True).manifest.rotation
    assert (rotation.mean, rotation.same_choice) == (1, 1)


def test_a_later_key_marks_the_rotations_too(cli, make_exam):
    qb.run_system(Knows, make_exam(ROWS), rotate=True, name="knows")
    Path("key.csv").write_text("id,answer\nq1,B\nq2,B\nq3,A\n")
    figures = json.loads(cli("evaluate", "knows", "--key", "key.csv", "--json").stdout)
    assert figures["rotation"]["mean"] == figures["accuracy"] == pytest.approx(1 / 3)

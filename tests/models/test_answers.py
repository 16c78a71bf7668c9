"""Replies and their right readings, all model-written."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from qa_bench.models.answers import find_answer

OPTIONS = ("tin", "mercury", "zinc", "a noble gas")


def read(reply, options=OPTIONS, sets=False):
    found = find_answer(reply, "ABCD", options, sets=sets)
    return found and "".join("ABCD"[n] for n in sorted(found.chosen))


MEAN_B = [
    *("B", " b.\n", "(B)", "**B**", "[B]", "Ｂ", "B. ice", "B) A cell", "**B**: ice", "Option B"),
    *("B. mercury", "B.mercury", "B mercury", "B - mercury", "mercury", "Mercury.", "B<|im_end|>"),
    *("Answer: B", "**Answer:** B", '{"answer": "B"}', "ANSWER: $B$", "answer: b", "Answer - B"),
    *(r"\boxed{B}", r"\boxed{\textbf{(B)}}", r"\boxed{\text{mercury}}", "<answer>B</answer>"),
    *(
        "答案是B",
        "答案：B",
        "故选B。",
        "正确答案是：**B**",
        "【答案】B",
        "B选项正确。",
        "我选择B，因为汞是液体。",
    ),
    "A选项错误，B选项正确，C选项错误。",
    "不选A，应该选B。",
    "B\n\nA rock would not melt.",
    "B, because it is a liquid.",
    "B is correct.",
    "The correct answer is B. A and C are incorrect.",
    "The correct answer is **B**. A, C and D are solids.",
    "B. mercury\n\nIf you meant the lightest, the answer is D.",
    "The answer is A... actually no, B.",
    "I think B is the best answer.",
    "Mercury is the correct answer.",
    "The answer is (B).",
    "The answer is mercury.",
    "The answer is B because ice melts.",
    "The answer is B, not A.",
    "The answer is B, and C is wrong.",
    "The answer is therefore clearly B.",
    "The answer to this question is option B.",
    "The correct option is B.",
    "The correct answer is (B) ice.",
    "The correct answer is:\n\n**B. mercury**",
    "### Final Answer\nB",
    "The final answer is $\\boxed{\\text{B}}$",
    '{"reasoning": "A is solid.", "final_answer": "B"}',
    "<answer>\nB\n</answer>",
    "I'd go with B.",
    "Tin is solid. Therefore, B.",
    "The liquid metal is (B) mercury.",
    "A rock is hard, so the answer is B.",
    "A is wrong so the answer is B.",
    "Tin and zinc melt only when heated.\n\nB",
    "A. tin - incorrect.\nB. mercury - correct.\n\nSo the best choice is B.",
    "A. tin - incorrect.\nB. mercury - correct.\nC. zinc - incorrect.",
    "A. Tin is solid, so incorrect. B. Mercury is liquid, correct.",
    "A. tin: solid\nB. mercury: liquid\nC. zinc: solid\n\nB. mercury",
    "A. tin: solid\nB. mercury: liquid\n\nB",
    "Option A is incorrect. Option B is correct. Option C is not correct.",
    "Answer:\nA. tin is wrong\nB. mercury is correct",
    "B. mercury\n\nA common wrong answer is A.",
    "B. mercury\n\nWhy not the others:\nA. tin is solid.\nC. zinc",
    "Answer: B\n\nA. tin - solid\nC. zinc - solid",
    "The answer is B. If it were hotter, the answer would be A.",
    "The answer is B. Many students think the answer is A.",
    "The answer is B. Wait, let me check: yes, it is a liquid.",
    "The answer is A. No, wait: the answer is B.",
    "A\n\nActually, it's B.",
    "At first glance the answer is A. Wait, that is wrong.\n\nFinal answer: B",
    "<think>Answer: A? No.</think>\nB",
    "The answer is A.</think>B",
    "The answer is not A; it is B.",
    "The answer is A? No. The answer is B.",
]
MEAN_NOTHING = [
    *("", "E", "A, B", "AB", "A/B", "A\nB", "Not A.", "A或B", "答案是A或B", "抱歉，我无法回答。"),
    "<think>The answer is A.",
    "A cell is the unit of life.",
    "A plant cell has a wall.",
    "A metal like that is rare, and I cannot say which it is.",
    "I'm sorry, but I can't help with that.",
    "It could be A or B.",
    "The answer is a gas.",
    "The answer is Carbon.",
    "The answer is A or B.",
    "The answer is either A or B.",
    "The answer is tin or zinc.",
    "The answer is not A.",
    "The answer is B. tin",
    "The answer is A. Wait, that is wrong.",
    "I don't think the answer is A.",
    "I cannot tell whether the answer is C.",
    "D.N.A. is the answer",
    "A is incorrect.",
    "A. tin is wrong.",
    "A is correct. B is correct.",
    "A. tin\nB. mercury\nC. zinc\nD. a noble gas",
    "A. tin is solid.\nB. mercury is shiny.",
    "Tin melts only when heated.",
    "Vitamin C is good for you.",
    "B cells make antibodies.",
]


@pytest.mark.parametrize("reply", MEAN_B)
def test_the_final_answer_is_read(reply):
    assert read(reply) == "B"


@pytest.mark.parametrize("reply", MEAN_NOTHING)
def test_nothing_is_guessed(reply):
    assert read(reply) is None


@pytest.mark.parametrize(
    ("reply", "options", "letter"),
    [
        ("The answer is A because ice melts.", OPTIONS, "A"),
        ("A. tin\n\nExplanation:\nB. mercury is a liquid.", OPTIONS, "A"),
        ("A noble gas", OPTIONS, "D"),
        ("The answer is a noble gas.", OPTIONS, "D"),
        ("A", ("O", "AB", "A", "B"), "A"),
        ("AB", ("O", "AB", "A", "B"), "B"),
        ("The answer is 1.5", ("1", "1.5", "15", "5"), "B"),
        ("The answer is 1.25", ("1", "1.5", "15", "5"), None),
        ("The answer is D. both A and B", ("x", "y", "z", "both A and B"), "D"),
        ("Both A and B", ("x", "y", "z", "both A and B"), "D"),
        ("答案是水银。", ("锡", "水银", "锌", "铁"), "B"),
    ],
)
def test_letters_and_options_that_look_alike(reply, options, letter):
    assert read(reply, options) == letter


@pytest.mark.parametrize(
    "reply",
    [
        *("A, C", "A,C", "AC", "A C", "A and C", "(A) and (C)", "C, A", "Answer: A, C", "a, c"),
        *("答案：A、C", "答案是AC", "选A和C", r"\boxed{A, C}", '{"answer": ["A", "C"]}', "A\nC"),
        "The correct answers are A and C because both are solid.",
        "The correct options are:\n- A. tin\n- C. zinc",
        "A. tin\nC. zinc",
        "Answer: A (a solid), C (another)",
        "tin and zinc",
        "A and C are correct.",
        "A. tin - correct\nB. mercury - incorrect\nC. zinc - correct",
        "Answer: A, C\n\nB is a liquid.",
        "Answer: A, C\n\nB and D are gases.",
        "Answer: A, C\nB and D contain gas.",
        "The correct answers are A and C. Options B (mercury) and D (neon) are fluids.",
        "**Answer: A, C**\n\nB and D are incorrect because they flow.",
        "The answer is A, as well as C.",
        "The correct answers are:\n\n- **A. tin**: a metal\n- **C. zinc**: a metal",
        "Correct: A, C\nIncorrect: B, D",
    ],
)
def test_a_set_is_read(reply):
    assert read(reply, sets=True) == "AC"


@pytest.mark.parametrize("reply", ["A or C", "A. tin is solid\nC. zinc is solid", "None."])
def test_part_of_a_set_is_not_taken_for_all_of_it(reply):
    assert read(reply, sets=True) is None


PIECES = ["answer is ", "</think>", "tin", "答案", " or ", *"ABEab (*).:\n"]


@given(st.lists(st.sampled_from(PIECES)).map("".join))
def test_an_answers_place_holds_its_letter(reply):
    if (found := find_answer(reply, "AB", OPTIONS[:2])) and found.place is not None:
        assert {"AB".index(reply[found.place].upper())} == found.chosen


ASIDES = [
    "The answer is B. The second best answer is C.",
    "The best answer is B; the worst answer is D.",
    "The answer is B. The most tempting option is A.",
    "The answer is B. If the question asked about solids, the answer is A.",
    "The answer is B. I'd say A is too hard to melt.",
    "Answer: B\n\nQuestion: Which is a gas?\nA. x\nB. y\nC. z\nD. w\nAnswer: D",
    "Answer: A\nOops, I meant B.",
    "One could argue the answer is A, but B is correct.",
    "A) is tempting, but B) is right.",
    "The answer is A. Checking the melting points again, that means the answer is B.",
    *("答案是B。很多学生会选A。", "答案：B。不宜选C。", "答案：B。若问固体，选A。"),
    *("答案是A，更正：B。", "答案不是A，是B。", "答案：B。错误答案是A。"),
]
DOUBTS = [
    *("I doubt the answer is A.", "I cannot confirm that the answer is A.", "Answer: A B C D"),
    *("The answer is A, although B is equally right.", "The answer is B. A sneaky answer is C."),
    *("我不认为答案是A。", "A不一定正确。", "答案是A，也可能是B。", "选A还是选B，我无法确定。"),
]


@pytest.mark.parametrize("reply", ASIDES + DOUBTS)
def test_an_aside_is_no_answer_and_a_doubt_gives_none(reply):
    assert read(reply) == ("B" if reply in ASIDES else None)


@pytest.mark.parametrize(
    "reply",
    [
        *(r"\boxed{A}, \boxed{C}", "<answer>A</answer><answer>C</answer>", "答案是A还有C"),
        *("The answers are A as well as C.", "The answer is A. C is also correct."),
    ],
)
def test_a_set_loses_no_member(reply):
    assert read(reply, sets=True) == "AC"

"""Written answers against their references: SQuAD's measures, and a judge that needs no model."""

import re
import string
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from difflib import SequenceMatcher
from itertools import pairwise, takewhile
from math import nan

import numpy as np

from qa_bench.evaluation.statistics import Values
from qa_bench.evaluation.wording import MONTHS, names, tokens, with_amounts_of
from qa_bench.exam import Question
from qa_bench.files.text import HAN
from qa_bench.run import Run, shown_passages

_PUNCTUATION = str.maketrans("", "", string.punctuation)
_ADDRESS = re.compile(
    r"(?<![\w.+-])[\w.+-]++@[\w.-]*\w|(?<![\w.-])[a-z][\w-]++(?:\.[a-z]{2,}+)++/[\w/-]*\w"
)
"""For e-mail, or of a page. One that is nearly right is wrong."""
_FIGURES = re.compile(r"\d+(?:[-/:]\d+)+")
_UNITS = {
    spelling: unit
    for unit in """seconds/sec minute/min hour/h/hr day week month year decade century/centuries
    am pm mm/millimeter/millimetre cm/centimeter/centimetre m/meter/metre km/kilometer/kilometre
    inch/inches foot/feet/ft yard mile/mi mg/milligram g/gram kg/kilogram pound/lb ounce/oz ml
    l/liter/litre kb/kilobyte mb/megabyte gb/gigabyte tb/terabyte c/celsius f/fahrenheit dollar/usd
    euro/eur yen/jpy rupee/inr cent percent/per mcg/microgram/μg mph bc/bce ad/ce""".split()  # noqa: SIM905
    for word in unit.split("/")
    for spelling in (word, word + "s")
}
_OPPOSITES = frozenset(
    """before/after more/less more/fewer most/least above/below higher/lower over/under left/right
    highest/lowest north/south east/west minimum/maximum open/closed""".split()  # noqa: SIM905
)
_PREFIX = re.compile(r"^(?:in|im|en|de|dis|ex|un|non|over|under|hyper|hypo)(?=\w{4})")
"""Words that differ only by these are opposites: enabled and disabled, paid and unpaid."""
_EMPTY = frozenset(
    """a an the of in on at to for from by with and or as is are was were be been it its his her
    their they he she that this these those which who s st nd rd th has have had do does did about
    around approximately degree degrees between during into near when while
    , ; : . ! ? / 的 了 是 在 个""".split()  # noqa: SIM905
)
_DENIALS = {"not", "no", "neither", "nor", "than", "instead", "unlike", "不", "非", "没"}
_BREAKS = {*",;:.!?\n", "but"}
_ABSTAINS = re.compile(
    r"(?i)^\W*(?:none|n/?a|unknown|no answer)?\W*$|unanswerable|无法回答|不知道"
    r"|\b(?:do(?:es)? ?n.t|cannot|can.t|could ?n.t|unable to|not able to|not possible to) "
    r"(?:know|say|tell|answer|find|determine|contain|mention|provide|be "
    r"(?:answered|determined|found))"
    r"|\b(?:no|not enough|insufficient) (?:\w+ )?information|\bno idea\b|\bnot sure\b"
    r"|\bno (?:relevant|matching|answers?)\b|\bno (?:result|document|context|passage|source|match)"
    r"e?s?(?:\W*$| (?:\w+ )?(?:found|provided|retrieved))"
)
_SEVERAL = re.compile(r"\b(?:are|were|names|list|cast|both|[2-5])\b|哪 [些几]")
"""Tokens by which a question asks for a list."""
_PLURAL = re.compile(r"\b(?:what|which|name the(?: \w+)?) \w{3,}[^\Ws]s\b")
"""As in "which rivers". It may be a verb, as in "what causes"."""
_ANY_ONE = re.compile(r"\b(?:name|give|state|list) (?:an?|1|any)\b|\b1 of\b|\bexample\b")
_NUMBERED = re.compile(r"(?i)\b(?:version|release|section|clause|chapter)\b")
"""For these, 3.10 is not 3.1."""
_AND = ("and", "和", ";")
_TITLES = frozenset(
    """mr mrs ms dr sir lord lady saint king queen prince princess emperor pope president senator
    governor minister general captain professor judge justice""".split()  # noqa: SIM905
)
_LONG, _LONGEST = 30, 150
"""Words beyond twice a reference's, at which an answer may be a pasted passage, and is one."""


class _Asked:
    """A question. `in` finds a word of it by its first five letters."""

    def __init__(self, stem: str) -> None:
        text = " ".join(tokens(stem))
        self.words = {token[:5] for token in text.split()}
        self.several = bool(_SEVERAL.search(text))
        self.plural = self.several or bool(_PLURAL.search(text))
        self.any_one = bool(_ANY_ONE.search(text))

    def __contains__(self, token: str) -> bool:
        return token[:5] in self.words


def outcomes(run: Run) -> dict[str, Values]:
    """By the names of the measures. A question with no answer is 0 in each."""
    rows = []
    for question in run.exam.questions:
        id_, known = question.id, run.exam.references.get(question.id)
        if known is None or id_ not in run.texts:
            rows.append([nan if known is None else 0.0] * 4)
            continue
        text, judged = run.texts[id_], verdict(run, question)
        own, references = _squad_words(text), list(filter(None, map(_squad_words, known))) or [[]]
        contained = any(f" {' '.join(each)} " in f" {' '.join(own)} " for each in references)
        best = max(_f1(own, each) for each in references)
        rows.append([run.corrections.get(id_, judged), own in references, best, contained])
    return dict(zip(("accuracy", "EM", "F1", "contains"), np.array(rows, float).T, strict=True))


def verdict(run: Run, question: Question) -> float:
    """The judge's own. NaN where a model's reply gave none."""
    text, known = run.texts[question.id], run.exam.references[question.id]
    if run.manifest.judge and known and text.strip():
        return run.verdicts.get(question.id, nan)

    def passages() -> Iterator[str]:
        yield from (question.context, *(gold.text for gold in run.exam.gold.get(question.id, ())))
        yield from (each.text for each in shown_passages(run.evidence.get(question.id, {})))

    return float(is_right(text, known, question.stem, passages()))


def _squad_words(text: str) -> list[str]:
    """As the official script has them, but with each Chinese or Japanese character apart."""
    bare = re.sub(r"\b(a|an|the)\b", " ", text.lower().translate(_PUNCTUATION))
    if not bare.isascii() and re.search(f"[{HAN}]", bare):
        bare = re.sub(rf"[{HAN}]", r" \g<0> ", re.sub(r"[^\w\s]", "", bare))
    return bare.split()


def _f1(own: list[str], reference: list[str]) -> float:
    shared = (Counter(own) & Counter(reference)).total()
    return 2 * shared / (len(own) + len(reference)) if own and reference else own == reference


def is_right(
    answer: str, references: Sequence[str], stem: str, passages: Iterable[str] = ()
) -> bool:
    """Whether the answer states any one of the references or, if there are none, declines."""
    answer = answer.rpartition("</think>")[2]
    if not references:
        return bool(_ABSTAINS.search(answer[:300]))
    if stem.endswith("?") and stem not in references:  # an echo of the question says nothing
        answer = answer.replace(stem, "")
    if not _NUMBERED.search(stem):
        answer = with_amounts_of(references, answer)
    said, asked = tokens(answer), _Asked(stem)
    if _ABSTAINS.search(answer[:300]) and said[:2] not in (["no", ","], ["no", "."]):
        references = [text for text in references if tokens(text) != ["no"]] or [""]
    if _is_pasted(said, references, asked, passages):
        return False
    addresses = _ADDRESS.findall(answer.casefold())
    references = [r for r in references if set(_ADDRESS.findall(r.casefold())) <= {*addresses}]
    fitting = (tokens(text) for text in references if text and not _is_reordered(answer, text))
    return any(said == wanted or _states(answer, wanted, asked) for wanted in fitting)


def _is_pasted(
    said: list[str], references: Sequence[str], asked: _Asked, passages: Iterable[str]
) -> bool:
    """A reply opens by taking up the question, and is not a copy of what it drew on."""
    longest = max(len(tokens(text)) for text in references)
    if (spare := sum(token not in _BREAKS for token in said) - 2 * longest) <= _LONG:
        return False
    opening = {token[:5] for token in said[:25]}
    named = {token[:5] for text in references for token in tokens(text)}
    aside = spare > 2 * _LONG and len(opening & (asked.words | named) - _EMPTY) < 2
    middle = " ".join(said[len(said) // 5 : -len(said) // 5])
    return spare > _LONGEST or aside or any(middle in " ".join(tokens(text)) for text in passages)


def _is_reordered(answer: str, reference: str) -> bool:
    """Whether it has the numbers of a date or a fraction the other way round."""
    ours, theirs = (
        {tuple(map(float, re.split(r"\D", each))) for each in _FIGURES.findall(text)}
        for text in (reference, answer)
    )
    turned = (a for a in ours - theirs for b in theirs if sorted(a) == sorted(b))
    return any(not (a[0] > 31 and a[::-1] in theirs and a[2:]) for a in turned)


def _states(answer: str, wanted: list[str], asked: _Asked) -> bool:
    """Enough of the reference's own words, or of each item of a list, and none of it gainsaid."""
    said = tokens(answer)
    content = [token for token in wanted if token not in _EMPTY] or wanted
    own = [token for token in content if token not in asked] or content
    if not own:
        return False
    if own in (["yes"], ["no"]):
        return next((t for t in said if t in ("yes", "no", "not")), "") in {own[0], own[0] + "t"}
    if not all(_has_enough(said, part) for part in (own, *_listed(wanted, asked))):
        return False
    if _has_rival(answer, wanted, asked):
        return False
    places = [n for n, token in enumerate(said) if any(_alike(token, each) for each in own)]
    denied = _DENIALS.isdisjoint(wanted) and all(_is_denied(said, n) for n in places)
    guessed = not asked.several and _guesses(answer, wanted, places, asked)
    return not (denied or guessed or _reverses(said, wanted) or _contradicts(said, content, asked))


def _has_enough(said: list[str], own: list[str]) -> bool:
    """Half of the words, a third in a sentence, or the last: a surname, or a phrase's head."""
    found = {each for each in own if each in said or any(_alike(token, each) for token in said)}
    if any(re.match(f"[{HAN}]", token) for token in own[-2:]):  # a character is less than a word
        return 2 * len(found) > len(set(own))
    return (3 if len(said) > 8 else 2) * len(found) >= len(set(own)) or own[-1] in found


def _items(row: list[str], joints: Collection[str], asked: _Asked) -> list[list[int]]:
    """Between the joints, the places of the words that add something to the question."""
    items: list[list[int]] = [[]]
    for n, token in enumerate(row):
        if token in joints:
            items.append([])
        elif token not in _EMPTY and token not in asked:
            items[-1].append(n)
    return [item for item in items if item]


def _listed(wanted: list[str], asked: _Asked) -> list[list[str]]:
    """The reference's items, if it is a list that is wanted whole.

    That takes two signs, since one alone also fits an address, a date, or a name with an "and".
    """
    items = _items(wanted, (",", *_AND), asked)
    several = asked.plural and "where" not in asked and "when" not in asked
    full_names = "who" in asked and all(len(item) > 1 for item in items)
    signs = (several or full_names) + (len(items) > 2) + any(token in _AND for token in wanted)
    open_ended = asked.any_one or not {"or", "etc", "so", "others"}.isdisjoint(wanted)
    if signs < 2 or open_ended or any(len(item) > 4 for item in items):
        return []
    return [[wanted[n] for n in item] for item in items]


def _reverses(said: list[str], wanted: list[str]) -> bool:
    """Whether it drops the reference's "not", or has the opposite of one of its words."""
    negated = [b for a, b in pairwise(t for t in wanted if t not in _EMPTY) if a in ("not", "non")]
    if negated and negated[0] in said and {"no", "not", "non", "nor", "without"}.isdisjoint(said):
        return True
    return any(
        f"{ours}/{theirs}" in _OPPOSITES
        or f"{theirs}/{ours}" in _OPPOSITES
        or not {ours, _PREFIX.sub("", ours)}.isdisjoint([theirs, _PREFIX.sub("", theirs)])
        for ours, theirs in _swaps(said, wanted)
    )


def _swaps(said: list[str], wanted: list[str]) -> Iterator[tuple[str, str]]:
    """A word of the reference, and a word that stands in its place beside the same neighbour."""
    ours, theirs = ([token for token in own if token not in _EMPTY] for own in (wanted, said))
    lacking, added = set(ours) - set(theirs), set(theirs) - set(ours)
    for step in (1, -1):
        beside = {a: word for a, word in pairwise(ours[::step]) if word in lacking}
        pairs = pairwise(theirs[::step])
        yield from ((beside[a], word) for a, word in pairs if a in beside and word in added)


def _has_rival(answer: str, wanted: list[str], asked: _Asked) -> bool:
    """Whether a short answer, or a name in a long one, has Pierre in place of Marie Curie."""

    def is_lone(token: str, others: list[str]) -> bool:
        usual = token in _EMPTY or token in asked
        return not (usual or any(_alike(token, other) for other in others))

    said = tokens(answer)
    if sum(token not in _EMPTY for token in wanted) > 4 or {*wanted} <= {*said}:
        return False
    # A long answer names much besides, so there only a namesake counts: one with that surname.
    namesakes = (name for name in names(answer) if name[1:] == wanted[1:] and len(name) == 2)
    parts = [said] if len(said) <= 8 else namesakes
    return any(
        is_lone(ours, said) and is_lone(theirs, wanted) and not _may_stand_for(ours, theirs)
        for part in parts
        for ours, theirs in _swaps(part, wanted)
    )


def _may_stand_for(name: str, other: str) -> bool:
    """A title, a short form, as J or Tom is, or a word much like it, as Dave is like David."""
    if (name in _TITLES) != (other in _TITLES):
        return True
    short, full = sorted([name, other], key=len)
    likeness = SequenceMatcher(None, short[:30], full[:30])
    shared = sum(block.size for block in likeness.get_matching_blocks())
    return short[0] == full[0] and (shared == len(short) or likeness.ratio() >= 0.5)


def _alike(token: str, other: str) -> bool:
    if token[0].isdigit() or other[0].isdigit():
        return token == other
    shared = max(5, min(len(token), len(other)) - 1 - (abs(len(token) - len(other)) < 2))
    return token[:shared] == other[:shared] or token.removesuffix("s") == other.removesuffix("s")


def _kind(token: str) -> str:
    if token[0].isdigit():
        return "year" if re.fullmatch(r"1\d{3}|20\d\d", token) else "number"
    return "month" if token in MONTHS else ""


def _contradicts(said: list[str], wanted: list[str], asked: _Asked) -> bool:
    """A number must be there. Its unit, or part of a date, may be left out, but not be another."""
    amounts, given = (
        {(a, _UNITS[b]) for a, b in pairwise(own) if a[0].isdigit() and b in _UNITS}
        for own in (wanted, [token for token in said if token[:6] != "degree"])
    )
    if not amounts & given and dict(amounts).keys() & dict(given).keys():
        return True
    is_date = any(_kind(token) == "month" for token in wanted)
    for kind in {*map(_kind, wanted)} - {""}:
        ours = {token for token in wanted if _kind(token) == kind}
        theirs = {token for token in said if _kind(token) == kind}
        others = {token for token in theirs - ours if token not in asked}
        needed = not is_date and len(wanted) <= 4 * len(ours)
        if (ours - theirs and others and len(ours) < 3) or (needed and not ours & theirs):
            return True
    return False


def _is_denied(said: list[str], place: int) -> bool:
    before = takewhile(
        lambda token: token not in _BREAKS, reversed(said[max(0, place - 6) : place])
    )
    after = " ".join(takewhile(lambda token: token not in _BREAKS, said[place + 1 : place + 5]))
    denied = re.match(r"(\w+ )?(is|was|are|were|did|does) (not|wrong|incorrect)", after)
    return bool(denied) or not _DENIALS.isdisjoint(before)


def _guesses(answer: str, wanted: list[str], places: list[int], asked: _Asked) -> bool:
    """Whether the match is one of a row of alternatives, of which the reference has just that."""
    said = tokens(answer)
    items = _items(said, (",", ";", "/", "\n", "or"), asked)
    wrong = [item for item in items if len(item) <= 3 and not set(item) & set(places)]
    if len(items) - len(wrong) > 1:
        return False
    listed = len(wrong) >= 3 + wanted.count(",")
    three = len(wrong) == 2 + wanted.count(",") and len(said) <= 4 * len(items)
    if three and not asked.plural and "where" not in asked:
        # They may be a name and its epithets, unless they are all names, or all of one shape.
        shapes = {(len(item), _kind(said[item[0]])) for item in items}
        named = {token for name in names(answer) for token in name}
        listed = len(shapes) == 1 or all(said[n] in named for item in wrong for n in item)
    hedges = "or" in said and "or" not in wanted and len(said) <= 6 * len(items)
    return (listed and "and" not in said) or (hedges and bool(wrong))

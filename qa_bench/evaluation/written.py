"""Written answers against their references: SQuAD's measures, and a judge that needs no model."""

import re
import string
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal
from functools import lru_cache
from itertools import pairwise, takewhile
from math import nan
from unicodedata import normalize

import numpy as np

from qa_bench.evaluation.statistics import Values
from qa_bench.exam import Question
from qa_bench.files.text import HAN
from qa_bench.run import Run, shown_passages

_PUNCTUATION = str.maketrans("", "", string.punctuation)
_LETTER = rf"[^\W\d_{HAN}]|[\u0900-\u0963\u0981-\u0eff]"  # in India and Thailand, vowels are marks
_TOKEN = re.compile(rf"[{HAN}]|\d+(?:\.\d+)?⁻?|(?:{_LETTER})+(?:\+\+|#)?|[,;:.!?/\n]")
_ADDRESS = re.compile(
    r"(?<![\w.+-])[\w.+-]++@[\w.-]*\w|(?<![\w.-])[a-z][\w-]++(?:\.[a-z]{2,}+)++/[\w/-]*\w"
)
"""For e-mail, or of a page. One that is nearly right is wrong."""
_FIGURES = re.compile(r"\d+(?:[-/:]\d+)+")
_MONTHS = "january february march april may june july august september october november december"
_SMALL = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen "
    "sixteen seventeen eighteen nineteen"
)
_ORDINALS = "first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth"
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_ROMAN = "ii iii iv v vi vii viii ix x xi xii xiii xiv xv xvi xvii xviii xix xx"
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
_SPELLINGS = {
    **{word: str(n) for n, word in enumerate(_SMALL.split())},
    **{word: str(n) for n, word in enumerate(_ROMAN.split(), 2) if word[1:]},
    **{word: str(n) for n, word in enumerate(_ORDINALS.split(), 1)},
    **{word: str(10 * n) for n, word in enumerate(_TENS.split(), 2)},
    **{month[:size]: month for month in _MONTHS.split() for size in (3, 4)},
    **{"twice": "2", "true": "yes", "false": "no", "cannot": "not", "never": "not"},
}
_CURRENCIES = {"$": "dollar", "€": "euro", "£": "pound", "¥": "yen", "₹": "rupee"}
_POWERS = {"hundred": 2, "thousand": 3, "million": 6, "billion": 9, "trillion": 12}
_SHORT = {"k": "thousand", "m": "million", "b": "billion", "bn": "billion"}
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
    , ; : . ! ? / 的 了 是 在""".split()  # noqa: SIM905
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


_SEVERAL = {"are", "were", "names", "list", "cast", *"2345"}
"""Words by which a question asks for a list."""
_LONG, _LONGEST = 30, 150
"""Words beyond twice a reference's, at which an answer may be a pasted passage, and is one."""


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
    said, asked = _tokens(answer), {token[:5] for token in _tokens(stem)}
    if _ABSTAINS.search(answer[:300]) and said[:2] not in (["no", ","], ["no", "."]):
        references = [text for text in references if _tokens(text) != ["no"]] or [""]
    spare = sum(token not in _BREAKS for token in said) - 2 * max(
        len(_tokens(r)) for r in references
    )
    if spare > _LONG:
        # A reply opens by taking up the question, and is not a copy of what it drew on.
        opening = {token[:5] for token in said[:25]}
        named = {token[:5] for text in references for token in _tokens(text)}
        aside = spare > 2 * _LONG and len(opening & (asked | named) - _EMPTY) < 2
        middle = " ".join(said[len(said) // 5 : -len(said) // 5])
        if spare > _LONGEST or aside or any(middle in " ".join(_tokens(text)) for text in passages):
            return False
    addresses = _ADDRESS.findall(answer.casefold())
    references = [r for r in references if set(_ADDRESS.findall(r.casefold())) <= {*addresses}]
    fitting = (_tokens(text) for text in references if text and not _is_reordered(answer, text))
    return any(said == wanted or _states(said, wanted, asked) for wanted in fitting)


def _is_reordered(answer: str, reference: str) -> bool:
    """Whether it has the numbers of a date or a fraction the other way round."""
    ours, theirs = (
        {tuple(map(float, re.split(r"\D", each))) for each in _FIGURES.findall(text)}
        for text in (reference, answer)
    )
    turned = (a for a in ours - theirs for b in theirs if sorted(a) == sorted(b))
    return any(not (a[0] > 31 and a[::-1] in theirs and a[2:]) for a in turned)


def _states(said: list[str], wanted: list[str], asked: set[str]) -> bool:
    """Enough of the reference's own words, by their first five letters, and none of it gainsaid.

    That is half of them, a third in a whole sentence, or the last: a surname, or a phrase's head.
    """
    content = [token for token in wanted if token not in _EMPTY] or wanted
    own = [token for token in content if token[:5] not in asked] or content
    if not own:
        return False
    if own in (["yes"], ["no"]):
        return next((t for t in said if t in ("yes", "no", "not")), "") in {own[0], own[0] + "t"}
    places = [n for n, token in enumerate(said) if any(_alike(token, each) for each in own)]
    found = {each for each in own if any(_alike(said[n], each) for n in places)}
    enough = (3 if len(said) > 8 else 2) * len(found) >= len(set(own)) or own[-1] in found
    if re.match(f"[{HAN}]", own[-1]):  # a character is less than a word
        enough = 2 * len(found) > len(set(own))
    if not enough:
        return False
    if len(said) <= 8 and _has_rival(said, wanted, asked):
        return False
    denied = _DENIALS.isdisjoint(wanted) and all(_is_denied(said, n) for n in places)
    guessed = asked.isdisjoint(_SEVERAL) and _guesses(said, wanted, places, asked)
    return not (denied or guessed or _reverses(said, wanted) or _contradicts(said, content, asked))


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


def _has_rival(said: list[str], wanted: list[str], asked: set[str]) -> bool:
    """Whether a name or short list has a word in place of its own, as Pierre for Marie Curie."""

    def is_lone(token: str, others: list[str]) -> bool:
        usual = token in _EMPTY or token[:5] in asked
        return not (usual or any(_alike(token, other) for other in others))

    return sum(token not in _EMPTY for token in wanted) <= 4 and any(
        is_lone(ours, said) and is_lone(theirs, wanted) and ours[0] != theirs[0]
        for ours, theirs in _swaps(said, wanted)
    )


@lru_cache(maxsize=1000)
def _tokens(text: str) -> list[str]:
    plain = re.sub(r"[\u0300-\u036f]|(?<=\d),(?=\d{3})|\[\d+\]", "", normalize("NFKD", text))
    plain = re.sub(r"\b([a-z]{2,})(?=[A-Z][a-z])", r"\1 ", plain)  # a space that was lost
    plain = re.sub(r"(?<![\d,])(\d+),(\d\d?)(?![\d,])", r"\1.\2", plain)
    plain = re.sub(r"(?<=[a-z] )A\b(?!\.\w|[+-])", "æ", plain)  # as in vitamin A, it is no article
    plain = re.sub(r"\b([A-Z][a-z]+|war) [Ii]\b(?!['’]| (?!of|was|in)[a-z])", r"\1 1", plain)
    plain = re.sub(r"(?<![\w)])(?<!\d )(?:[-−]|minus )(\d+(?:\.\d+)?)", r"\1⁻", plain)
    plain = re.sub(
        r"\b(\d{4})-(0[1-9]|1[0-2])-(\d\d)\b",
        lambda date: f"{date[3]} {_MONTHS.split()[int(date[2]) - 1]} {date[1]}",
        plain,
    )
    plain = re.sub(r"\b([a-z])\.(?: (?=[a-z]\.))?(?=[a-z]\b)", r"\1", plain.casefold())
    plain = re.sub(r"(?<![^\s$€£])\.(?=\d)", "0.", re.sub(r" [/|] ", " or ", plain))
    plain = re.sub(r"([$€£¥₹]) ?(\d+(?:\.\d+)?)(?:(k|m|bn?)\b|( \w+illion))?", _money, plain)
    plain = re.sub(r"\b(1[3-9]|2[0-3]):([0-5]\d)\b", lambda t: f"{int(t[1]) - 12}:{t[2]} pm", plain)
    plain = re.sub(r"(?<=\d):00\b", "", plain)
    plain = re.sub(r"n['’]t\b", " not", plain).replace("%", " percent")
    spelt = " ".join(_SPELLINGS.get(token, token) for token in _TOKEN.findall(plain))
    if re.search(r"ty[ -](?:one|two|three|four|five|six|seven|eight|nine)", plain):
        spelt = re.sub(r"\b([2-9])0 ([1-9])\b", r"\1\2", spelt)
    spelt = re.sub(r"\b([1-9]) hundred (?:and )?(\d\d?)\b", lambda n: f"{n[1]}{n[2]:0>2}", spelt)
    spelt = re.sub(rf"(\d+(?:\.\d+)?)((?: (?:{'|'.join(_POWERS)})\b)+)", _scaled, spelt)
    return [re.sub(r"^0+(?=\d)|\.0+$", "", token) for token in spelt.split(" ") if token]


def _money(match: re.Match[str]) -> str:
    sign, amount, short, scale = match.groups("")
    return f" {Decimal(amount).normalize():f} {_SHORT.get(short, scale)} {_CURRENCIES[sign]} "


def _scaled(match: re.Match[str]) -> str:
    power = sum(map(_POWERS.__getitem__, match[2].split()[:3]))
    return f"{Decimal(match[1]).scaleb(power):f}"


def _alike(token: str, other: str) -> bool:
    if token[0].isdigit() or other[0].isdigit():
        return token == other
    shared = max(5, min(len(token), len(other)) - 1 - (abs(len(token) - len(other)) < 2))
    return token[:shared] == other[:shared] or token.removesuffix("s") == other.removesuffix("s")


def _kind(token: str) -> str:
    if token[0].isdigit():
        return "year" if re.fullmatch(r"1\d{3}|20\d\d", token) else "number"
    return "month" if token in _MONTHS.split() else ""


def _contradicts(said: list[str], wanted: list[str], asked: set[str]) -> bool:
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
        others = {token for token in theirs - ours if token[:5] not in asked}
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


def _guesses(said: list[str], wanted: list[str], places: list[int], asked: set[str]) -> bool:
    """Whether the match is one of a row of alternatives, of which the reference has just that."""
    items: list[list[int]] = [[]]
    for n, token in enumerate(said):
        if token in (",", ";", "/", "\n", "or"):
            items.append([])
        elif token not in _EMPTY and token[:5] not in asked:
            items[-1].append(n)
    items = [item for item in items if item]
    wrong = [item for item in items if len(item) <= 3 and not set(item) & set(places)]
    hedges = "or" in said and "or" not in wanted and len(items) - len(wrong) <= 1
    listed = (
        len(wrong) >= 3 + wanted.count(",") and len(items) - len(wrong) <= 1 and "and" not in said
    )
    return listed or (hedges and bool(wrong) and len(said) <= 6 * len(items))

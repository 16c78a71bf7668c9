"""A written answer as tokens, with one spelling for each number, date, time and sum of money."""

import re
from collections.abc import Iterable
from decimal import Decimal
from fractions import Fraction
from functools import lru_cache
from unicodedata import normalize

from qa_bench.files.text import HAN

_LETTER = rf"[^\W\d_{HAN}]|[\u0900-\u0963\u0981-\u0eff]"  # in India and Thailand, vowels are marks
_TOKEN = re.compile(rf"[{HAN}]|\d+(?:\.\d+)?⁻?|(?:{_LETTER})+(?:\+\+|#)?|[,;:.!?/\n]")
_YEAR = "january february march april may june july august september october november december"
MONTHS = _YEAR.split()
_SMALL = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen "
    "sixteen seventeen eighteen nineteen"
)
_ORDINALS = (
    "first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth thirteenth "
    "fourteenth fifteenth sixteenth seventeenth eighteenth nineteenth twentieth"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_ROMAN = "ii iii iv v vi vii viii ix x xi xii xiii xiv xv xvi xvii xviii xix xx"
_SPELLINGS = {
    **{word: str(n) for n, word in enumerate(_SMALL.split())},
    **{word: str(n) for n, word in enumerate(_ROMAN.split(), 2) if word[1:]},
    **{word: str(n) for n, word in enumerate(_ORDINALS.split(), 1)},
    **{word: str(10 * n) for n, word in enumerate(_TENS.split(), 2)},
    **{month[:size]: month for month in MONTHS for size in (3, 4)},
    **{"twice": "2", "true": "yes", "false": "no", "cannot": "not", "never": "not"},
}
_CURRENCIES = {"$": "dollar", "€": "euro", "£": "pound", "¥": "yen", "₹": "rupee"}
_POWERS = {"hundred": 2, "thousand": 3, "million": 6, "billion": 9, "trillion": 12}
_SHORT = {"k": "thousand", "m": "million", "b": "billion", "bn": "billion"}
_HAN_DIGITS = "〇零一二两三四五六七八九"
_HAN_POWERS = {"十": 1, "百": 2, "千": 3, "万": 4, "萬": 4, "亿": 8, "億": 8}
_HAN_NUMBER = re.compile(r"(?:(?<![\d.])\d{1,9}(?:\.\d{1,9})?)?(?:[十百千万萬亿億]\d{0,9}){1,20}")
_THOUSANDS = re.compile(r"(?<=[1-9]),(?=\d{3})|(?<=\d0),(?=\d{3})")
_GROUPED = re.compile(r"(?<![\d.,:/])[1-9]\d{0,2}(?: \d{3})+(?!\d)")
_AMOUNT = re.compile(
    r"(?<![\d./])(?:(?:\d\d? )?\d{1,9}/[1-9]\d{0,8}|\d{1,3}%|(?:\d{0,9}\.|0,)\d{1,9}%?)(?![\d/])"
)
"""A fraction, perhaps after a whole number; a percentage; or a decimal."""
_NAME = re.compile(r"\b[A-ZÀ-Þ][\w-]*+(?: [A-ZÀ-Þ][\w-]*+)*+")


@lru_cache(maxsize=1000)
def tokens(text: str) -> list[str]:
    """Words, numbers and the marks that end a clause. A Chinese character is a word."""
    plain = re.sub(r"[\u0300-\u036f]|(?<=\d),(?=\d{3})|\[\d+\]", "", _in_our_digits(text))
    plain = _GROUPED.sub(lambda number: number[0].replace(" ", ""), plain)
    plain = re.sub(r"\b([a-z]{2,})(?=[A-Z][a-z])", r"\1 ", plain)  # a space that was lost
    plain = re.sub(r"(?<![\d,])(\d+),(\d\d?)(?![\d,])", r"\1.\2", plain)
    plain = re.sub(r"(?<=[a-z] )A\b(?!\.\w|[+-])", "æ", plain)  # as in vitamin A, it is no article
    plain = re.sub(r"\b([A-Z][a-z]+|war) [Ii]\b(?!['’]| (?!of|was|in)[a-z])", r"\1 1", plain)
    plain = re.sub(r"(?<![\w)])(?<!\d )(?:[-−]|minus )(\d+(?:\.\d+)?)", r"\1⁻", plain)
    plain = re.sub(
        r"\b(\d{4})-(0[1-9]|1[0-2])-(\d\d)\b",
        lambda date: f"{date[3]} {MONTHS[int(date[2]) - 1]} {date[1]}",
        plain,
    )
    plain = re.sub(r"\b([a-z])\.(?: (?=[a-z]\.))?(?=[a-z]\b)", r"\1", plain.casefold())
    plain = re.sub(r"(?<![^\s$€£])\.(?=\d)", "0.", re.sub(r" [/|] ", " or ", plain))
    plain = re.sub(r"([$€£¥₹]) ?(\d+(?:\.\d+)?)(?:(k|m|bn?)\b|( \w+illion))?", _money, plain)
    plain = re.sub(r"\b(1[3-9]|2[0-3]):([0-5]\d)\b", lambda t: f"{int(t[1]) - 12}:{t[2]} pm", plain)
    plain = re.sub(r"(?<=\d):([0-5]\d)\b", r".\1", plain)  # a time is one number,
    plain = re.sub(r"(?<=\d)\^(?=\d)", "", plain)  # and so is a power, as a raised one has become
    plain = re.sub(
        r"\bnot? (?:less|fewer|(?:small|short|low|earli|young)er) than\b", "minimum", plain
    )
    plain = re.sub(r"\bnot? (?:more|\w+er) than\b", "maximum", plain)
    plain = re.sub(r"\ba (?=hundred|thousand|[mb]illion)", "1 ", plain)
    plain = re.sub(r"n['’]t\b", " not", plain).replace("%", " percent")
    spelt = " ".join(_SPELLINGS.get(token, token) for token in _TOKEN.findall(plain))
    if re.search(r"ty[ -](?:one|two|three|four|five|six|seven|eight|nine)", plain):
        spelt = re.sub(r"\b([2-9])0 ([1-9])\b", r"\1\2", spelt)
    spelt = re.sub(r"\b([1-9]) hundred (?:and )?(\d\d?)\b", lambda n: f"{n[1]}{n[2]:0>2}", spelt)
    spelt = re.sub(rf"(\d+(?:\.\d+)?)((?: (?:{'|'.join(_POWERS)})\b)+)", _scaled, spelt)
    return list(filter(None, re.sub(r"(?<![^ ])0+(?=\d)|\.0+(?![^ ])", "", spelt).split(" ")))


def names(text: str) -> list[list[str]]:
    """The tokens of each row of capitalised words."""
    return list(map(tokens, _NAME.findall(text)))


def _money(match: re.Match[str]) -> str:
    sign, amount, short, scale = match.groups("")
    return f" {amount} {_SHORT.get(short, scale)} {_CURRENCIES[sign]} "


def _scaled(match: re.Match[str]) -> str:
    power = sum(map(_POWERS.__getitem__, match[2].split()[:3]))
    return f"{Decimal(match[1]).scaleb(power):f}"


def _in_our_digits(text: str) -> str:
    """Decomposed, with the numerals of any script as 0 to 9."""
    if text.isascii():
        return text
    apart = re.sub(rf"(?<=\d)(?=[¼-¾⅐-⅞{_HAN_DIGITS}])|(?<=[{_HAN_DIGITS}])(?=\d)", " ", text)
    plain = normalize("NFKD", apart).translate(str.maketrans(_HAN_DIGITS + "⁄、", "001223456789/,"))
    plain = re.sub(r"\d", lambda digit: str(int(digit[0])), plain)
    plain = re.sub(r"百分之([\d.十百]+)", r"\1%", plain)
    return _HAN_NUMBER.sub(_han_number, plain)


def _han_number(match: re.Match[str]) -> str:
    """A power of ten multiplies all that is smaller before it: 3千5百万 is 3,500 × 10,000."""
    terms: list[Decimal] = []
    # In 1千5, the last power goes without saying.
    unsaid = {"百": "十", "千": "百", "万": "千"}.get(match[0][-2:-1], "")
    whole = match[0] + unsaid * match[0][-1].isdecimal()
    for part in re.findall(r"[\d.]+|.", whole):
        if part in _HAN_POWERS:
            unit = Decimal(10 ** _HAN_POWERS[part])
            smaller = sum(term for term in terms if term < unit)
            terms = [*(term for term in terms if term >= unit), (smaller or 1) * unit]
        else:
            terms.append(Decimal(part))
    return f"{Decimal(sum(terms)).normalize():f}"


def with_amounts_of(references: Iterable[str], answer: str) -> str:
    """The answer, with each amount spelt as a reference spells it: 0.75 for 3/4.

    Only then is a fraction taken for its value, since 3/4 may be a date, or a mark out of four.
    """

    def value(amount: str) -> Fraction:
        parts = amount.rstrip("%").replace(",", ".").split()
        return sum(map(Fraction, parts), Fraction()) / (100 if "%" in amount else 1)

    def plain(text: str) -> str:
        return _THOUSANDS.sub("", _in_our_digits(text))

    amounts = (own for text in references for own in _AMOUNT.findall(plain(text)))
    spelt = {value(own): own for own in amounts}
    if not spelt:
        return answer
    return _AMOUNT.sub(lambda own: spelt.get(value(own[0]), own[0]), plain(answer))

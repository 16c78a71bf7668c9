"""A number as Excel shows it. Excel keeps a typed 25% as 0.25 and a format, and 007 as 7."""

import re
from decimal import ROUND_HALF_UP, Decimal, localcontext
from fractions import Fraction

# Quoted or escaped text, a currency, and what shows nothing: colours, padding and fill.
_LITERAL = r'"([^"]*)"|\\(.)|\[\$([^\]-]*)[^\]]*\]|\[[A-Za-z]\w*\]|[_*].'
_AFFIX = rf"(?:{_LITERAL}|[-+$€£¥%() ])*+"
_SECTION = re.compile(
    rf"(?P<before>{_AFFIX})"
    r"(?:General|(?P<whole>[#0]+(?:,[#0]+)*)(?:\.(?P<places>0*)(?P<spare>#*))?(?P<power>E\+0+)?)"
    rf"(?P<after>{_AFFIX})(?:;|$)"
)


def shown_number(value: float, style: str) -> str:
    """The number in this format or, if that is an unusual one, to Excel's 15 digits."""
    general = f"{value:.15g}"
    if "?/" in style:
        return _fraction(value, style)
    if style == "General" or not (section := _SECTION.match(style)):
        return general
    sign = "-" * (value < 0)
    if value < 0 and (negative := _SECTION.match(style, section.end())):
        section, sign = negative, ""
    number = Decimal(general).copy_abs()
    if "%" in re.sub(_LITERAL, "", section["before"] + section["after"]):
        number *= 100
    digits = _digits(number, section) if section["whole"] else general.lstrip("-")
    before, after = (
        re.sub(_LITERAL, lambda match: "".join(filter(None, match.groups())), section[side])
        for side in ("before", "after")
    )
    return f"{sign}{before}{digits}{after}"


def _digits(number: Decimal, section: re.Match[str]) -> str:
    fixed = len(section["places"] or "")
    places = fixed + len(section["spare"] or "")
    with localcontext(rounding=ROUND_HALF_UP):
        if section["power"]:
            mantissa, _, power = f"{number:.{places}E}".partition("E")
            return f"{mantissa}E{int(power) if number else 0:+0{len(section['power']) - 1}}"
        whole, _, part = f"{number:.{places}f}".partition(".")
    whole = f"{int(whole):,}" if "," in section["whole"] else whole
    part = part.rstrip("0").ljust(fixed, "0")
    return whole.zfill(section["whole"].count("0")) + (part and f".{part}")


def _fraction(value: float, style: str) -> str:
    fraction = Fraction(abs(value)).limit_denominator(999)
    whole, part = divmod(fraction, 1) if " " in style else (0, fraction)
    return "-" * (value < 0) + (" ".join(str(x) for x in (whole, part) if x) or "0")
